//! One file on its way, across as many connections as it takes.

use std::fmt;
use std::io::{self, Read, Write};
use std::path::Path;

use ureq::http::Response;
use ureq::{Body, BodyReader};

use super::destination::write_whole;
use super::retries::Retries;
use crate::error::with_room;
use crate::request::with_seed;
use crate::{Client, Code, Error, Result, Tensors};

/// Larger is slower: on loopback, reads of 256 KiB or 1 MiB take twice the kernel time or more.
pub(super) const CHUNK: usize = 96 << 10;

/// How far a download has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The bytes so far.
    pub done: u64,
    /// The file's length.
    pub total: u64,
}

/// A file that the server has agreed to make, from [`Client::download`].
///
/// When the connection breaks or stalls it asks for the rest, so each byte arrives once and in
/// order. Dropping it stops the server's work. As a [`Read`], it ends only after the last byte, and
/// its `io::Error`s wrap an [`Error`].
///
/// ```no_run
/// # use tensorwell::{Client, Request, Spec};
/// # let client = Client::new("http://127.0.0.1:8000")?;
/// let request = Request::new().tensor(Spec::rand("x", [1 << 30]));
/// client
///     .download(&request)?
///     .on_progress(|progress| eprint!("\r{} of {}", progress.done, progress.total))
///     .save("x.safetensors")?;
/// # Ok::<(), tensorwell::Error>(())
/// ```
#[must_use]
pub struct Download<P = fn(Progress)> {
    transfer: Transfer,
    report: P,
}

impl Download {
    pub(super) fn start(client: Client, request: String) -> Result<Self> {
        let mut retries = Retries::new(client.retries);
        let response = retries.run(|| client.post("/v1/tensors", &[], &request))?;
        retries.accepted();
        let head = Head::of(&response, &client)?;
        let body = Some(response.into_body().into_reader());
        let transfer = Transfer { client, request, head, retries, body, position: 0 };
        Ok(Self { transfer, report: |_| {} })
    }
}

impl<P: FnMut(Progress)> Download<P> {
    /// The file's length in bytes.
    pub fn size(&self) -> u64 {
        self.transfer.head.length
    }

    /// Equal ETags mean equal bytes.
    pub fn etag(&self) -> &str {
        &self.transfer.head.etag
    }

    /// The request's seed, given or drawn, if a tensor uses it.
    pub fn seed(&self) -> Option<u64> {
        self.transfer.head.seed
    }

    /// The device that makes the tensors, such as `cpu` or `cuda:0`.
    pub fn device(&self) -> Option<&str> {
        self.transfer.head.device.as_deref()
    }

    /// Calls `report` each time that bytes arrive.
    pub fn on_progress<Q: FnMut(Progress)>(self, report: Q) -> Download<Q> {
        Download { transfer: self.transfer, report }
    }

    /// Writes the file into `sink` in flat memory, and returns how many bytes that was.
    pub fn write_to(self, sink: impl Write) -> Result<u64> {
        self.pour(sink, Error::Sink)
    }

    /// Writes the file to `path` in flat memory, and returns how many bytes that was. It appears
    /// there only once it is whole: a failure leaves the folder as it was.
    pub fn save(self, path: impl AsRef<Path>) -> Result<u64> {
        let path = path.as_ref();
        self.check_unread()?;
        write_whole(path, |file| self.pour(file, Error::in_file(path)))
    }

    /// Takes the file into memory, if it is within
    /// [`ClientBuilder::max_bytes`](crate::ClientBuilder::max_bytes).
    pub fn into_tensors(self) -> Result<Tensors> {
        self.check_unread()?;
        let (size, max_bytes) = (self.size(), self.transfer.client.max_bytes);
        if size > max_bytes {
            return Err(Error::TooLarge { size, max_bytes });
        }
        let mut bytes = with_room(size)?;
        self.write_to(&mut bytes)?;
        Tensors::from_bytes(bytes)
    }

    fn check_unread(&self) -> Result<()> {
        match self.transfer.position {
            0 => Ok(()),
            taken => Err(Error::InvalidArgument(format!(
                "{taken} bytes of this download were already read, so the rest is not a file"
            ))),
        }
    }

    fn pour(mut self, mut sink: impl Write, failed: impl Fn(io::Error) -> Error) -> Result<u64> {
        let left = self.size() - self.transfer.position;
        let mut chunk = vec![0; left.min(CHUNK as u64) as usize];
        while let count @ 1.. = self.next_chunk(&mut chunk)? {
            sink.write_all(&chunk[..count]).map_err(&failed)?;
        }
        sink.flush().map_err(failed)?;
        Ok(left)
    }

    fn next_chunk(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let count = self.transfer.read(buffer)?;
        if count > 0 {
            let progress = Progress { done: self.transfer.position, total: self.size() };
            (self.report)(progress);
        }
        Ok(count)
    }
}

impl<P: FnMut(Progress)> Read for Download<P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.next_chunk(buffer).map_err(io::Error::other)
    }
}

impl<P> fmt::Debug for Download<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Download")
            .field("head", &self.transfer.head)
            .field("position", &self.transfer.position)
            .finish_non_exhaustive()
    }
}

#[derive(Debug)]
struct Head {
    length: u64,
    etag: String,
    seed: Option<u64>,
    device: Option<String>,
}

impl Head {
    fn of(response: &Response<Body>, client: &Client) -> Result<Self> {
        let header = |name| response.headers().get(name)?.to_str().ok();
        let (Some(length), Some(etag)) = (response.body().content_length(), header("etag")) else {
            return Err(client.unexpected("the file came without its ETag or length"));
        };
        Ok(Self {
            length,
            // A gateway may have weakened it.
            etag: etag.trim_start_matches("W/").trim_matches('"').to_owned(),
            seed: header("tensorwell-seed").and_then(|seed| seed.parse().ok()),
            device: header("tensorwell-device").map(str::to_owned),
        })
    }
}

struct Transfer {
    client: Client,
    request: String,
    head: Head,
    retries: Retries,
    /// None between a failure and the next connection.
    body: Option<BodyReader<'static>>,
    position: u64,
}

impl Transfer {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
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
            self.request = with_seed(&self.request, seed, self.head.device.as_deref())
                .map_err(|error| self.client.unexpected(format!("it took bad JSON: {error}")))?;
        }
        let query = [("offset", &*self.position.to_string()), ("etag", &self.head.etag)];
        let response = match self.client.post("/v1/tensors", &query, &self.request) {
            Err(Error::Refused(problem)) if problem.code == Some(Code::FileChanged) => {
                return Err(Error::FileChanged);
            }
            outcome => outcome?,
        };
        let rest = Head::of(&response, &self.client)?;
        if rest.etag != self.head.etag {
            return Err(Error::FileChanged);
        }
        if rest.length != self.head.length - self.position {
            return Err(self.client.unexpected("it ignored the offset to resume from"));
        }
        Ok(response.into_body().into_reader())
    }
}
