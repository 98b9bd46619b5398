//! Plans and fetches with openapi-generator's Rust client, and prints the file.

use openapi::apis::{configuration::Configuration, tensors_api};
use openapi::models::{DType, Split, TensorRequest, TensorSpec, tensor_spec::Op};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Configuration {
        base_path: std::env::args().nth(1).ok_or("give the server's URL")?,
        ..Configuration::default()
    };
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
