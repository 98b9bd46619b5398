//! A download in progress, which can go to memory, a path or a sink.

use std::fmt;
use std::io::{self, Read, Write};
use std::path::Path;

use super::transfer::Transfer;
use crate::error::with_room;
use crate::file::write_whole;
use crate::{Client, Error, Result, Tensors};

/// The size of a read. On loopback, reads of 256 KiB or 1 MiB take twice the kernel time or more.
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
    /// The file up to the end of its header, which was read early to be checked.
    opening: Vec<u8>,
    transfer: Transfer,
    done: u64,
    report: P,
}

impl Download {
    pub(super) fn start(client: Client, request: String) -> Result<Self> {
        let mut transfer = Transfer::start(client, request)?;
        Ok(Self { opening: transfer.read_opening()?, transfer, done: 0, report: |_| {} })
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
        Download { opening: self.opening, transfer: self.transfer, done: self.done, report }
    }

    /// Writes the file into `sink` in flat memory, and returns how many bytes that was.
    pub fn write_to(self, sink: impl Write) -> Result<u64> {
        self.copy_into(sink, Error::Sink)
    }

    /// Writes the file to `path` in flat memory, and returns how many bytes that was. It appears
    /// there only once it is whole: a failure leaves the folder as it was.
    pub fn save(self, path: impl AsRef<Path>) -> Result<u64> {
        let path = path.as_ref();
        self.check_unread()?;
        write_whole(path, |file| self.copy_into(file, Error::in_file(path)))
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
        match self.done {
            0 => Ok(()),
            taken => Err(Error::InvalidArgument(format!(
                "{taken} bytes of this download were already read, so the rest is not a file"
            ))),
        }
    }

    fn copy_into(
        mut self,
        mut sink: impl Write,
        failed: impl Fn(io::Error) -> Error,
    ) -> Result<u64> {
        let left = self.size() - self.done;
        let mut chunk = vec![0; left.min(CHUNK as u64) as usize];
        while let count @ 1.. = self.next_chunk(&mut chunk)? {
            sink.write_all(&chunk[..count]).map_err(&failed)?;
        }
        sink.flush().map_err(failed)?;
        Ok(left)
    }

    fn next_chunk(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let count = match self.opening.get(self.done.try_into().unwrap_or(usize::MAX)..) {
            Some(unread @ [_, ..]) => {
                let count = unread.len().min(buffer.len());
                buffer[..count].copy_from_slice(&unread[..count]);
                count
            }
            _ => self.transfer.read(buffer)?,
        };
        self.done += count as u64;
        if count > 0 {
            let progress = Progress { done: self.done, total: self.size() };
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
            .field("done", &self.done)
            .finish_non_exhaustive()
    }
}
