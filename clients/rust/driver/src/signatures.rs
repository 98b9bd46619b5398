//! Reports and dtype rules, in the form that the conformance runner compares.

use serde_json::{Map, Value, json};
use tensorwell::{DType, Difference, DifferenceKind, SignatureReport};

pub fn report(report: &SignatureReport) -> Value {
    let differences: Value = report.differences.iter().map(difference).collect();
    json!({"ok": report.ok, "dims": report.dims, "differences": differences})
}

fn difference(Difference { name, kind, actual, expected, hint, .. }: &Difference) -> Value {
    let kind = match kind {
        DifferenceKind::Missing => "missing",
        DifferenceKind::Extra => "extra",
        DifferenceKind::Shape => "shape",
        DifferenceKind::DType => "dtype",
        _ => "unknown",
    };
    json!({"name": name, "kind": kind, "actual": actual, "expected": expected, "hint": hint})
}

pub fn promotion() -> Value {
    json!({
        "promote": by_dtype(|a| by_dtype(|b| json!(a.promote(b)))),
        "can_cast": by_dtype(|a| by_dtype(|b| json!(a.can_cast(b)))),
    })
}

fn by_dtype(value: impl Fn(DType) -> Value) -> Value {
    DType::ALL.iter().map(|&dtype| (dtype.to_string(), value(dtype))).collect::<Map<_, _>>().into()
}
