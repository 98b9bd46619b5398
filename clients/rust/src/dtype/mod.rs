//! Element types, and the Rust types that hold them.

mod element;
mod float_format;
mod promotion;
mod spellings;
mod table;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use element::Element;
pub use float_format::FloatFormat;
pub use table::DType;

use crate::Error;

/// A family of dtypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// True or false, one byte each.
    Bool,
    /// Signed or unsigned.
    Integer,
    /// From 4 to 64 bits.
    Float,
    /// Two floats: real, then imaginary.
    Complex,
    /// Integers with a scale and a zero point.
    Quantized,
}

impl DType {
    /// True of bool and the integers, and false of the quantised dtypes.
    pub const fn is_integral(self) -> bool {
        matches!(self.kind(), Kind::Bool | Kind::Integer)
    }

    /// Whether each element has a real and an imaginary half.
    pub const fn is_complex(self) -> bool {
        matches!(self.kind(), Kind::Complex)
    }

    /// Whether it needs a [`Quantization`](crate::Quantization).
    pub const fn is_quantized(self) -> bool {
        matches!(self.kind(), Kind::Quantized)
    }

    /// Whether each element is a byte with two values, the earlier in the low four bits.
    pub const fn is_packed(self) -> bool {
        matches!(self.float_format(), Some(format) if format.bits() < 8)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Reads what [`DType::name`] gives.
impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let all = Self::ALL.iter().copied();
        all.clone().find(|dtype| dtype.name() == name).ok_or_else(|| {
            let known = all.map(Self::name).collect::<Vec<_>>().join(", ");
            Error::InvalidArgument(format!("{name:?} is not a dtype; the dtypes are {known}"))
        })
    }
}

impl Serialize for DType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for DType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
