//! Cutting a tensor into parts.

use serde::Serialize;

/// How to cut one dimension. The parts are named `w.0`, `w.1` and so on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SplitArg {
    /// Parts this long, the last one shorter, as `torch.split`.
    Size(usize),
    /// Exactly this many parts, the earlier ones longer by one, as `torch.tensor_split`.
    Sections(usize),
    /// A cut before each of these sorted indices, as `torch.tensor_split`.
    Indices(Vec<usize>),
    /// Parts of these lengths, which sum to the dimension's, as `torch.split` with a list.
    Lengths(Vec<usize>),
    /// At most this many parts, all but the last of one length, as `torch.chunk`.
    Chunks(usize),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Split {
    #[serde(flatten)]
    pub arg: SplitArg,
    pub dim: isize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub take: Option<usize>,
}
