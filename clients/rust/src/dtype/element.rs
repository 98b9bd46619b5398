//! The Rust type of each dtype that has one.

use half::{bf16, f16};
use num_complex::Complex;

use super::DType;

/// A Rust type that holds exactly one dtype: `bool`, the integers, the floats with
/// [`f16`](struct@f16) and [`bf16`], and [`Complex`] of `f16`, `f32` and `f64`.
pub trait Element: Copy + sealed::Decode + 'static {
    /// The dtype that it holds.
    const DTYPE: DType;
}

mod sealed {
    pub trait Decode {
        /// `bytes` is exactly one element, little-endian, and need not be aligned.
        fn decode(bytes: &[u8]) -> Self;
    }
}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl sealed::Decode for bool {
    #[inline]
    fn decode(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }
}

macro_rules! numbers {
    ($($number:ty => $dtype:ident),*) => {$(
        impl Element for $number {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Decode for $number {
            #[inline]
            fn decode(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("one element's bytes"))
            }
        }
    )*};
}

numbers!(u8 => UInt8, u16 => UInt16, u32 => UInt32, u64 => UInt64);
numbers!(i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64);
numbers!(f16 => Float16, bf16 => BFloat16, f32 => Float32, f64 => Float64);

impl Element for Complex<f16> {
    const DTYPE: DType = DType::Complex32;
}

impl Element for Complex<f32> {
    const DTYPE: DType = DType::Complex64;
}

impl Element for Complex<f64> {
    const DTYPE: DType = DType::Complex128;
}

impl<T: Element> sealed::Decode for Complex<T> {
    #[inline]
    fn decode(bytes: &[u8]) -> Self {
        let (re, im) = bytes.split_at(size_of::<T>());
        Self::new(T::decode(re), T::decode(im))
    }
}
