//! A client for Tensorwell, a server that makes tensors with PyTorch and streams them as one
//! safetensors file. It needs no libtorch and no async runtime.
//!
//! ```no_run
//! use tensorwell::{Client, DType, Request, Spec, SplitArg};
//!
//! let request = Request::new()
//!     .seed(42)
//!     .tensor(Spec::randint("ids", [2, 128], 50257))
//!     .tensor(
//!         Spec::randn("w", [768, 3072])
//!             .std(0.02)
//!             .dtype(DType::BFloat16)
//!             .split(SplitArg::Sections(4), 1),
//!     );
//!
//! let client = Client::new("http://127.0.0.1:8000")?;
//! client.save(&request, "weights.safetensors")?;
//!
//! let tensors = client.fetch(&request)?;
//! let ids: Vec<i64> = tensors.get("ids")?.to_vec()?;
//! for part in tensors.parts("w")? {
//!     let [rows, columns] = part.dims()?;
//!     let values: Vec<f32> = part.to_f32()?;
//! }
//! # Ok::<(), tensorwell::Error>(())
//! ```
//!
//! - Describe a file with a [`Request`] of [`Spec`]s, or send a spec file as a [`JsonRequest`].
//! - A [`Client`] plans, fetches, saves and streams it. A [`Download`] adds progress and
//!   [`Read`](std::io::Read). Broken downloads resume, and a busy server is asked again.
//! - [`Tensors`] is a file in memory, and [`TensorFile`] one on disk. Each [`Tensor`] has accessors
//!   that check its dtype and rank.
//! - A [`TensorWriter`] writes your own tensors, such as a port's outputs for `tensorwell check`.
//! - A [`Signature`] says which tensors are acceptable. [`Client::sample`] asks for some that fit,
//!   and [`Client::check`] tells whether yours do.
//! - [`DType::promote`] and [`DType::can_cast`] are torch's dtype rules, and need no server.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `tls`, on by default | https, through rustls |
//! | `ndarray` | `Tensor::to_ndarray` |
//! | `candle` | `Tensor::to_candle` |

mod dtype;
mod error;
mod file;
mod http;
mod request;
mod signature;

pub use dtype::{DType, Element, FloatFormat, Kind};
pub use error::{Error, Result};
pub use file::{Malformed, Tensor, TensorFile, TensorInfo, TensorWriter, Tensors};
pub use http::{
    Client, ClientBuilder, Code, Download, Fault, Plan, PlannedTensor, Problem, Progress,
    ServerInfo,
};
pub use request::{
    Device, JsonRequest, Quantization, Real, Request, Rng, Scalar, Spec, SplitArg, ToJson, op,
};
pub use signature::{
    Difference, DifferenceKind, Length, LengthRange, Signature, SignatureReport, TensorSignature,
};

#[cfg(feature = "candle")]
pub use candle_core;
pub use half::{self, bf16, f16};
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use num_complex::{self, Complex};
