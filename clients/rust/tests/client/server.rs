//! The real server that the tests talk to.

use tensorwell::op::Op;
use tensorwell::{Client, Request, Spec, Tensor, ToJson};

pub fn url() -> String {
    std::env::var("TENSORWELL_TEST_URL")
        .expect("this test needs a server: start `tensorwell serve` and set TENSORWELL_TEST_URL")
}

pub fn client() -> Client {
    Client::new(url()).unwrap()
}

pub fn made(spec: Spec<impl Into<Op>>) -> Tensor {
    client().fetch(&Request::new().tensor(spec)).unwrap().into_iter().next().unwrap()
}

pub fn bytes_of(request: &impl ToJson) -> Vec<u8> {
    let mut bytes = Vec::new();
    client().stream(request, &mut bytes).unwrap();
    bytes
}

/// 1.6 MB in which every position differs, so that a wrong offset shows.
pub fn ramp() -> Request {
    Request::new().tensor(Spec::arange("x", 200_000))
}
