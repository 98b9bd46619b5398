//! A whole file in memory.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::header::{Header, PREFIX};
use crate::{Result, Tensor, TensorFile};

/// A safetensors file in memory, with carriers undone.
///
/// Find tensors by name: the file's order may not be the request's.
#[derive(Clone, Debug)]
pub struct Tensors {
    header: Header,
    tensors: Vec<Tensor>,
}

impl Tensors {
    /// Checks a file's bytes and takes them over, without a copy.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let size = bytes.len() as u64;
        let length = Header::length(&bytes, size)?;
        Ok(Self::new(Header::parse(&bytes[PREFIX..][..length], size)?, bytes))
    }

    /// Reads a saved file whole. [`TensorFile`] reads one tensor at a time.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        TensorFile::open(path)?.into_tensors()
    }

    pub(super) fn new(header: Header, bytes: Vec<u8>) -> Self {
        let bytes = Arc::new(bytes);
        let tensors = header.entries.iter().map(|info| {
            let range = info.range.start as usize..info.range.end as usize;
            Tensor::new(info.clone(), Arc::clone(&bytes), range)
        });
        Self { tensors: tensors.collect(), header }
    }

    /// The tensor of this name.
    pub fn get(&self, name: &str) -> Result<&Tensor> {
        Ok(&self.tensors[self.header.place(name)?])
    }

    /// The parts of a split tensor, in order: `name.0`, `name.1` and so on.
    pub fn parts(&self, name: &str) -> Result<Vec<&Tensor>> {
        let places = self.header.places_of_parts(name)?;
        Ok(places.into_iter().map(|place| &self.tensors[place]).collect())
    }

    /// Every tensor, in the order of the data.
    pub fn iter(&self) -> std::slice::Iter<'_, Tensor> {
        self.tensors.iter()
    }

    /// How many tensors there are, counting each part.
    pub fn len(&self) -> usize {
        self.tensors.len()
    }

    /// Whether there are no tensors.
    pub fn is_empty(&self) -> bool {
        self.tensors.is_empty()
    }

    /// The caller's metadata and the server's.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.header.metadata
    }

    /// The request's seed, given or drawn, if a tensor used it.
    pub fn seed(&self) -> Option<u64> {
        self.header.seed()
    }
}

impl<'a> IntoIterator for &'a Tensors {
    type Item = &'a Tensor;
    type IntoIter = std::slice::Iter<'a, Tensor>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for Tensors {
    type Item = Tensor;
    type IntoIter = std::vec::IntoIter<Tensor>;

    fn into_iter(self) -> Self::IntoIter {
        self.tensors.into_iter()
    }
}
