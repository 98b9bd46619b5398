//! Plans and fetches with openapi-generator's Rust client, and prints the file.

use openapi::apis::{configuration::Configuration, reference_api, signatures_api, tensors_api};
use openapi::models::{self, DType, Split, TensorRequest, TensorSpec, tensor_spec::Op};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Configuration {
        base_path: std::env::args().nth(1).ok_or("give the server's URL")?,
        ..Configuration::default()
    };
    signatures(&server)?;
    let spec = TensorSpec {
        shape: Some(Some(vec![4, 6])),
        std: Some("0.02".into()),
        dtype: Some(DType::Bfloat16),
        split: Some(Box::new(Split {
            sections: Some(4),
            dim: Some(1),
            ..Split::new()
        })),
        ..TensorSpec::new("w".into(), Op::Randn)
    };
    let request = TensorRequest {
        seed: Some(u64::MAX.to_string()),
        ..TensorRequest::new(vec![spec])
    };
    let plan = tensors_api::plan_tensors(&server, request)?;
    tensors_api::make_tensors(&server, *plan.request, None, None)?
        .copy_to(&mut std::io::stdout())?;
    Ok(())
}

/// Lengths are all strings here, and the promotion table has nulls in it.
fn signatures(server: &Configuration) -> Result<(), Box<dyn std::error::Error>> {
    let lengths = ["batch", "3", "-1"].map(String::from).to_vec();
    let wanted = models::TensorSignature::new("x".into(), DType::Int64, lengths);
    let signature = models::Signature::new(vec![wanted]);
    let sampling = models::SignatureSampling {
        dims: Some([("batch".into(), 2), ("x.2".into(), 5)].into()),
        ..models::SignatureSampling::new(signature.clone())
    };
    let request = signatures_api::sample_signature(server, sampling)?;
    assert_eq!(
        tensors_api::plan_tensors(server, request)?.tensors[0].shape,
        [2, 3, 5]
    );

    let layout = models::TensorLayout::new("x".into(), DType::Int32, vec![2, 3, 5]);
    let check = models::SignatureCheck::new(signature, vec![layout]);
    let report = signatures_api::check_signature(server, check)?;
    assert_eq!(
        report.differences[0].kind,
        models::signature_difference::Kind::Dtype
    );

    let promote = reference_api::get_promotion(server)?.promote;
    assert_eq!(promote["bfloat16"]["float16"], "float32");
    assert!(promote["uint32"]["int8"].is_null());
    Ok(())
}
