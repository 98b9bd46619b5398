//! What a real model needs: hidden draws, overwritten ranges, copies and literal bytes.

use serde_json::{Value, json};
// A glob, to show that no op's type hides the `Copy` trait.
use tensorwell::op::*;
use tensorwell::{Complex, DType, Device, Request, Spec, SplitArg, ToJson};

use crate::server::{client, made};

fn sent(spec: Spec<impl Into<Op>>) -> Value {
    let body: Value = serde_json::from_str(&Request::new().tensor(spec).to_json()).unwrap();
    body["tensors"][0].clone()
}

fn last<T: Copy>(values: &[T]) -> T {
    values[values.len() - 1]
}

#[test]
fn a_hidden_draw_takes_its_turn_and_is_not_in_the_file() {
    let request = Request::new()
        .seed(42)
        .device(Device::Cpu)
        .tensor(Spec::rand("discarded", [1]).hidden())
        .tensor(Spec::rand("x", [1]));
    assert_eq!(client().plan(&request).unwrap().tensors.len(), 1);
    let tensors = client().fetch(&request).unwrap();
    assert!(tensors.get("discarded").is_err());
    // The second of torch.manual_seed(42); torch.rand(2).
    assert_eq!(last(&tensors.get("x").unwrap().to_f32().unwrap()), 0.915_003_96);
}

#[test]
fn overwritten_ranges_count_in_the_unsplit_tensor() {
    let spec = Spec::arange("x", 6).overwrite(0..1, 9).overwrite(2..4, -1);
    assert_eq!(made(spec.clone()).to_vec::<i64>().unwrap(), [9, 1, -1, -1, 4, 5]);
    assert_eq!(made(spec.shard(SplitArg::Size(3), 0, 1)).to_vec::<i64>().unwrap(), [-1, 4, 5]);
}

#[test]
fn an_overwrite_may_be_complex() {
    let spec = Spec::ones("x", [2]).dtype(DType::Complex64).overwrite(1..2, Complex::new(2, -3));
    assert_eq!(made(spec).to_complex().unwrap(), [Complex::new(1.0, 0.0), Complex::new(2.0, -3.0)]);
}

#[test]
fn a_copy_has_its_originals_dtype_unless_it_casts() {
    let request = Request::new()
        .tensor(Spec::values("original", [0.5, 257.0]).dtype(DType::Float64).hidden())
        .tensor(Spec::copy("tied", "original").shape([2, 1]))
        .tensor(Spec::copy("cast", "tied").dtype(DType::BFloat16));
    let tensors = client().fetch(&request).unwrap();
    let (tied, cast) = (tensors.get("tied").unwrap(), tensors.get("cast").unwrap());
    assert_eq!(tied.to_shaped::<f64, 2>().unwrap(), ([2, 1], vec![0.5, 257.0]));
    assert_eq!((cast.dtype(), cast.to_f32().unwrap()), (DType::BFloat16, vec![0.5, 256.0]));
}

#[test]
fn a_copy_of_an_unknown_spec_is_refused_at_its_field() {
    let error = client().fetch(&Request::new().tensor(Spec::copy("x", "absent"))).unwrap_err();
    let problem = error.problem().unwrap();
    assert_eq!((problem.status, problem.errors[0].pointer.as_str()), (422, "/tensors/0/of"));
}

#[test]
fn bytes_are_little_endian_elements() {
    let tensor = made(Spec::bytes("x", [2], DType::Int16, [1, 0, 0xfe, 0xff]));
    assert_eq!(tensor.to_vec::<i16>().unwrap(), [1, -2]);
    let every_byte: Vec<u8> = (0..=255).collect();
    let tensor = made(Spec::bytes("x", [256], DType::UInt8, every_byte.as_slice()));
    assert_eq!(tensor.to_vec::<u8>().unwrap(), every_byte);
}

#[test]
fn the_main_diagonal_is_left_out_of_the_request() {
    let expected = json!({"name": "x", "op": "eye", "n": 2, "dtype": "float32"});
    assert_eq!(sent(Spec::eye("x", 2)), expected);
    assert_eq!(sent(Spec::eye("x", 2).diagonal(0)), expected);
}

#[test]
fn a_copy_sends_no_dtype_unless_one_is_set() {
    assert_eq!(sent(Spec::copy("x", "y")), json!({"name": "x", "op": "copy", "of": "y"}));
}
