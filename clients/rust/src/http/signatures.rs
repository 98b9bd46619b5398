//! The routes that take a signature.

use std::path::Path;

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::{
    Client, JsonRequest, Real, Result, Signature, SignatureReport, TensorFile, TensorInfo,
};

impl Client {
    /// A request for tensors that fit a signature, to fetch or save like any other.
    ///
    /// `dims` gives every length that is not fixed. With no seed, each file has new numbers.
    pub fn sample(
        &self,
        signature: &Signature,
        dims: &[(&str, usize)],
        seed: Option<u64>,
    ) -> Result<JsonRequest> {
        let dims: Map<_, _> =
            dims.iter().map(|&(name, length)| (name.into(), length.into())).collect();
        let body = json!({"signature": signature, "dims": dims, "seed": seed.map(Real::from)});
        let request: Box<RawValue> = self.json("/v1/signatures/sample", Some(&body.to_string()))?;
        Ok(JsonRequest::new(request.get()))
    }

    /// Whether tensors, such as a [`&Tensors`](crate::Tensors), fit a signature.
    ///
    /// Only their names, dtypes and shapes are sent, so `min` and `max` are not checked.
    pub fn check(
        &self,
        tensors: impl IntoIterator<Item = impl AsRef<TensorInfo>>,
        signature: &Signature,
    ) -> Result<SignatureReport> {
        let layouts = tensors.into_iter().map(|tensor| {
            let TensorInfo { name, dtype, shape, .. } = tensor.as_ref();
            json!({"name": name, "dtype": dtype, "shape": shape})
        });
        let body = json!({"signature": signature, "tensors": layouts.collect::<Value>()});
        self.json("/v1/signatures/check", Some(&body.to_string()))
    }

    /// [`check`](Self::check) for a saved file of any size. It reads only the header.
    pub fn check_file(
        &self,
        path: impl AsRef<Path>,
        signature: &Signature,
    ) -> Result<SignatureReport> {
        self.check(TensorFile::open(path)?.entries(), signature)
    }
}
