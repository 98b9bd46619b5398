//! A file's header, with carriers undone. It may come from anywhere and be wrong in any way.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Range;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{DType, Error, Malformed, Quantization, Result};

/// The bytes that hold the header's length.
pub(crate) const PREFIX: usize = 8;
pub(super) const LONGEST_HEADER: u64 = 100_000_000;
pub(crate) const METADATA_KEY: &str = "__metadata__";
pub(super) const DTYPES_KEY: &str = "tensorwell.dtypes";
const SEED_KEY: &str = "tensorwell.seed";

/// What a header says of one tensor.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TensorInfo {
    /// Its name in the file.
    pub name: String,
    /// Its true dtype, not its carrier's.
    pub dtype: DType,
    /// The shape in torch. The file's header may differ for a complex or packed dtype.
    pub shape: Vec<usize>,
    /// Present exactly when the dtype is quantised.
    pub quantization: Option<Quantization>,
    /// Where its bytes are in the file.
    pub range: Range<u64>,
}

impl AsRef<Self> for TensorInfo {
    fn as_ref(&self) -> &Self {
        self
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Header {
    /// The tensors, in the order of their data.
    pub entries: Vec<TensorInfo>,
    pub metadata: BTreeMap<String, String>,
    places: HashMap<String, usize>,
}

impl Header {
    /// The length of the JSON in a file of `size` bytes that starts with `opening`.
    pub fn length(opening: &[u8], size: u64) -> Result<usize, Malformed> {
        let prefix = opening.first_chunk::<PREFIX>();
        let prefix = prefix.ok_or(Malformed::CutOff { size, needed: PREFIX as u64 })?;
        let length = u64::from_le_bytes(*prefix);
        if length > LONGEST_HEADER {
            return Err(Malformed::other_format(prefix));
        }
        match PREFIX as u64 + length {
            needed if needed > size => Err(Malformed::CutOff { size, needed }),
            _ => Ok(length as usize),
        }
    }

    pub fn parse(json: &[u8], size: u64) -> Result<Self, Malformed> {
        let invalid = |error: serde_json::Error| Malformed::Header(error.to_string());
        // This checks each length against its shape, and that there are no gaps or overlaps.
        let stored: safetensors::tensor::Metadata =
            serde_json::from_slice(json).map_err(invalid)?;
        let Names(names) = serde_json::from_slice(json).map_err(invalid)?;

        let start = (PREFIX + json.len()) as u64;
        let needed = start.saturating_add(stored.data_len() as u64);
        match size.checked_sub(needed) {
            None => return Err(Malformed::CutOff { size, needed }),
            Some(0) => {}
            Some(stray) => return Err(Malformed::StrayBytes(stray)),
        }

        let metadata: BTreeMap<_, _> = stored.metadata().clone().into_iter().flatten().collect();
        let notes: HashMap<String, Note> = match metadata.get(DTYPES_KEY) {
            Some(text) => serde_json::from_str(text)
                .map_err(|error| Malformed::Header(format!("in {DTYPES_KEY}, {error}")))?,
            None => HashMap::new(),
        };
        let mut entries = Vec::with_capacity(names.len());
        for (name, info) in names.iter().filter_map(|name| Some((name, stored.info(name)?))) {
            let entry = entry(name, info, start, notes.get(name));
            entries.push(entry.map_err(|detail| Malformed::Entry { name: name.clone(), detail })?);
        }
        entries.sort_by_key(|entry| (entry.range.start, entry.range.end));

        let mut places = HashMap::with_capacity(entries.len());
        for (place, TensorInfo { name, .. }) in entries.iter().enumerate() {
            if places.insert(name.clone(), place).is_some() {
                let detail = "its name appears twice".into();
                return Err(Malformed::Entry { name: name.clone(), detail });
            }
        }
        Ok(Self { entries, metadata, places })
    }

    pub fn place(&self, name: &str) -> Result<usize> {
        self.places.get(name).copied().ok_or_else(|| Error::NoSuchTensor {
            name: name.to_owned(),
            is_split: self.places.contains_key(&format!("{name}.0")),
        })
    }

    pub fn places_of_parts(&self, name: &str) -> Result<Vec<usize>> {
        let first = self.place(&format!("{name}.0"))?;
        let rest = (1..).map_while(|part: usize| self.places.get(&format!("{name}.{part}")));
        Ok([first].into_iter().chain(rest.copied()).collect())
    }

    pub fn seed(&self) -> Option<u64> {
        self.metadata.get(SEED_KEY)?.parse().ok()
    }
}

/// What the metadata records of a tensor that travels in a carrier.
#[derive(Deserialize, Serialize)]
pub(super) struct Note {
    pub dtype: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_point: Option<i64>,
}

/// Whether the strides overflow. safetensors does not check that for a tensor with no elements.
pub(super) fn overflows(shape: &[usize]) -> bool {
    let mut lengths = shape.iter().map(|&length| isize::try_from(length.max(1)).ok());
    lengths.try_fold(1_isize, |product, length| product.checked_mul(length?)).is_none()
}

fn entry(
    name: &str,
    stored: &safetensors::tensor::TensorInfo,
    start: u64,
    note: Option<&Note>,
) -> Result<TensorInfo, String> {
    let tag = stored.dtype.to_string();
    let dtype = DType::ALL.iter().find(|dtype| !dtype.is_carried() && dtype.tag() == tag);
    let dtype = *dtype.ok_or_else(|| format!("the dtype tag {tag} is not supported"))?;
    if overflows(&stored.shape) {
        return Err("its shape overflows".into());
    }
    let (first, end) = stored.data_offsets;
    let mut entry = TensorInfo {
        name: name.to_owned(),
        dtype,
        shape: stored.shape.clone(),
        quantization: None,
        range: start + first as u64..start + end as u64,
    };
    if dtype.is_packed() {
        let last = entry.shape.last_mut().filter(|last| **last % 2 == 0);
        *last.ok_or_else(|| format!("{dtype} needs an even last dimension in the file"))? /= 2;
    }
    // A dtype from a later release still opens, as its carrier.
    if let Some((note, Ok(dtype))) = note.map(|note| (note, note.dtype.parse())) {
        undo_carrier(&mut entry, dtype, note)?;
    }
    Ok(entry)
}

fn undo_carrier(entry: &mut TensorInfo, dtype: DType, note: &Note) -> Result<(), String> {
    let has_halves = dtype.is_carried() && dtype.is_complex();
    if dtype.tag() != entry.dtype.tag() || (has_halves && entry.shape.pop() != Some(2)) {
        return Err(format!("{DTYPES_KEY} calls it {dtype}, which its tag and shape cannot carry"));
    }
    entry.dtype = dtype;
    if dtype.is_quantized() {
        let given = note.scale.zip(note.zero_point);
        let given = given.map(|(scale, zero_point)| Quantization { scale, zero_point });
        entry.quantization = given.filter(|given| given.is_valid_for(dtype));
        if entry.quantization.is_none() {
            return Err(format!("its scale or zero_point in {DTYPES_KEY} is out of range"));
        }
    }
    Ok(())
}

/// The tensors' names as written. safetensors hides repeats, and shuffles the empty tensors.
struct Names(Vec<String>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Names {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of tensors")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, IgnoredAny)) = map.next_entry::<String, _>()? {
            if name != METADATA_KEY {
                self.0.push(name);
            }
        }
        Ok(self)
    }
}
