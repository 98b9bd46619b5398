//! Saying which tensors are acceptable. The server checks every rule, so none is repeated here.

mod reading;
mod report;

use std::collections::BTreeMap;
use std::ops::{RangeFrom, RangeInclusive, RangeToInclusive};

use serde::{Deserialize, Serialize};

pub use report::{Difference, DifferenceKind, SignatureReport};

use crate::{DType, Real};

/// Which tensors are acceptable. Unlike a [`Request`](crate::Request), it does not say how to
/// make them.
///
/// ```
/// use tensorwell::{DType, Length, Signature, TensorSignature};
///
/// let ids = TensorSignature::new("ids", DType::Int64, ["batch".into(), Length::Any]).max(50256);
/// let signature = Signature::new([ids]).dim("batch", 1..=64);
///
/// let text = r#"{"dims": {"batch": {"min": 1, "max": 64}},
///     "tensors": [{"name": "ids", "dtype": "i64", "shape": ["batch", -1], "max": 50256}]}"#;
/// assert_eq!(Signature::from_json(text)?, signature);
/// # Ok::<(), tensorwell::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Signature {
    /// Limits on the lengths that the shapes name.
    pub dims: BTreeMap<String, LengthRange>,
    /// Every tensor that is acceptable.
    pub tensors: Vec<TensorSignature>,
}

impl Signature {
    /// Accepts these tensors and no others.
    pub fn new(tensors: impl IntoIterator<Item = TensorSignature>) -> Self {
        Self { dims: BTreeMap::new(), tensors: tensors.into_iter().collect() }
    }

    /// Limits a named length to a range, such as `1..=64`, `1..` or `..=64`.
    pub fn dim(mut self, name: impl Into<String>, range: impl Into<LengthRange>) -> Self {
        self.dims.insert(name.into(), range.into());
        self
    }
}

/// What one tensor must be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct TensorSignature {
    /// Its name in the file.
    pub name: String,
    /// Its element type.
    #[serde(deserialize_with = "reading::dtype")]
    pub dtype: DType,
    /// The length of each dimension.
    pub shape: Vec<Length>,
    /// The least value that an element may have.
    #[serde(default, deserialize_with = "reading::bound")]
    pub min: Option<Real>,
    /// The greatest value that an element may have.
    #[serde(default, deserialize_with = "reading::bound")]
    pub max: Option<Real>,
    /// Whether the tensor may be absent.
    #[serde(default, deserialize_with = "reading::flag")]
    pub optional: bool,
}

impl TensorSignature {
    /// A tensor that must be present, and may have any values.
    pub fn new(name: impl Into<String>, dtype: DType, shape: impl Into<Vec<Length>>) -> Self {
        let (name, shape) = (name.into(), shape.into());
        Self { name, dtype, shape, min: None, max: None, optional: false }
    }

    /// Sets the least value, which is included.
    pub fn min(self, least: impl Into<Real>) -> Self {
        Self { min: Some(least.into()), ..self }
    }

    /// Sets the greatest value, which is included.
    pub fn max(self, greatest: impl Into<Real>) -> Self {
        Self { max: Some(greatest.into()), ..self }
    }

    /// Lets the tensor be absent.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }
}

/// One dimension of a shape. A `usize` converts to a fixed length, and a `&str` to a named one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum Length {
    /// Exactly this length.
    Fixed(usize),
    /// The same length wherever the name appears. A name has a letter in it.
    Named(String),
    /// Any length. It goes by its tensor's name and its axis, as in `pixels.2`.
    Any,
}

impl From<usize> for Length {
    fn from(length: usize) -> Self {
        Self::Fixed(length)
    }
}

impl From<&str> for Length {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

/// The lengths that a name may stand for. Both ends are included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LengthRange {
    /// The least, if there is one.
    #[serde(deserialize_with = "reading::count")]
    pub min: Option<usize>,
    /// The greatest, if there is one.
    #[serde(deserialize_with = "reading::count")]
    pub max: Option<usize>,
}

impl From<RangeInclusive<usize>> for LengthRange {
    fn from(range: RangeInclusive<usize>) -> Self {
        Self { min: Some(*range.start()), max: Some(*range.end()) }
    }
}

impl From<RangeFrom<usize>> for LengthRange {
    fn from(range: RangeFrom<usize>) -> Self {
        Self { min: Some(range.start), max: None }
    }
}

impl From<RangeToInclusive<usize>> for LengthRange {
    fn from(range: RangeToInclusive<usize>) -> Self {
        Self { min: None, max: Some(range.end) }
    }
}
