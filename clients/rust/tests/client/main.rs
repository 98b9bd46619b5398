//! The public API. One binary, because each would link candle again.

#[cfg(any(feature = "ndarray", feature = "candle"))]
mod conversions;
mod downloads;
mod files;
mod models;
mod ops;
mod proxy;
mod resume;
mod server;
mod settings;
mod signatures;
mod values;
mod writing;
