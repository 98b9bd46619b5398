//! Numbers in requests. They are written as strings, which JSON cannot damage.

use std::fmt;
use std::ops::RangeInclusive;

use half::{bf16, f16};
use num_complex::Complex;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::DType;

/// The 64-bit integers that a double cannot all hold.
pub(crate) const WIDE_INTEGERS: RangeInclusive<f64> = (1_u64 << 53) as f64..=u64::MAX as f64;

/// A bound or a step. Every Rust integer up to 64 bits, `i128` and every float converts to one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Real {
    /// Kept exact, also past 2^53.
    Integer(i128),
    /// Kept exact, with NaN, the infinities and -0.0.
    Float(f64),
}

/// One element's value. `bool`, [`Complex`] and whatever makes a [`Real`] convert to one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// True or false.
    Bool(bool),
    /// An integer or a float.
    Real(Real),
    /// A complex number.
    Complex(Complex<f64>),
}

macro_rules! reals {
    ($variant:ident, $widen:expr, $($number:ty),*) => {$(
        impl From<$number> for Real {
            fn from(number: $number) -> Self {
                Self::$variant($widen(number))
            }
        }
    )*};
}

reals!(Integer, i128::from, u8, u16, u32, u64, i8, i16, i32, i64, i128);
reals!(Integer, |number| number as i128, usize, isize);
reals!(Float, f64::from, f16, bf16, f32, f64);

impl<T: Into<Real>> From<T> for Scalar {
    fn from(number: T) -> Self {
        Self::Real(number.into())
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl<T: Into<f64>> From<Complex<T>> for Scalar {
    fn from(number: Complex<T>) -> Self {
        Self::Complex(Complex::new(number.re.into(), number.im.into()))
    }
}

impl fmt::Display for Real {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => write!(f, "{number}"),
            // The shortest digits may spell another integer, which an integer dtype refuses.
            Self::Float(number) if WIDE_INTEGERS.contains(&number.abs()) => {
                write!(f, "{number:.1}")
            }
            Self::Float(number) => write!(f, "{number:?}"),
        }
    }
}

impl Serialize for Real {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Bool(value) => value.serialize(serializer),
            Self::Real(number) => number.serialize(serializer),
            Self::Complex(number) => {
                let mut halves = serializer.serialize_map(Some(2))?;
                halves.serialize_entry("re", &Real::Float(number.re))?;
                halves.serialize_entry("im", &Real::Float(number.im))?;
                halves.end()
            }
        }
    }
}

/// Tells serde to skip a field at its default, so that a server that lacks it accepts the request.
pub(super) fn equals<T: TryFrom<i64> + PartialEq, const DEFAULT: i64>(value: &T) -> bool {
    T::try_from(DEFAULT).is_ok_and(|default| default == *value)
}

/// The dtype that torch gives to a list of these values.
pub(super) fn widest_dtype(values: &[Scalar]) -> DType {
    let ranked = values.iter().map(|value| match value {
        Scalar::Bool(_) => (0, DType::Bool),
        Scalar::Real(Real::Integer(_)) => (1, DType::Int64),
        Scalar::Real(Real::Float(_)) => (2, DType::Float32),
        Scalar::Complex(_) => (3, DType::Complex64),
    });
    ranked.max().map_or(DType::Float32, |(_, dtype)| dtype)
}
