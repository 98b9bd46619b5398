//! The fields and methods that every op's spec shares.

use std::ops::{Not, Range};

use serde::{Serialize, Serializer};

use super::op::Op;
use super::split::Split;
use crate::{DType, Real, Scalar, SplitArg};

/// How a quantised dtype's integers stand for real numbers: (integer − `zero_point`) × `scale`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Quantization {
    /// The distance between neighbouring values.
    #[serde(serialize_with = "as_text")]
    pub scale: f64,
    /// The integer that stands for zero.
    pub zero_point: i64,
}

impl Quantization {
    pub(crate) fn is_valid_for(self, dtype: DType) -> bool {
        let holds_zero = |(least, most)| (least..=most).contains(&i128::from(self.zero_point));
        self.scale > 0.0 && self.scale.is_finite() && dtype.integer_range().is_some_and(holds_zero)
    }
}

fn as_text<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    Real::Float(*number).serialize(serializer)
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Overwrite {
    start: usize,
    stop: usize,
    fill_value: Scalar,
}

/// One tensor of a [`Request`](crate::Request).
///
/// Each op has a constructor that takes the name and the required fields. The optional fields are
/// methods, and `O` is the [op](crate::op), so that only its own are offered:
///
/// ```compile_fail,E0599
/// tensorwell::Spec::zeros("x", [2]).std(0.02);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
pub struct Spec<O = Op> {
    name: String,
    #[serde(flatten)]
    pub(super) op: O,
    /// Filled in from the op's values by `into_any`. A copy leaves it to the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    dtype: Option<DType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    split: Option<Split>,
    #[serde(skip_serializing_if = "Option::is_none")]
    quantization: Option<Quantization>,
    #[serde(skip_serializing_if = "Not::not")]
    hidden: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    overwrite: Vec<Overwrite>,
}

impl<O: Into<Op>> Spec<O> {
    pub(super) fn of(name: impl Into<String>, op: O) -> Self {
        Self {
            name: name.into(),
            op,
            dtype: None,
            split: None,
            quantization: None,
            hidden: false,
            overwrite: Vec::new(),
        }
    }

    /// Sets the dtype. A value that does not fit it is refused, never wrapped or truncated.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.dtype = Some(dtype);
        self
    }

    /// Gives a quantised dtype its scale and zero point.
    pub fn quantization(mut self, scale: f64, zero_point: i64) -> Self {
        self.quantization = Some(Quantization { scale, zero_point });
        self
    }

    /// Leaves the tensor out of the file. It still takes its turn at the request's generator, and
    /// [`Spec::copy`] can name it. It cannot be split.
    pub fn hidden(mut self) -> Self {
        self.hidden = true;
        self
    }

    /// Afterwards sets a row-major range of the unsplit tensor to one value. Each call adds a
    /// range; they must be in order and not overlap.
    ///
    /// ```
    /// let with_padding_row = tensorwell::Spec::randn("embedding", [100, 8]).overwrite(0..8, 0);
    /// ```
    pub fn overwrite(mut self, range: Range<usize>, fill_value: impl Into<Scalar>) -> Self {
        let fill_value = fill_value.into();
        self.overwrite.push(Overwrite { start: range.start, stop: range.end, fill_value });
        self
    }

    /// Cuts the tensor along `dim`, which counts from the end if negative.
    /// [`Tensors::parts`](crate::Tensors::parts) gives the parts back in order.
    pub fn split(mut self, arg: SplitArg, dim: isize) -> Self {
        self.split = Some(Split { arg, dim, take: None });
        self
    }

    /// Asks for only part `take` of a [`split`](Self::split), under the tensor's own name.
    pub fn shard(mut self, arg: SplitArg, dim: isize, take: usize) -> Self {
        self.split = Some(Split { arg, dim, take: Some(take) });
        self
    }

    /// Forgets the op's type, so that specs of different ops can share a collection.
    pub fn into_any(self) -> Spec {
        let op: Op = self.op.into();
        Spec {
            name: self.name,
            dtype: self.dtype.or_else(|| op.default_dtype()),
            op,
            split: self.split,
            quantization: self.quantization,
            hidden: self.hidden,
            overwrite: self.overwrite,
        }
    }
}
