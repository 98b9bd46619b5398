//! A saved file, read a tensor at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::header::{Header, PREFIX};
use crate::error::with_room;
use crate::{Error, Malformed, Result, Tensor, TensorInfo, Tensors};

/// An open safetensors file, which may be larger than memory.
#[derive(Debug)]
pub struct TensorFile {
    source: Source,
    size: u64,
    header: Header,
}

impl TensorFile {
    /// Reads the header, and checks it against the file's length.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(Error::in_file(path))?;
        let size = file.metadata().map_err(Error::in_file(path))?.len();
        let mut source = Source { file, path: path.to_owned() };
        let start = PREFIX as u64;
        let length = Header::length(&source.read(0..size.min(start))?, size)?;
        let header = Header::parse(&source.read(start..start + length as u64)?, size)?;
        Ok(Self { source, size, header })
    }

    /// What the header says of every tensor, in the order of the data.
    pub fn entries(&self) -> &[TensorInfo] {
        &self.header.entries
    }

    /// The caller's metadata and the server's.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.header.metadata
    }

    /// The request's seed, given or drawn, if a tensor used it.
    pub fn seed(&self) -> Option<u64> {
        self.header.seed()
    }

    /// Reads the tensor of this name.
    pub fn load(&mut self, name: &str) -> Result<Tensor> {
        self.load_at(self.header.place(name)?)
    }

    /// Reads the parts of a split tensor in order, each when the iterator reaches it.
    pub fn parts(
        &mut self,
        name: &str,
    ) -> Result<impl ExactSizeIterator<Item = Result<Tensor>> + use<'_>> {
        let places = self.header.places_of_parts(name)?;
        Ok(places.into_iter().map(|place| self.load_at(place)))
    }

    /// Reads everything.
    pub fn into_tensors(mut self) -> Result<Tensors> {
        let bytes = self.source.read(0..self.size)?;
        Ok(Tensors::new(self.header, bytes))
    }

    fn load_at(&mut self, place: usize) -> Result<Tensor> {
        let info = self.header.entries[place].clone();
        let bytes = self.source.read(info.range.clone())?;
        let range = 0..bytes.len();
        Ok(Tensor::new(info, Arc::new(bytes), range))
    }
}

#[derive(Debug)]
struct Source {
    file: File,
    path: PathBuf,
}

impl Source {
    fn read(&mut self, range: Range<u64>) -> Result<Vec<u8>> {
        let failed = Error::in_file(&self.path);
        let length = range.end - range.start;
        let mut bytes = with_room(length)?;
        self.file.seek(SeekFrom::Start(range.start)).map_err(&failed)?;
        (&self.file).take(length).read_to_end(&mut bytes).map_err(&failed)?;
        if (bytes.len() as u64) < length {
            let size = self.file.metadata().map_err(&failed)?.len();
            return Err(Malformed::CutOff { size, needed: range.end }.into());
        }
        Ok(bytes)
    }
}
