//! Signatures and dtype rules. The conformance suite has the cases that every client shares.

use serde_json::{Value, json};
use tensorwell::{
    DType, DifferenceKind, Error, Length, Real, Signature, SignatureReport, TensorSignature,
};

use crate::server::client;

fn in_repository(path: &str) -> String {
    format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))
}

fn published(name: &str) -> Value {
    let text = std::fs::read(in_repository(&format!("schemas/{name}"))).unwrap();
    serde_json::from_slice(&text).unwrap()
}

fn one_tensor(fields: &str) -> tensorwell::Result<TensorSignature> {
    let text = format!(r#"{{"tensors": [{{"name": "x", "shape": [], {fields}}}]}}"#);
    Ok(Signature::from_json(&text)?.tensors.remove(0))
}

#[test]
fn every_pair_of_dtypes_follows_the_published_table() {
    let table = published("promotion.json");
    assert_eq!(table["promote"].as_object().unwrap().len(), DType::ALL.len());
    for &a in DType::ALL {
        for &b in DType::ALL {
            assert_eq!(json!(a.promote(b)), table["promote"][a.name()][b.name()], "{a} {b}");
            assert_eq!(json!(a.can_cast(b)), table["can_cast"][a.name()][b.name()], "{a} {b}");
        }
    }
}

#[test]
fn every_published_spelling_is_read() {
    for dtype in published("dtypes.json").as_array().unwrap() {
        for spelling in dtype["accepted"].as_array().unwrap() {
            let tensor = one_tensor(&format!(r#""dtype": {spelling}"#)).unwrap();
            assert_eq!(tensor.dtype.name(), dtype["name"]);
        }
    }
}

#[test]
fn the_manuals_example_is_what_the_builders_make() {
    let ids = TensorSignature::new("input_ids", DType::Int64, ["batch".into(), "seq".into()]);
    let image = ["batch".into(), 3.into(), Length::Any, Length::Any];
    let pixels = TensorSignature::new("pixels", DType::Float16, image);
    let built = Signature::new([ids.min(0).max(50256), pixels]).dim("batch", 1..=64);
    let path = in_repository("examples/signatures/text_and_image.json");
    assert_eq!(Signature::read(path).unwrap(), built);
}

#[test]
fn a_decimal_bound_is_exact_or_an_error() {
    let max = |text| one_tensor(&format!(r#""dtype": "int64", "max": {text}"#)).map(|t| t.max);
    assert_eq!(max("1e18").unwrap(), Some(Real::Float(1e18)));
    assert!(matches!(max("9007199254740993.0"), Err(Error::InvalidSignature(_))));
}

#[test]
fn fetched_tensors_are_checked_in_memory() {
    let x = TensorSignature::new("x", DType::Complex128, ["n".into()]);
    let absent = TensorSignature::new("y", DType::Bool, []);
    let request = client().sample(&Signature::new([x.clone()]), &[("n", 3)], None).unwrap();
    let tensors = client().fetch(&request).unwrap();
    let check = |signature| client().check(&tensors, &signature).unwrap();

    let report = check(Signature::new([x.clone(), absent.optional()]).dim("n", 3..));
    assert!(report.ok);
    assert_eq!(report.dims["n"], 3);
    let report = check(Signature::new([x]).dim("n", ..=2));
    assert_eq!(report.differences[0].kind, DifferenceKind::Shape);
}

#[test]
fn a_report_from_a_later_release_is_read() {
    let difference = json!({"name": "x", "kind": "stride", "axis": 1});
    let answer = json!({"ok": false, "dims": {}, "differences": [difference], "took": 1});
    let report: SignatureReport = serde_json::from_value(answer).unwrap();
    assert_eq!(report.differences[0].kind, DifferenceKind::Other("stride".into()));
}
