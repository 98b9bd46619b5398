//! One file's bytes in order, across as many connections as it takes.

use std::io::{self, Read};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::BodyReader;

use super::checks::Head;
use super::retries::Retries;
use crate::file::{Header, PREFIX};
use crate::request::with_seed;
use crate::{Client, Code, Error, Result};

pub(super) struct Transfer {
    pub client: Client,
    request: String,
    pub head: Head,
    retries: Retries,
    /// None between a failure and the next connection.
    body: Option<BodyReader<'static>>,
    position: u64,
}

impl Transfer {
    pub fn start(client: Client, request: String) -> Result<Self> {
        let mut retries = Retries::new(client.retries);
        let response = retries.run(|| client.send("/v1/tensors", Some(&request)))?;
        retries.accepted();
        let head = Head::of(&response, &client)?;
        let body = Some(response.into_body().into_reader());
        Ok(Self { client, request, head, retries, body, position: 0 })
    }

    /// Reads the file up to the end of its header, and checks the answer's length against that.
    pub fn read_opening(&mut self) -> Result<Vec<u8>> {
        let mut opening = Vec::new();
        self.fill(&mut opening, self.head.length.min(PREFIX as u64) as usize)?;
        let length = Header::length(&opening, self.head.length)
            .map_err(|fault| self.client.unexpected(fault))?;
        self.fill(&mut opening, PREFIX + length)?;
        self.head.check_length(self.position, &opening[PREFIX..], &self.client)?;
        Ok(opening)
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if buffer.is_empty() || self.position == self.head.length {
            return Ok(0);
        }
        loop {
            match self.read_once(buffer) {
                Ok(count) => return Ok(count),
                Err(error) => self.retries.wait_after(error)?,
            }
        }
    }

    fn fill(&mut self, opening: &mut Vec<u8>, length: usize) -> Result<()> {
        opening.resize(length, 0);
        while self.position < length as u64 {
            self.read(&mut opening[self.position as usize..])?;
        }
        Ok(())
    }

    fn read_once(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut body = self.body.take().map_or_else(|| self.resume(), Ok)?;
        let count = match body.read(buffer) {
            Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
            outcome => outcome,
        }
        .map_err(|error| self.client.failed(error.into()))?;
        self.position += count as u64;
        self.retries.progressed();
        if self.position == self.head.length {
            // ureq pools the connection only after it has reported the body's end. The file is
            // whole whatever this says.
            let _ = body.read(&mut [0]);
        } else {
            self.body = Some(body);
        }
        Ok(count)
    }

    fn resume(&mut self) -> Result<BodyReader<'static>> {
        if let Some(seed) = self.head.seed {
            self.request = with_seed(&self.request, seed)
                .map_err(|error| self.client.unexpected(format!("it took bad JSON: {error}")))?;
        }
        let etag = utf8_percent_encode(&self.head.etag, NON_ALPHANUMERIC);
        let path = format!("/v1/tensors?offset={}&etag={etag}", self.position);
        let response = match self.client.send(&path, Some(&self.request)) {
            Err(Error::Refused(problem)) if problem.code == Some(Code::FileChanged) => {
                return Err(Error::FileChanged);
            }
            outcome => outcome?,
        };
        self.head.check_rest(&response, self.position, &self.client)?;
        Ok(response.into_body().into_reader())
    }
}
