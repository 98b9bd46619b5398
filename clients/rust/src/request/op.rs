//! The ops, as type parameters of [`Spec`]. They are made by its constructors.

use serde::Serialize;

use super::number::widest_dtype;
use crate::{DType, Real, Scalar, Spec};

type Shape = Vec<usize>;

/// Fields after the semicolon may be left out.
macro_rules! ops {
    ($($op:ident = $constructor:ident {
        $($field:ident: $kind:ty),* $(; $($optional:ident: $inner:ty),*)?
    })*) => {
        /// Any op.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(tag = "op", rename_all = "lowercase")]
        #[non_exhaustive]
        pub enum Op {$(
            #[doc = concat!("From [`Spec::", stringify!($constructor), "`].")]
            $op($op),
        )*}

        $(
            #[doc = concat!("The fields of [`Spec::", stringify!($constructor), "`].")]
            #[derive(Clone, Debug, PartialEq, Serialize)]
            pub struct $op {
                $($field: $kind,)*
                $($(
                    #[serde(skip_serializing_if = "Option::is_none")]
                    $optional: Option<$inner>,
                )*)?
            }

            impl From<$op> for Op {
                fn from(op: $op) -> Self {
                    Self::$op(op)
                }
            }
        )*
    };
}

ops! {
    Zeros = zeros { shape: Shape }
    Ones = ones { shape: Shape }
    Empty = empty { shape: Shape }
    Full = full { shape: Shape, fill_value: Scalar }
    Values = values { values: Vec<Scalar>; shape: Shape }
    Arange = arange { start: Real, end: Real, step: Real; shape: Shape }
    Linspace = linspace { start: Real, end: Real, steps: usize; shape: Shape }
    Eye = eye { n: usize; m: usize }
    Tril = tril { shape: Shape, diagonal: i64, fill_value: Scalar }
    Triu = triu { shape: Shape, diagonal: i64, fill_value: Scalar }
    Rand = rand { shape: Shape, low: Real, high: Real; seed: Real }
    Randn = randn { shape: Shape, mean: Real, std: Real; seed: Real }
    Randint = randint { shape: Shape, low: Real, high: Real; seed: Real }
    Randperm = randperm { n: usize; shape: Shape, seed: Real }
}

impl Op {
    pub(super) fn default_dtype(&self) -> DType {
        match self {
            Self::Full(op) => widest_dtype(&[op.fill_value]),
            Self::Values(op) => widest_dtype(&op.values),
            Self::Arange(op) => widest_dtype(&[op.start, op.end, op.step].map(Scalar::Real)),
            Self::Randint(_) | Self::Randperm(_) => DType::Int64,
            _ => DType::Float32,
        }
    }
}

/// The constructors. The dtype is float32 unless one says otherwise.
impl Spec {
    /// All zeros.
    pub fn zeros(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Spec<Zeros> {
        Spec::of(name, Zeros { shape: shape.into() })
    }

    /// All ones.
    pub fn ones(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Spec<Ones> {
        Spec::of(name, Ones { shape: shape.into() })
    }

    /// All zeros too: a server never hands out uninitialised memory.
    pub fn empty(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Spec<Empty> {
        Spec::of(name, Empty { shape: shape.into() })
    }

    /// One value throughout. The dtype follows it: bool, int64, float32 or complex64.
    pub fn full(
        name: impl Into<String>,
        shape: impl Into<Vec<usize>>,
        fill_value: impl Into<Scalar>,
    ) -> Spec<Full> {
        Spec::of(name, Full { shape: shape.into(), fill_value: fill_value.into() })
    }

    /// These values, row-major. The dtype follows the widest: bool, int64, float32 or complex64.
    pub fn values(
        name: impl Into<String>,
        values: impl IntoIterator<Item = impl Into<Scalar>>,
    ) -> Spec<Values> {
        let values = values.into_iter().map(Into::into).collect();
        Spec::of(name, Values { values, shape: None })
    }

    /// From 0 up to but not including `end`, in steps of 1. The dtype is int64 if the start, end
    /// and step are all integers.
    pub fn arange(name: impl Into<String>, end: impl Into<Real>) -> Spec<Arange> {
        Spec::of(name, Arange { start: 0.into(), end: end.into(), step: 1.into(), shape: None })
    }

    /// `steps` evenly spaced values from `start` to exactly `end`.
    pub fn linspace(
        name: impl Into<String>,
        start: impl Into<Real>,
        end: impl Into<Real>,
        steps: usize,
    ) -> Spec<Linspace> {
        Spec::of(name, Linspace { start: start.into(), end: end.into(), steps, shape: None })
    }

    /// The identity matrix of `n` rows.
    pub fn eye(name: impl Into<String>, n: usize) -> Spec<Eye> {
        Spec::of(name, Eye { n, m: None })
    }

    /// Ones on and below the diagonal of the last two dimensions, and zeros above.
    pub fn tril(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Spec<Tril> {
        Spec::of(name, Tril { shape: shape.into(), diagonal: 0, fill_value: 1.into() })
    }

    /// Ones on and above the diagonal of the last two dimensions, and zeros below.
    pub fn triu(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Spec<Triu> {
        Spec::of(name, Triu { shape: shape.into(), diagonal: 0, fill_value: 1.into() })
    }

    /// Uniform from 0 up to but not including 1.
    pub fn rand(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Spec<Rand> {
        Spec::of(name, Rand { shape: shape.into(), low: 0.into(), high: 1.into(), seed: None })
    }

    /// Normal, with mean 0 and standard deviation 1.
    pub fn randn(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Spec<Randn> {
        Spec::of(name, Randn { shape: shape.into(), mean: 0.into(), std: 1.into(), seed: None })
    }

    /// Uniform integers from 0 up to but not including `high`, as int64.
    pub fn randint(
        name: impl Into<String>,
        shape: impl Into<Vec<usize>>,
        high: impl Into<Real>,
    ) -> Spec<Randint> {
        Spec::of(
            name,
            Randint { shape: shape.into(), low: 0.into(), high: high.into(), seed: None },
        )
    }

    /// The integers from 0 to `n` − 1 in random order, as int64.
    pub fn randperm(name: impl Into<String>, n: usize) -> Spec<Randperm> {
        Spec::of(name, Randperm { n, shape: None, seed: None })
    }
}

macro_rules! setter {
    ($($op:ident),+: $field:ident($kind:ty) => $value:expr, $doc:literal) => {$(
        impl Spec<$op> {
            #[doc = $doc]
            pub fn $field(mut self, $field: $kind) -> Self {
                self.op.$field = $value;
                self
            }
        }
    )+};
}

setter!(Values, Arange, Linspace, Randperm: shape(impl Into<Vec<usize>>) => Some(shape.into()),
    "Folds the elements into a shape that holds exactly as many.");
setter!(Arange: start(impl Into<Real>) => start.into(), "Sets the first value.");
setter!(Arange: step(impl Into<Real>) => step.into(), "Sets the step, which may be negative.");
setter!(Eye: m(usize) => Some(m), "Sets the number of columns.");
setter!(Tril, Triu: diagonal(i64) => diagonal, "Moves the diagonal up, or down if negative.");
setter!(Tril, Triu: fill_value(impl Into<Scalar>) => fill_value.into(),
    "Sets the value inside the triangle.");
setter!(Rand, Randint: low(impl Into<Real>) => low.into(), "Sets the least possible value.");
setter!(Rand: high(impl Into<Real>) => high.into(), "Sets the bound that no value reaches.");
setter!(Randn: mean(impl Into<Real>) => mean.into(), "Sets the mean.");
setter!(Randn: std(impl Into<Real>) => std.into(), "Sets the standard deviation.");
setter!(Rand, Randn, Randint, Randperm: seed(u64) => Some(seed.into()),
    "Gives this tensor a generator of its own, and leaves the request's alone.");
