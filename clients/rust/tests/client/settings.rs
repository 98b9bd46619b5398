//! URLs, keys, TLS, and answers that this server version would not give.

use std::time::Duration;

use tensorwell::{Client, Code, Error};

use crate::proxy::{Proxy, Step};
use crate::server::ramp;

#[test]
fn a_bad_setting_is_refused_with_its_cause() {
    let good = || Client::builder("http://127.0.0.1");
    for (builder, cause) in [
        (Client::builder("127.0.0.1:8000"), "must start with http://"),
        (Client::builder("http://"), "name a host"),
        (Client::builder("http://a b"), "is not valid"),
        (Client::builder("http://127.0.0.1:99999"), "port"),
        (Client::builder("http://127.0.0.1/?a=1"), "query"),
        (good().api_key("two\nlines"), "printable ASCII"),
        (good().api_key("clé"), "printable ASCII"),
        (good().timeout(Duration::ZERO), "above zero"),
        #[cfg(feature = "tls")]
        (good().root_certificates("not PEM"), "no PEM certificate"),
    ] {
        let error = builder.build().unwrap_err();
        assert!(matches!(&error, Error::InvalidArgument(text) if text.contains(cause)), "{error}");
    }
}

#[test]
fn the_key_goes_with_every_request_and_stays_out_of_debug_output() {
    let proxy = Proxy::start([Step::Cut(10)]);
    let builder = Client::builder(&proxy.url).api_key(" sesame\n");
    let client = builder.clone().build().unwrap();
    client.fetch(&ramp()).unwrap();
    client.info().unwrap();
    let requests = proxy.requests();
    assert_eq!(requests.len(), 3);
    assert!(requests.iter().all(|text| text.contains("\r\nauthorization: Bearer sesame\r\n")));
    assert!(!format!("{builder:?} {client:?}").contains("sesame"));
}

#[test]
fn a_path_in_the_url_is_kept() {
    let proxy = Proxy::start([Step::Edit("/under/here", "")]);
    let client = Client::new(format!("{}/under/here/", proxy.url)).unwrap();
    assert_eq!(client.fetch(&ramp()).unwrap().len(), 1);
    assert!(proxy.requests()[0].starts_with("POST /under/here/v1/tensors HTTP"));
}

#[cfg(feature = "tls")]
#[test]
fn tls_works_with_a_trusted_certificate_and_resumes() {
    let (proxy, certificate) = Proxy::with_tls();
    let client = Client::builder(&proxy.url).root_certificates(certificate).build().unwrap();
    let values: Vec<i64> = client.fetch(&ramp()).unwrap().get("x").unwrap().to_vec().unwrap();
    assert!(values.into_iter().eq(0..200_000));
    assert_eq!(proxy.requests().len(), 2);
}

#[cfg(feature = "tls")]
#[test]
fn an_untrusted_certificate_is_refused() {
    let (proxy, _) = Proxy::with_tls();
    let error = proxy.client().fetch(&ramp()).unwrap_err();
    assert!(error.to_string().contains("certificate"), "{error}");
    assert!(proxy.requests().is_empty());
}

#[test]
fn an_unknown_code_is_kept() {
    let body = r#"{"code": "quota", "detail": "used up", "errors": null, "new": 1}"#;
    let proxy = Proxy::start([Step::Answer("429 Too Many Requests", "", body)]);
    let error = Client::builder(&proxy.url).retries(0).build().unwrap().plan(&ramp()).unwrap_err();
    assert_eq!(error.problem().unwrap().code, Some(Code::Other("quota".into())));
    assert_eq!(error.to_string(), "used up (429 quota)");
}

#[test]
fn a_plan_may_have_unknown_fields_and_dtypes() {
    let body = r#"{"request": {}, "size": 9, "etag": "e", "new": 1, "tensors":
        [{"name": "x", "dtype": "float4", "shape": [2], "offset": 8, "length": 1, "new": 1}]}"#;
    let plan = Proxy::start([Step::Answer("200 OK", "", body)]).client().plan(&ramp()).unwrap();
    assert_eq!((plan.tensors[0].dtype(), &*plan.tensors[0].dtype_name), (None, "float4"));
}

#[test]
fn a_gateways_refusal_has_a_status_and_no_code() {
    let moved = Step::Answer("301 Moved Permanently", "location: /new\r\n", "<html>");
    let error = Proxy::start([moved]).client().fetch(&ramp()).unwrap_err();
    let problem = error.problem().unwrap();
    assert_eq!((problem.status, &problem.code), (301, &None));
    assert!(problem.detail.contains("redirects to /new"), "{error}");
}

#[test]
fn a_plan_and_info_follow_five_redirects_and_no_more() {
    let moved = |count, header| (0..count).map(move |_| Step::Answer("307 Moved", header, ""));
    let client = Proxy::start(Vec::from_iter(moved(5, "location: info\r\n"))).client();
    assert!(client.info().unwrap().devices.contains(&"cpu".to_owned()));
    let client = Proxy::start(Vec::from_iter(moved(7, "location: plan\r\n"))).client();
    let error = client.plan(&ramp()).unwrap_err();
    assert!(error.to_string().contains("redirects more than 5 times"), "{error}");
    assert_eq!(client.plan(&ramp()).unwrap().tensors.len(), 1);
}

#[test]
fn retry_after_may_be_a_date() {
    let busy = Step::Answer("429 Busy", "retry-after: Sun, 06 Nov 1994 08:49:37 GMT\r\n", "");
    let client = Client::builder(Proxy::start([busy]).url).retries(0).build().unwrap();
    assert_eq!(client.info().unwrap_err().problem().unwrap().retry_after, Some(Duration::ZERO));
}

#[test]
fn a_cut_file_is_refused_even_with_a_content_length_that_fits_it() {
    let headers = "content-type: application/octet-stream\r\netag: \"e\"\r\n";
    let file = "\x1c\0\0\0\0\0\0\0{\"x\":{\"data_offsets\":[0,4]}}abcd";
    let download =
        |body| Proxy::start([Step::Answer("200 OK", headers, body)]).client().download(&ramp());
    assert_eq!(download(file).unwrap().size(), 40);
    for length in [0, 5, 20, 39] {
        let error = download(&file[..length]).unwrap_err();
        assert!(matches!(error, Error::UnexpectedAnswer { .. }), "{error:?}");
    }
}

#[test]
fn a_web_page_is_neither_a_file_nor_a_plan() {
    const PAGE: Step = Step::Answer("200 OK", "", "<html>");
    let client = Proxy::start([PAGE, PAGE]).client();
    assert!(matches!(client.download(&ramp()), Err(Error::UnexpectedAnswer { .. })));
    assert!(matches!(client.plan(&ramp()), Err(Error::UnexpectedAnswer { .. })));
}
