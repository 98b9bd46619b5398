//! The answer to a check. Fields that this release does not know are ignored.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Whether some tensors fit a signature.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
#[must_use = "tensors that do not fit are not an error, so look at `ok`"]
pub struct SignatureReport {
    /// Whether there are no differences.
    pub ok: bool,
    /// Each length that was found, from the first tensor that has it.
    pub dims: BTreeMap<String, usize>,
    /// In the signature's order, and then the extra tensors.
    pub differences: Vec<Difference>,
}

/// One way in which a tensor does not fit.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// The tensor's name.
    pub name: String,
    /// What differs.
    pub kind: DifferenceKind,
    /// What the file has, unless the tensor is missing.
    pub actual: Option<String>,
    /// What the signature asks for, unless the tensor is extra.
    pub expected: Option<String>,
    /// For a shape, which lengths are at fault.
    pub hint: Option<String>,
}

/// What differs about a tensor.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DifferenceKind {
    /// The signature has the tensor, and the file does not.
    Missing,
    /// The file has the tensor, and the signature does not.
    Extra,
    /// Its rank or one of its lengths does not fit.
    Shape,
    /// It has another dtype.
    #[serde(rename = "dtype")]
    DType,
    /// A kind from a later release, as the server spells it.
    #[serde(untagged)]
    Other(String),
}
