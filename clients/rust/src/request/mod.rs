//! Describing a file. The server checks every rule, so none is repeated here.

mod bytes;
mod device;
mod json;
mod number;
pub mod op;
mod spec;
mod split;

use std::collections::BTreeMap;

use serde::Serialize;

pub use device::Device;
pub(crate) use json::with_seed;
pub use json::{JsonRequest, ToJson};
pub(crate) use number::WIDE_INTEGERS;
pub use number::{Real, Scalar};
pub use spec::{Quantization, Spec};
pub use split::SplitArg;

/// Which generator the random ops draw from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Rng {
    /// Bit for bit what torch gives on that device.
    #[default]
    Torch,
    /// The same bytes on every CPU, GPU, torch version and sharding.
    Portable,
    /// What torch gives on the card that [`Request::gpu`] names, computed on the server's CPU.
    Cuda,
}

/// One file's tensors and settings. It needs at least one tensor that is not hidden.
///
/// ```
/// use tensorwell::{Device, Request, Rng, Spec};
///
/// let request = Request::new()
///     .seed(7)
///     .rng(Rng::Portable)
///     .device(Device::CudaIfAvailable)
///     .metadata("note", "any text")
///     .tensor(Spec::eye("identity", 3))
///     .tensors((0..4).map(|layer| Spec::randn(format!("layer{layer}"), [8, 8])));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[must_use]
pub struct Request {
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<Real>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rng: Option<Rng>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<Device>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
    tensors: Vec<Spec>,
}

impl Request {
    /// A request with no tensors yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Seeds the tensors that have no seed of their own. Without it, the server draws one and
    /// records it in the file. For one of torch's negative seeds, cast it: `-1_i64 as u64`.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed.into());
        self
    }

    /// Chooses the generator.
    pub fn rng(mut self, rng: Rng) -> Self {
        self.rng = Some(rng);
        self
    }

    /// Names the card that [`Rng::Cuda`] needs, such as `"h100-sxm"`, or gives its multiprocessors
    /// and the threads on each, as in `"132x2048"`.
    pub fn gpu(mut self, gpu: impl Into<String>) -> Self {
        self.gpu = Some(gpu.into());
        self
    }

    /// Chooses where the server makes the tensors.
    pub fn device(mut self, device: Device) -> Self {
        self.device = Some(device);
        self
    }

    /// Adds one entry to the file's metadata. Keys cannot start with `tensorwell.`.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Adds a tensor. Order matters to torch's generator, which the tensors share.
    pub fn tensor<O: Into<op::Op>>(self, spec: Spec<O>) -> Self {
        self.tensors([spec])
    }

    /// Adds several tensors.
    pub fn tensors<O: Into<op::Op>>(mut self, specs: impl IntoIterator<Item = Spec<O>>) -> Self {
        self.tensors.extend(specs.into_iter().map(Spec::into_any));
        self
    }
}
