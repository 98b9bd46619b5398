//! The one error type.

use std::io;
use std::path::{Path, PathBuf};

use crate::{DType, Malformed, Problem};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Everything that can go wrong.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A URL, key, timeout, certificate, name or tensor that cannot be used.
    #[error("{0}")]
    InvalidArgument(String),

    /// The text is not a signature, or has something that this release does not know.
    #[error("this is not a valid signature: {0}")]
    InvalidSignature(String),

    /// The server refused the request.
    #[error("{0}")]
    Refused(Box<Problem>),

    /// The connection failed, and retrying did not or could not help.
    #[error("the connection to {server} failed: {cause}")]
    Transport {
        /// The host and port.
        server: String,
        /// The last failure.
        cause: Cause,
    },

    /// The server went quiet.
    #[error("{server} was silent for longer than the timeout")]
    TimedOut {
        /// The host and port.
        server: String,
    },

    /// The answer was not one that a Tensorwell server gives.
    #[error("{server} did not answer as a Tensorwell server does: {detail}")]
    UnexpectedAnswer {
        /// The host and port.
        server: String,
        /// What was wrong with it.
        detail: String,
    },

    /// A download cannot resume, because the rest would come from a different file.
    #[error("the server now makes other bytes for this request; start the download again")]
    FileChanged,

    /// The file is past [`ClientBuilder::max_bytes`](crate::ClientBuilder::max_bytes).
    #[error("the file has {size} bytes, past max_bytes of {max_bytes}; raise that, or use save()")]
    TooLarge {
        /// The file's length.
        size: u64,
        /// The cap.
        max_bytes: u64,
    },

    /// The allocator refused.
    #[error("there is not enough memory for {bytes} bytes")]
    OutOfMemory {
        /// How much was asked for.
        bytes: u64,
    },

    /// A local file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// Which file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },

    /// The caller's sink refused a write.
    #[error("the sink failed: {0}")]
    Sink(io::Error),

    /// Not a whole, valid safetensors file.
    #[error(transparent)]
    Malformed(#[from] Malformed),

    /// No tensor has this name.
    #[error("the file has no tensor named {name:?}{}", if *is_split { "; it is split, so use parts()" } else { "" })]
    NoSuchTensor {
        /// The name that was asked for.
        name: String,
        /// Whether the file holds parts of that name instead.
        is_split: bool,
    },

    /// The accessor does not fit the tensor's dtype.
    #[error("tensor {name:?} is {actual}, not {expected}")]
    WrongDType {
        /// The tensor's name.
        name: String,
        /// Its dtype.
        actual: DType,
        /// What the accessor takes.
        expected: &'static str,
    },

    /// The accessor does not fit the tensor's rank.
    #[error("tensor {name:?} has shape {shape:?}, which is not of rank {expected}")]
    WrongRank {
        /// The tensor's name.
        name: String,
        /// Its shape.
        shape: Vec<usize>,
        /// The rank that the accessor takes.
        expected: usize,
    },

    /// ndarray or candle refused the tensor.
    #[error("tensor {name:?} cannot be converted: {cause}")]
    Conversion {
        /// The tensor's name.
        name: String,
        /// What that library said.
        cause: Cause,
    },
}

impl Error {
    /// The server's refusal, if that is what this is.
    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Refused(problem) => Some(problem),
            _ => None,
        }
    }

    pub(crate) fn in_file(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::File { path: path.to_owned(), cause }
    }
}

/// An empty vector with room for `count` items. `Vec::with_capacity` would abort the process.
pub(crate) fn with_room<T>(count: u64) -> Result<Vec<T>> {
    let mut items = Vec::new();
    match usize::try_from(count).map(|count| items.try_reserve_exact(count)) {
        Ok(Ok(())) => Ok(items),
        _ => Err(Error::OutOfMemory { bytes: count.saturating_mul(size_of::<T>() as u64) }),
    }
}
