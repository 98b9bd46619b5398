//! Broken connections and busy servers.

use std::fs;
use std::io::{self, Read};
use std::time::Duration;

use tensorwell::{Client, Code, Error, JsonRequest, Request, Rng, Spec, ToJson};

use crate::proxy::{Proxy, Step};
use crate::server::{bytes_of, ramp};

const BUSY: Step = Step::Answer(
    "503 Service Unavailable",
    "retry-after: 0\r\n",
    r#"{"code": "busy", "detail": "try later"}"#,
);

fn streamed(client: &Client, request: &impl ToJson) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    client.stream(request, &mut bytes).map(|_| bytes)
}

#[test]
fn a_download_resumes_from_where_each_cut_left_it() {
    let proxy = Proxy::start([Step::Cut(3), Step::Cut(0), Step::Cut(700_000)]);
    assert!(streamed(&proxy.client(), &ramp()).unwrap() == bytes_of(&ramp()));
    let requests = proxy.requests();
    assert_eq!(requests.len(), 4);
    assert!(requests[3].starts_with("POST /v1/tensors?offset=700003&etag="), "{}", requests[3]);
}

#[test]
fn an_unseeded_download_resumes_with_the_seed_that_the_server_drew() {
    for rng in [Rng::Torch, Rng::Portable] {
        let request = Request::new().rng(rng).tensor(Spec::randn("x", [100_000]));
        let mut download = Proxy::start([Step::Cut(5000)]).client().download(&request).unwrap();
        let mut bytes = Vec::new();
        download.read_to_end(&mut bytes).unwrap();
        assert!(bytes == bytes_of(&request.seed(download.seed().unwrap())));
    }
}

#[test]
fn json_text_resumes_too() {
    let text = r#"{"seed": null, "tensors": [{"name": "x", "op": "Rand", "shape": [9000]}]}"#;
    let proxy = Proxy::start([Step::Cut(5000)]);
    let tensors = proxy.client().fetch(&JsonRequest::new(text)).unwrap();
    assert_eq!(tensors.get("x").unwrap().len(), 9000);
    assert!(proxy.requests()[0].ends_with(text));
}

#[test]
fn progress_starts_the_count_of_retries_afresh() {
    let proxy = Proxy::start([Step::Cut(10), Step::Cut(10), Step::Cut(10)]);
    let client = Client::builder(&proxy.url).retries(1).build().unwrap();
    assert!(streamed(&client, &ramp()).unwrap() == bytes_of(&ramp()));
}

#[test]
fn a_stalled_body_resumes() {
    let proxy = Proxy::start([Step::Stall(1000)]);
    let client = Client::builder(&proxy.url).timeout(Duration::from_secs(5)).build().unwrap();
    assert!(streamed(&client, &ramp()).unwrap() == bytes_of(&ramp()));
    assert!(proxy.requests()[1].contains("offset=1000&"));
}

#[test]
fn a_server_that_never_answers_times_out_without_a_retry() {
    let proxy = Proxy::start([Step::Silence]);
    let client = Client::builder(&proxy.url).timeout(Duration::from_millis(200)).build().unwrap();
    let error = client.plan(&ramp()).unwrap_err();
    assert!(matches!(error, Error::TimedOut { .. }), "{error:?}");
}

#[test]
fn a_busy_server_or_a_dropped_connection_is_tried_again() {
    let proxy =
        Proxy::start([BUSY, Step::HangUp, Step::Cut(9), Step::Pass, BUSY, Step::Cut(9), BUSY]);
    let plan = proxy.client().plan(&ramp()).unwrap();
    assert_eq!(proxy.client().stream(&ramp(), io::sink()).unwrap(), plan.size);
    assert_eq!(proxy.requests().len(), 8);
}

#[test]
fn a_server_that_stays_busy_is_reported() {
    let proxy = Proxy::start([BUSY, BUSY, BUSY]);
    let error = Client::builder(&proxy.url).retries(2).build().unwrap().fetch(&ramp()).unwrap_err();
    let problem = error.problem().unwrap();
    assert_eq!((&problem.code, problem.retry_after), (&Some(Code::Busy), Some(Duration::ZERO)));
    assert_eq!(proxy.requests().len(), 3);
}

#[test]
fn a_file_is_never_a_mixture() {
    let other_file = Step::Answer(
        "200 OK",
        "content-type: application/octet-stream\r\netag: \"other\"\r\n",
        "bytes",
    );
    for second in [Step::Edit("200000", "200001"), other_file] {
        let error = Proxy::start([Step::Cut(100), second]).client().fetch(&ramp()).unwrap_err();
        assert!(matches!(error, Error::FileChanged), "{error:?}");
    }
}

#[test]
fn a_resume_from_the_wrong_place_is_refused() {
    let proxy = Proxy::start([Step::Cut(100), Step::Edit("offset=100", "offset=0")]);
    let error = proxy.client().fetch(&ramp()).unwrap_err();
    assert!(error.to_string().contains("ignored the offset"), "{error}");
}

#[test]
fn a_failed_save_leaves_the_folder_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.safetensors");
    fs::write(&path, "earlier").unwrap();
    let proxy = Proxy::start([Step::Cut(1000), Step::HangUp]);
    let client = Client::builder(&proxy.url).retries(1).build().unwrap();
    let error = client.save(&ramp(), &path).unwrap_err();
    assert!(matches!(error, Error::Transport { .. }), "{error:?}");
    assert_eq!(fs::read_to_string(&path).unwrap(), "earlier");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_reader_never_takes_a_short_body_for_the_end() {
    let proxy = Proxy::start([Step::Cut(1000)]);
    let client = Client::builder(&proxy.url).retries(0).build().unwrap();
    let error = client.download(&ramp()).unwrap().read_to_end(&mut Vec::new()).unwrap_err();
    assert!(matches!(error.downcast(), Ok(Error::Transport { .. })));
}
