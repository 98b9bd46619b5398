//! Requests as text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::value::{RawValue, to_raw_value};

use crate::{Error, Request, Result};

/// What a [`Client`](crate::Client) can send: a [`Request`] or a [`JsonRequest`].
pub trait ToJson {
    /// The request's body.
    fn to_json(&self) -> Cow<'_, str>;
}

impl ToJson for Request {
    fn to_json(&self) -> Cow<'_, str> {
        serde_json::to_string(self).expect("a request has only text for keys").into()
    }
}

/// A request's JSON text, sent as it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct JsonRequest(String);

impl JsonRequest {
    /// Wraps the text without reading it.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// Reads a UTF-8 spec file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        fs::read_to_string(path).map(Self).map_err(Error::in_file(path))
    }
}

impl ToJson for JsonRequest {
    fn to_json(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.0)
    }
}

/// The same request with the seed that the server drew, so that any replica makes the same file.
pub(crate) fn with_seed(body: &str, seed: u64) -> serde_json::Result<String> {
    // Raw values keep the caller's numbers digit for digit.
    let mut fields: BTreeMap<String, Box<RawValue>> =
        serde_json::from_str(body.trim_start_matches('\u{feff}'))?;
    if fields.get("seed").is_some_and(|seed| seed.get() != "null") {
        return Ok(body.to_owned());
    }
    fields.insert("seed".into(), to_raw_value(&seed.to_string())?);
    serde_json::to_string(&fields)
}

#[cfg(test)]
mod tests {
    use super::with_seed;

    #[test]
    fn a_drawn_seed_is_added_and_numbers_keep_their_digits() {
        let pinned = with_seed("\u{feff}{\"seed\": null, \"x\": 1.10}", 7);
        assert_eq!(pinned.unwrap(), r#"{"seed":"7","x":1.10}"#);
    }

    #[test]
    fn the_callers_seed_is_left_alone() {
        let body = r#"{"seed": -1}"#;
        assert_eq!(with_seed(body, u64::MAX).unwrap(), body);
    }
}
