//! Reading safetensors files.

#[cfg(any(feature = "ndarray", feature = "candle"))]
mod conversions;
mod header;
mod malformed;
mod on_disk;
mod tensor;
mod tensors;

pub use header::TensorInfo;
pub use malformed::Malformed;
pub use on_disk::TensorFile;
pub use tensor::Tensor;
pub use tensors::Tensors;
