//! From a plan's resolved request to the client's typed specs.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tensorwell::{Complex, Real, Request, Rng, Scalar, Spec, SplitArg};

use crate::Outcome;

#[derive(Deserialize)]
pub struct Resolved {
    seed: Option<String>,
    rng: Option<String>,
    device: Option<String>,
    metadata: Option<BTreeMap<String, String>>,
    tensors: Vec<Fields>,
}

impl Resolved {
    pub fn typed(self) -> Outcome<Request> {
        let mut request = Request::new();
        if let Some(seed) = self.seed {
            request = request.seed(seed.parse()?);
        }
        request = match self.rng.as_deref() {
            None => request,
            Some("torch") => request.rng(Rng::Torch),
            Some("portable") => request.rng(Rng::Portable),
            Some(other) => return Err(format!("unknown rng {other:?}").into()),
        };
        if let Some(device) = self.device {
            request = request.device(device.parse()?);
        }
        for (key, value) in self.metadata.into_iter().flatten() {
            request = request.metadata(key, value);
        }
        Ok(request.tensors(self.tensors.iter().map(spec).collect::<Outcome<Vec<_>>>()?))
    }
}

#[derive(Deserialize)]
struct Fields(Map<String, Value>);

impl Fields {
    fn optional<T: DeserializeOwned>(&self, key: &str) -> Outcome<Option<T>> {
        let value = self.0.get(key).unwrap_or(&Value::Null);
        Option::deserialize(value).map_err(|error| format!("{key}: {error}").into())
    }

    fn required<T: DeserializeOwned>(&self, key: &str) -> Outcome<T> {
        self.optional(key)?.ok_or_else(|| format!("{key} is missing").into())
    }

    fn real(&self, key: &str) -> Outcome<Real> {
        real(&self.required::<String>(key)?)
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Real(String),
    Complex { re: String, im: String },
}

fn real(text: &str) -> Outcome<Real> {
    Ok(text.parse().map(Real::Integer).or_else(|_| text.parse().map(Real::Float))?)
}

fn scalar(written: Written) -> Outcome<Scalar> {
    Ok(match written {
        Written::Real(text) => real(&text)?.into(),
        Written::Complex { re, im } => Complex::<f64>::new(re.parse()?, im.parse()?).into(),
    })
}

/// Calls each named setter of a spec if its value is there.
macro_rules! with {
    ($spec:expr $(, $setter:ident = $value:expr)*) => {{
        let spec = $spec;
        $(let spec = match $value {
            Some(value) => spec.$setter(value),
            None => spec,
        };)*
        spec.into_any()
    }};
}

fn op(f: &Fields) -> Outcome<Spec> {
    let name: String = f.required("name")?;
    let shape = || f.required::<Vec<usize>>("shape");
    let fold = f.optional::<Vec<usize>>("shape")?;
    let seed = f.optional::<String>("seed")?.map(|seed| seed.parse()).transpose()?;
    let number = |key| f.optional::<String>(key)?.as_deref().map(real).transpose();
    let fill = f.optional("fill_value")?.map(scalar).transpose()?;
    let diagonal = f.optional("diagonal")?;
    Ok(match f.required::<String>("op")?.as_str() {
        "zeros" => with!(Spec::zeros(name, shape()?)),
        "ones" => with!(Spec::ones(name, shape()?)),
        "empty" => with!(Spec::empty(name, shape()?)),
        "full" => with!(Spec::full(name, shape()?, scalar(f.required("fill_value")?)?)),
        "values" => {
            let values = f.required::<Vec<Written>>("values")?.into_iter().map(scalar);
            with!(Spec::values(name, values.collect::<Outcome<Vec<_>>>()?), shape = fold)
        }
        "arange" => {
            let spec = Spec::arange(name, f.real("end")?);
            with!(spec, start = number("start")?, step = number("step")?, shape = fold)
        }
        "linspace" => {
            let spec = Spec::linspace(name, f.real("start")?, f.real("end")?, f.required("steps")?);
            with!(spec, shape = fold)
        }
        "eye" => with!(Spec::eye(name, f.required("n")?), m = f.optional("m")?),
        "tril" => with!(Spec::tril(name, shape()?), diagonal = diagonal, fill_value = fill),
        "triu" => with!(Spec::triu(name, shape()?), diagonal = diagonal, fill_value = fill),
        "rand" => {
            let spec = Spec::rand(name, shape()?);
            with!(spec, low = number("low")?, high = number("high")?, seed = seed)
        }
        "randn" => {
            let spec = Spec::randn(name, shape()?);
            with!(spec, mean = number("mean")?, std = number("std")?, seed = seed)
        }
        "randint" => {
            let spec = Spec::randint(name, shape()?, f.real("high")?);
            with!(spec, low = number("low")?, seed = seed)
        }
        "randperm" => with!(Spec::randperm(name, f.required("n")?), shape = fold, seed = seed),
        other => return Err(format!("unknown op {other:?}").into()),
    })
}

fn spec(fields: &Fields) -> Outcome<Spec> {
    let mut spec = with!(op(fields)?, dtype = fields.optional("dtype")?);
    if let Some(quantization) = fields.optional::<Fields>("quantization")? {
        let scale = quantization.required::<String>("scale")?.parse()?;
        spec = spec.quantization(scale, quantization.optional("zero_point")?.unwrap_or(0));
    }
    let Some(split) = fields.optional::<Fields>("split")? else { return Ok(spec) };
    let choices = [
        split.optional("size")?.map(SplitArg::Size),
        split.optional("sections")?.map(SplitArg::Sections),
        split.optional("indices")?.map(SplitArg::Indices),
        split.optional("lengths")?.map(SplitArg::Lengths),
        split.optional("chunks")?.map(SplitArg::Chunks),
    ];
    let arg = choices.into_iter().flatten().next().ok_or("a split of no known kind")?;
    let dim = split.optional("dim")?.unwrap_or(0);
    Ok(match split.optional("take")? {
        Some(take) => spec.shard(arg, dim, take),
        None => spec.split(arg, dim),
    })
}
