//! One tensor, and its values as Rust types.

use std::convert::identity;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use half::{bf16, f16};
use num_complex::Complex;

use crate::error::with_room;
use crate::{DType, Element, Error, Kind, Quantization, Result, TensorInfo};

/// One tensor of a file. Clones share the bytes.
///
/// Every accessor gives the elements in row-major order, and refuses a dtype that it would have
/// to round.
///
/// | Dtypes | Accessor |
/// |---|---|
/// | each one with an [`Element`] | [`to_vec`](Self::to_vec), [`to_shaped`](Self::to_shaped), [`to_scalar`](Self::to_scalar) |
/// | floats, the 8-bit and 4-bit ones too | [`to_f32`](Self::to_f32), [`to_f64`](Self::to_f64) |
/// | complex | [`to_complex`](Self::to_complex) |
/// | quantised | [`dequantize`](Self::dequantize), [`int_repr`](Self::int_repr) |
#[derive(Clone)]
pub struct Tensor {
    info: TensorInfo,
    bytes: Arc<Vec<u8>>,
    range: Range<usize>,
}

impl AsRef<TensorInfo> for Tensor {
    fn as_ref(&self) -> &TensorInfo {
        &self.info
    }
}

impl Tensor {
    pub(super) fn new(info: TensorInfo, bytes: Arc<Vec<u8>>, range: Range<usize>) -> Self {
        Self { info, bytes, range }
    }

    /// Its name in the file.
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// Its true dtype, not its carrier's.
    pub fn dtype(&self) -> DType {
        self.info.dtype
    }

    /// The shape in torch. The file's header may differ for a complex or packed dtype.
    pub fn shape(&self) -> &[usize] {
        &self.info.shape
    }

    /// The shape, checked to be of rank `N`: `let [rows, columns] = tensor.dims()?`.
    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.shape().try_into().map_err(|_| self.wrong_rank(N))
    }

    /// How many elements it has. Rank 0 has one.
    pub fn len(&self) -> usize {
        self.range.len() / self.dtype().byte_length()
    }

    /// Whether a dimension is 0.
    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// The scale and zero point, if it is quantised.
    pub fn quantization(&self) -> Option<Quantization> {
        self.info.quantization
    }

    /// The stored bytes, little-endian and not necessarily aligned.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[self.range.clone()]
    }

    /// The elements, if `T` is exactly its dtype.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.check_dtype::<T>()?;
        self.decoded::<T, T>(identity)
    }

    /// The shape and the elements, if `T` is exactly its dtype and `N` its rank.
    pub fn to_shaped<T: Element, const N: usize>(&self) -> Result<([usize; N], Vec<T>)> {
        Ok((self.dims()?, self.to_vec()?))
    }

    /// The one element of a tensor of rank 0, if `T` is exactly its dtype.
    pub fn to_scalar<T: Element>(&self) -> Result<T> {
        self.check_dtype::<T>()?;
        self.dims::<0>().map(|[]| T::decode(self.as_bytes()))
    }

    /// The exact values of any float dtype of 32 bits or fewer: two for each packed element.
    pub fn to_f32(&self) -> Result<Vec<f32>> {
        self.widened("a float of 32 bits or fewer")
    }

    /// The exact values of any float dtype: two for each packed element.
    pub fn to_f64(&self) -> Result<Vec<f64>> {
        match self.dtype() {
            DType::Float64 => self.to_vec(),
            _ => self.widened("a float"),
        }
    }

    /// The exact values of any complex dtype.
    pub fn to_complex(&self) -> Result<Vec<Complex<f64>>> {
        fn widen<T: Into<f64>>(number: Complex<T>) -> Complex<f64> {
            Complex::new(number.re.into(), number.im.into())
        }
        match self.dtype() {
            DType::Complex32 => self.decoded(widen::<f16>),
            DType::Complex64 => self.decoded(widen::<f32>),
            DType::Complex128 => self.to_vec(),
            _ => Err(self.wrong_dtype("complex")),
        }
    }

    /// What a quantised tensor stands for: (integer − zero point) × scale, rounded to `f32`.
    pub fn dequantize(&self) -> Result<Vec<f32>> {
        let Quantization { scale, zero_point } = self.quantized()?;
        let real = |stored: i64| ((stored - zero_point) as f64 * scale) as f32;
        match self.dtype().component() {
            DType::Int8 => self.decoded(|stored: i8| real(stored.into())),
            DType::UInt8 => self.decoded(|stored: u8| real(stored.into())),
            DType::Int32 => self.decoded(|stored: i32| real(stored.into())),
            _ => Err(self.wrong_dtype("qint8, quint8 or qint32")),
        }
    }

    /// A quantised tensor's stored integers: `i8` for qint8, `u8` for quint8, `i32` for qint32.
    pub fn int_repr<T: Element>(&self) -> Result<Vec<T>> {
        self.quantized()?;
        if self.dtype().component() != T::DTYPE {
            return Err(self.wrong_dtype(T::DTYPE.name()));
        }
        self.decoded::<T, T>(identity)
    }

    pub(super) fn wrong_dtype(&self, expected: &'static str) -> Error {
        Error::WrongDType { name: self.name().to_owned(), actual: self.dtype(), expected }
    }

    pub(super) fn wrong_rank(&self, expected: usize) -> Error {
        Error::WrongRank { name: self.name().to_owned(), shape: self.shape().to_vec(), expected }
    }

    fn check_dtype<T: Element>(&self) -> Result<()> {
        if self.dtype() == T::DTYPE { Ok(()) } else { Err(self.wrong_dtype(T::DTYPE.name())) }
    }

    fn quantized(&self) -> Result<Quantization> {
        self.quantization().ok_or_else(|| self.wrong_dtype("quantised"))
    }

    fn widened<F: From<f32>>(&self, expected: &'static str) -> Result<Vec<F>> {
        let dtype = self.dtype();
        match (dtype, dtype.float_format()) {
            (DType::Float32, _) => self.decoded::<f32, F>(F::from),
            (DType::Float16, _) => self.decoded(|number: f16| number.to_f32().into()),
            (DType::BFloat16, _) => self.decoded(|number: bf16| number.to_f32().into()),
            (_, Some(format)) if dtype.is_packed() => {
                let (values, mut all) = (format.values::<16>(), with_room(2 * self.len() as u64)?);
                let halves = self.as_bytes().iter().flat_map(|byte| [byte & 0xf, byte >> 4]);
                all.extend(halves.map(|bits| F::from(values[usize::from(bits)])));
                Ok(all)
            }
            (_, Some(format)) if dtype.kind() == Kind::Float && dtype.byte_length() == 1 => {
                let values = format.values::<256>();
                self.decoded(|byte: u8| values[usize::from(byte)].into())
            }
            _ => Err(self.wrong_dtype(expected)),
        }
    }

    fn decoded<T: Element, U>(&self, convert: impl Fn(T) -> U) -> Result<Vec<U>> {
        let mut values = with_room(self.len() as u64)?;
        values.extend(self.as_bytes().chunks_exact(size_of::<T>()).map(T::decode).map(convert));
        Ok(values)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("name", &self.name())
            .field("dtype", &self.dtype())
            .field("shape", &self.shape())
            .finish_non_exhaustive()
    }
}
