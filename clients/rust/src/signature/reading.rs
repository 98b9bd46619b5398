//! A signature file. Whatever these types cannot hold is an error, so that nothing is dropped.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

use serde::de::{Error as _, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::request::WIDE_INTEGERS;
use crate::{DType, Error, Length, LengthRange, Real, Result, Signature, TensorSignature};

impl Signature {
    /// Reads a signature file, such as `tensorwell signature` prints.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_json(&fs::read_to_string(path).map_err(Error::in_file(path))?)
    }

    /// Reads the text of a signature file.
    pub fn from_json(text: &str) -> Result<Self> {
        let file: File = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::InvalidSignature(error.to_string()))?;
        Ok(Self { dims: file.dims.unwrap_or_default().0, tensors: file.tensors })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a signature")]
struct File {
    #[serde(rename = "$schema")]
    _schema: Option<IgnoredAny>,
    #[serde(rename = "version", default, deserialize_with = "version")]
    _version: (),
    dims: Option<Ranges>,
    tensors: Vec<TensorSignature>,
}

fn version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    match count(deserializer)? {
        None | Some(1) => Ok(()),
        Some(other) => Err(D::Error::custom(format!("this release reads version 1, not {other}"))),
    }
}

pub(super) fn dtype<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DType, D::Error> {
    let spelling = String::deserialize(deserializer)?;
    DType::spelled(&spelling).ok_or_else(|| {
        D::Error::custom(format!("unknown dtype {spelling:?} (`tensorwell dtypes` lists them)"))
    })
}

pub(super) fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub(super) fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let literal = Option::<Literal>::deserialize(deserializer)?;
    literal.as_ref().map(Literal::count).transpose().map_err(D::Error::custom)
}

pub(super) fn bound<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Real>, D::Error> {
    let literal = Option::<Literal>::deserialize(deserializer)?;
    literal.as_ref().map(Literal::real).transpose().map_err(D::Error::custom)
}

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Option::<Literal>::deserialize(deserializer)? {
            None => Ok(Self::Any),
            Some(Literal { text, is_quoted: true }) if text.contains(char::is_alphabetic) => {
                Ok(Self::Named(text))
            }
            Some(literal) if literal.text == "-1" => Ok(Self::Any),
            Some(literal) => literal.count().map(Self::Fixed).map_err(D::Error::custom),
        }
    }
}

/// A string or a number, digit for digit. serde_json would round a long number to a double.
struct Literal {
    text: String,
    is_quoted: bool,
}

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let quoted = serde_json::from_str::<String>(raw.get());
        let text = quoted.as_deref().unwrap_or(raw.get()).trim().to_owned();
        Ok(Self { text, is_quoted: quoted.is_ok() })
    }
}

impl Literal {
    fn count(&self) -> Result<usize, String> {
        self.text.parse().map_err(|_| format!("expected an integer from 0 up, not {}", self.text))
    }

    fn real(&self) -> Result<Real, String> {
        let text = &self.text;
        match (text.parse(), text.parse::<f64>()) {
            (Ok(integer), _) => Ok(Real::Integer(integer)),
            (_, Ok(float)) if loses_digits(text, float) => {
                Err(format!("{text} loses digits as a decimal; write it as an integer"))
            }
            (_, Ok(float)) if float.is_finite() => Ok(Real::Float(float)),
            _ => Err(format!("expected a finite number, not {text}")),
        }
    }
}

/// Whether reading the text as a double gave another 64-bit integer than it spells.
fn loses_digits(text: &str, float: f64) -> bool {
    let digits = |number: &str| {
        let mantissa = number.chars().take_while(|c| !c.eq_ignore_ascii_case(&'e'));
        mantissa.filter(char::is_ascii_digit).collect::<String>().trim_matches('0').to_owned()
    };
    WIDE_INTEGERS.contains(&float.abs()) && digits(text) != digits(&format!("{float:.0}"))
}

/// Refuses a repeated name. A plain map would keep the last, and so hide a limit.
#[derive(Default)]
struct Ranges(BTreeMap<String, LengthRange>);

impl<'de> Deserialize<'de> for Ranges {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Ranges {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of named lengths")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, range)) = map.next_entry::<String, _>()? {
            if self.0.insert(name.clone(), range).is_some() {
                return Err(A::Error::custom(format!("{name:?} is named twice")));
            }
        }
        Ok(self)
    }
}
