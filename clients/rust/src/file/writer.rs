//! Writing a safetensors file.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::destination::write_whole;
use super::header::{DTYPES_KEY, LONGEST_HEADER, METADATA_KEY, Note, overflows};
use crate::error::with_room;
use crate::{DType, Element, Error, Quantization, Result, Tensor};

/// No stored number is wider than this many bytes.
const ALIGNMENT: usize = 8;

/// Collects named tensors, and writes them as one safetensors file, laid out as the server's are.
///
/// Elements are in row-major order, and shapes are as torch has them. A tensor that is refused
/// leaves the writer as it was.
///
/// ```
/// use tensorwell::{DType, TensorWriter, Tensors};
///
/// let mut outputs = TensorWriter::new();
/// outputs.metadata("port", "rust");
/// outputs.add("logits", [2, 2], &[0.5_f32, 1.0, -2.0, 4.0])?;
/// outputs.add_bytes("scales", [2], DType::Float8E4m3fn, &[0x38, 0x40])?;
///
/// let mut file = Vec::new();
/// outputs.write_to(&mut file)?;
/// assert_eq!(Tensors::from_bytes(file)?.get("scales")?.to_f32()?, [1.0, 2.0]);
/// # Ok::<(), tensorwell::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct TensorWriter<'a> {
    entries: Vec<Entry<'a>>,
    names: HashSet<String>,
    metadata: BTreeMap<String, String>,
}

impl<'a> TensorWriter<'a> {
    /// A writer with no tensors yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a copy of `values`, so their buffer is free for the next layer. `T` gives the dtype.
    pub fn add<T: Element>(
        &mut self,
        name: impl Into<String>,
        shape: impl Into<Vec<usize>>,
        values: &[T],
    ) -> Result<&mut Self> {
        self.push(name.into(), shape.into(), T::DTYPE, None, encoded(values)?.into())
    }

    /// Adds little-endian bytes of any dtype that is not quantised, without a copy.
    pub fn add_bytes(
        &mut self,
        name: impl Into<String>,
        shape: impl Into<Vec<usize>>,
        dtype: DType,
        data: impl Into<Cow<'a, [u8]>>,
    ) -> Result<&mut Self> {
        self.push(name.into(), shape.into(), dtype, None, data.into())
    }

    /// Adds a quantised tensor's integers: `i8` for qint8, `u8` for quint8, `i32` for qint32.
    pub fn add_quantized<T: Element>(
        &mut self,
        name: impl Into<String>,
        shape: impl Into<Vec<usize>>,
        integers: &[T],
        quantization: Quantization,
    ) -> Result<&mut Self> {
        let name = name.into();
        let mut quantized = DType::ALL.iter().filter(|dtype| dtype.is_quantized());
        let Some(&dtype) = quantized.find(|dtype| dtype.component() == T::DTYPE) else {
            return Err(refusal(&name, format!("no quantised dtype is stored as {}", T::DTYPE)));
        };
        self.push(name, shape.into(), dtype, Some(quantization), encoded(integers)?.into())
    }

    /// Adds a tensor of another file under this name, without a copy.
    pub fn add_tensor(&mut self, name: impl Into<String>, tensor: &'a Tensor) -> Result<&mut Self> {
        let (shape, data) = (tensor.shape().into(), tensor.as_bytes().into());
        self.push(name.into(), shape, tensor.dtype(), tensor.quantization(), data)
    }

    /// Sets one item of metadata. `format` is `pt` unless it is set. `tensorwell.dtypes` always
    /// comes from the tensors, so another file's metadata can be passed on whole.
    pub fn metadata(&mut self, key: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Writes the file into `sink`, and returns its length.
    pub fn write_to(&self, sink: impl Write) -> Result<u64> {
        self.write_into(sink, Error::Sink)
    }

    /// Writes the file to `path`, and returns its length. It appears there only once it is whole:
    /// a failure leaves the folder as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<u64> {
        let path = path.as_ref();
        write_whole(path, |file| self.write_into(file, Error::in_file(path)))
    }

    fn push(
        &mut self,
        name: String,
        shape: Vec<usize>,
        dtype: DType,
        quantization: Option<Quantization>,
        data: Cow<'a, [u8]>,
    ) -> Result<&mut Self> {
        let entry = Entry { name, shape, dtype, quantization, data };
        entry.check().map_err(|detail| refusal(&entry.name, detail))?;
        if !self.names.insert(entry.name.clone()) {
            return Err(refusal(&entry.name, "another tensor has this name"));
        }
        self.entries.push(entry);
        Ok(self)
    }

    fn write_into(&self, sink: impl Write, failed: impl Fn(io::Error) -> Error) -> Result<u64> {
        // Multiples of 8 bytes come first, then the widest elements. That aligns all without gaps.
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|entry| {
            (entry.data.len() % ALIGNMENT != 0).then_some(Reverse(entry.dtype.byte_length()))
        });
        let header = self.header(&entries)?;
        let prefix = (header.len() as u64).to_le_bytes();
        let data = entries.iter().map(|entry| &*entry.data);
        let (mut sink, mut size) = (BufWriter::new(sink), 0);
        for piece in [&prefix, header.as_bytes()].into_iter().chain(data) {
            sink.write_all(piece).map_err(&failed)?;
            size += piece.len() as u64;
        }
        sink.flush().map_err(failed)?;
        Ok(size)
    }

    /// Builds the header as text, because the order of its keys is part of the layout.
    fn header(&self, entries: &[&Entry<'_>]) -> Result<String> {
        let mut header = format!(r#"{{"{METADATA_KEY}":{}"#, self.full_metadata(entries));
        let mut end = 0;
        for entry in entries {
            let (name, shape) = (json!(entry.name), json!(entry.stored_shape()));
            let (tag, start) = (entry.dtype.tag(), end);
            end += entry.data.len() as u64;
            header += &format!(
                r#",{name}:{{"dtype":"{tag}","shape":{shape},"data_offsets":[{start},{end}]}}"#
            );
        }
        header += "}";
        header += &" ".repeat(header.len().next_multiple_of(ALIGNMENT) - header.len());
        match header.len() as u64 {
            ..=LONGEST_HEADER => Ok(header),
            length => Err(Error::InvalidArgument(format!(
                "the header would have {length} bytes, and readers stop at {LONGEST_HEADER}"
            ))),
        }
    }

    fn full_metadata(&self, entries: &[&Entry<'_>]) -> Value {
        let carried = entries.iter().filter(|entry| entry.dtype.is_carried());
        let notes: Vec<_> =
            carried.map(|entry| format!("{}:{}", json!(entry.name), json!(entry.note()))).collect();
        let mut metadata = self.metadata.clone();
        metadata.entry("format".into()).or_insert("pt".into());
        metadata.remove(DTYPES_KEY);
        if !notes.is_empty() {
            metadata.insert(DTYPES_KEY.into(), format!("{{{}}}", notes.join(",")));
        }
        json!(metadata)
    }
}

impl fmt::Debug for TensorWriter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.entries.iter().map(|entry| &entry.name).collect();
        f.debug_struct("TensorWriter").field("tensors", &names).finish_non_exhaustive()
    }
}

#[derive(Clone)]
struct Entry<'a> {
    name: String,
    shape: Vec<usize>,
    dtype: DType,
    quantization: Option<Quantization>,
    data: Cow<'a, [u8]>,
}

impl Entry<'_> {
    fn check(&self) -> Result<(), String> {
        let Self { name, shape, dtype, quantization, data } = self;
        if name == METADATA_KEY {
            return Err("safetensors reserves this name".into());
        }
        if dtype.is_packed() && shape.is_empty() {
            return Err(format!("{dtype} needs at least one dimension"));
        }
        if overflows(&self.stored_shape()) {
            return Err(format!("the shape {shape:?} overflows"));
        }
        let (count, width) = (shape.iter().product::<usize>(), dtype.byte_length());
        if data.len() % width != 0 {
            return Err(format!("{} bytes are no whole number of {dtype} elements", data.len()));
        }
        if data.len() / width != count {
            let given = data.len() / width;
            return Err(format!("the shape {shape:?} takes {count} of {dtype}, not {given}"));
        }
        if *dtype == DType::Bool && data.iter().any(|&byte| byte > 1) {
            return Err("a bool's byte is 0 or 1".into());
        }
        match quantization {
            None if dtype.is_quantized() => Err(format!("{dtype} needs add_quantized()")),
            Some(given) if !given.is_valid_for(*dtype) => Err(format!(
                "{dtype} needs a finite scale above 0 and a zero point that it holds, not {given:?}"
            )),
            _ => Ok(()),
        }
    }

    fn stored_shape(&self) -> Vec<usize> {
        let mut shape = self.shape.clone();
        if self.dtype.is_carried() && self.dtype.is_complex() {
            shape.push(2);
        } else if let (true, Some(last)) = (self.dtype.is_packed(), shape.last_mut()) {
            *last = last.saturating_mul(2);
        }
        shape
    }

    fn note(&self) -> Note {
        Note {
            dtype: self.dtype.name().into(),
            scale: self.quantization.map(|given| given.scale),
            zero_point: self.quantization.map(|given| given.zero_point),
        }
    }
}

fn encoded<T: Element>(values: &[T]) -> Result<Vec<u8>> {
    let mut bytes = with_room(size_of_val(values) as u64)?;
    values.iter().for_each(|value| value.encode(&mut bytes));
    Ok(bytes)
}

fn refusal(name: &str, detail: impl fmt::Display) -> Error {
    Error::InvalidArgument(format!("tensor {name:?} cannot be written: {detail}"))
}
