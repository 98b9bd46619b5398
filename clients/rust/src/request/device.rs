//! Where tensors are made.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::Error;

/// A device of the server's. One that it lacks is refused, never swapped for the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The server's choice, except that torch's generator draws on the CPU.
    #[default]
    Default,
    /// A GPU if the server has one, else the CPU.
    CudaIfAvailable,
    /// The CPU.
    Cpu,
    /// The GPU with this index.
    Cuda(u32),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::CudaIfAvailable => f.write_str("cuda_if_available"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim().to_ascii_lowercase().as_str() {
            "default" => Ok(Self::Default),
            "cuda_if_available" => Ok(Self::CudaIfAvailable),
            "cpu" | "cpu:0" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => {
                let index = other.strip_prefix("cuda:").unwrap_or(other);
                index.parse().map(Self::Cuda).map_err(|_| {
                    let choices = "default, cuda_if_available, cpu, cuda or cuda:N";
                    Error::InvalidArgument(format!("{text:?} is not a device; use {choices}"))
                })
            }
        }
    }
}

impl Serialize for Device {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
