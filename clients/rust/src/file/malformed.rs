//! The ways in which a file can be wrong.

/// Why some bytes are not a whole, valid safetensors file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Malformed {
    /// It ends too soon.
    #[error("the file is cut off: it has {size} bytes and needs at least {needed}")]
    CutOff {
        /// Its length.
        size: u64,
        /// The length that is known to be needed.
        needed: u64,
    },

    /// It goes on after the last tensor.
    #[error("{0} stray bytes follow the last tensor")]
    StrayBytes(u64),

    /// It is some other kind of file, named here if that can be told.
    #[error("this is not safetensors: {0}")]
    OtherFormat(&'static str),

    /// Its header is not valid JSON, or its tensors do not tile the data.
    #[error("the header is not valid: {0}")]
    Header(String),

    /// One tensor's entry, or the note about its carrier, cannot be right.
    #[error("tensor {name:?}: {detail}")]
    Entry {
        /// The tensor's name.
        name: String,
        /// What is wrong with it.
        detail: String,
    },
}

impl Malformed {
    /// Tries to name the format of a file that does not start with a header's length.
    pub(super) fn other_format(opening: &[u8]) -> Self {
        Self::OtherFormat(match opening {
            b"version " => "it is a Git LFS pointer; run `git lfs pull`",
            [b'P', b'K', 3, 4, ..] => "it is a zip archive, as torch.save writes",
            [0x80, 2..=5, ..] => "it is a pickle, as torch.save writes",
            [b'G', b'G', b'U', b'F', ..] => "it is a GGUF file",
            [b'{', ..] => "it is JSON, perhaps a server's error",
            [b'<', ..] => "it is a web page",
            _ => "its header would pass 100,000,000 bytes",
        })
    }
}
