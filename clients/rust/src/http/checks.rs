//! The checks that an answer must pass before any of its body is used.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use ureq::Body;
use ureq::http::{Response, StatusCode};

use crate::file::METADATA_KEY;
use crate::{Client, Error, Result};

const FILE_TYPE: &str = "application/octet-stream";

/// What an answer says of the file that it holds.
#[derive(Debug)]
pub(super) struct Head {
    pub length: u64,
    pub etag: String,
    pub seed: Option<u64>,
    pub device: Option<String>,
}

impl Head {
    /// Checks an answer that should hold a file. This client sends no `Range`, so it takes no 206.
    pub fn of(response: &Response<Body>, client: &Client) -> Result<Self> {
        let header = |name| response.headers().get(name)?.to_str().ok();
        if response.status() != StatusCode::OK || response.headers().contains_key("content-range") {
            let range = header("content-range").map(|range| format!(" with {range:?}"));
            let (status, range) = (response.status(), range.unwrap_or_default());
            return Err(client.unexpected(format!("the whole file was due, not {status}{range}")));
        }
        let media_type = response.body().mime_type().unwrap_or_default().trim();
        if !media_type.eq_ignore_ascii_case(FILE_TYPE) {
            let detail = format!("the Content-Type is {media_type:?}, not {FILE_TYPE}");
            return Err(client.unexpected(detail));
        }
        check_unencoded(response, client)?;
        // A gateway may have made the ETag weak by adding `W/`.
        let etag = header("etag").unwrap_or_default().trim_start_matches("W/").trim_matches('"');
        if etag.is_empty() {
            return Err(client.unexpected("the file came without its ETag"));
        }
        let Some(length) = response.body().content_length() else {
            return Err(client.unexpected("the file came without its Content-Length"));
        };
        Ok(Self {
            length,
            etag: etag.to_owned(),
            seed: header("tensorwell-seed").and_then(|seed| seed.parse().ok()),
            device: header("tensorwell-device").map(str::to_owned),
        })
    }

    /// Checks an answer that should hold the rest of this file, from `offset`.
    pub fn check_rest(&self, rest: &Response<Body>, offset: u64, client: &Client) -> Result<()> {
        let rest = Self::of(rest, client)?;
        if rest.etag != self.etag {
            return Err(Error::FileChanged);
        }
        if rest.length != self.length - offset {
            return Err(client.unexpected("it ignored the offset to resume from"));
        }
        Ok(())
    }

    /// Checks the length against the file's own header, because a buffering gateway can truncate
    /// the file and change `Content-Length` to match.
    pub fn check_length(&self, start: u64, header: &[u8], client: &Client) -> Result<()> {
        let data = data_length(header)
            .map_err(|error| client.unexpected(format!("the file's header is wrong: {error}")))?;
        match start.saturating_add(data) {
            size if size == self.length => Ok(()),
            size => Err(client.unexpected(format!(
                "the Content-Length is {}, but the file has {size} bytes",
                self.length
            ))),
        }
    }
}

pub(super) fn check_unencoded(response: &Response<Body>, client: &Client) -> Result<()> {
    let mut encodings = response.headers().get_all("content-encoding").iter();
    match encodings.find(|name| !name.as_bytes().eq_ignore_ascii_case(b"identity")) {
        Some(name) => Err(client.unexpected(format!(
            "the Content-Encoding is {name:?}; turn off compression in the proxy before it"
        ))),
        None => Ok(()),
    }
}

/// Reads only the offsets, so that a file with a dtype newer than this crate can still be saved.
fn data_length(header: &[u8]) -> serde_json::Result<u64> {
    #[derive(Deserialize)]
    struct Entry {
        data_offsets: [u64; 2],
    }
    let mut entries: HashMap<String, &RawValue> = serde_json::from_slice(header)?;
    entries.remove(METADATA_KEY);
    entries.values().try_fold(0, |length, entry| {
        Ok(serde_json::from_str::<Entry>(entry.get())?.data_offsets[1].max(length))
    })
}
