//! The server's JSON answers. Fields that this release does not know are ignored.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::{DType, JsonRequest};

/// What a request's file will hold.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The request with its seed, device and dtypes resolved. It gives exactly this file.
    #[serde(deserialize_with = "verbatim")]
    pub request: JsonRequest,
    /// The file's length in bytes.
    pub size: u64,
    /// Equal ETags mean equal bytes.
    pub etag: String,
    /// The path under the server's URL where GET serves the file, unless the request is too long.
    pub url: Option<String>,
    /// The tensors, in the order of their data.
    pub tensors: Vec<PlannedTensor>,
}

fn verbatim<'de, D: Deserializer<'de>>(deserializer: D) -> Result<JsonRequest, D::Error> {
    Box::<RawValue>::deserialize(deserializer).map(|text| JsonRequest::new(text.get()))
}

/// One tensor of a [`Plan`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct PlannedTensor {
    /// Its name in the file.
    pub name: String,
    /// The name of its dtype, which may be newer than this crate.
    #[serde(rename = "dtype")]
    pub dtype_name: String,
    /// Its shape, without a carrier's extra dimension.
    pub shape: Vec<u64>,
    /// Where its bytes start in the file.
    pub offset: u64,
    /// The length of its data, in bytes.
    pub length: u64,
}

impl PlannedTensor {
    /// Its dtype, unless that is newer than this crate.
    pub fn dtype(&self) -> Option<DType> {
        self.dtype_name.parse().ok()
    }
}

/// What a server runs, and what it allows.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct ServerInfo {
    /// The versions of the server and of the libraries that it runs on.
    pub versions: BTreeMap<String, String>,
    /// The devices that a request may name.
    pub devices: Vec<String>,
    /// What [`Device::Default`](crate::Device::Default) stands for.
    pub default_device: String,
    /// For each device, what torch's random stream depends on there.
    pub platforms: BTreeMap<String, String>,
    /// Each limit by name.
    pub limits: BTreeMap<String, u64>,
}
