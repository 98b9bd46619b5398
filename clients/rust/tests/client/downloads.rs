//! Plans, sinks and refusals, against the real server.

use std::fs;
use std::io::Read;
use std::time::Duration;

use tensorwell::{
    Client, Code, DType, Device, Error, JsonRequest, Request, Spec, SplitArg, Tensors,
};

use crate::server::{bytes_of, client, ramp, url};

#[test]
fn a_plan_describes_the_file_that_its_request_gives() {
    let request = Request::new().tensor(Spec::rand("z", [3]).dtype(DType::Complex128));
    let plan = client().plan(&request).unwrap();
    let download = client().download(&plan.request).unwrap();
    assert_eq!((download.size(), download.etag()), (plan.size, &*plan.etag));
    let z = &plan.tensors[0];
    assert_eq!((z.dtype(), &z.shape[..], z.length), (Some(DType::Complex128), &[3][..], 48));
    assert_eq!(z.offset + z.length, plan.size);
}

#[test]
fn info_lists_the_cpu_whatever_the_timeout() {
    for timeout in [None, Some(Duration::MAX)] {
        let info = Client::builder(url()).timeout(timeout).build().unwrap().info().unwrap();
        assert!(info.devices.contains(&"cpu".to_owned()));
    }
}

#[test]
fn a_saved_file_reads_back_and_progress_climbs_to_its_size() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.safetensors");
    let mut reports = Vec::new();
    let download = client().download(&ramp()).unwrap();
    let size = download.on_progress(|at| reports.push((at.done, at.total))).save(&path).unwrap();
    assert_eq!(size, fs::metadata(&path).unwrap().len());
    assert!(reports.len() > 1 && reports.is_sorted_by(|a, b| a.0 < b.0));
    assert_eq!(reports.last(), Some(&(size, size)));
    let values: Vec<i64> = Tensors::read(&path).unwrap().get("x").unwrap().to_vec().unwrap();
    assert!(values.into_iter().eq(0..200_000));
}

#[cfg(unix)]
#[test]
fn saving_over_a_link_keeps_the_link_and_the_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let (link, target) = (folder.path().join("link"), folder.path().join("target"));
    fs::write(&target, "earlier").unwrap();
    fs::set_permissions(&target, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    client().save(&ramp(), &link).unwrap();
    assert!(link.is_symlink() && fs::read(&target).unwrap() == bytes_of(&ramp()));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_path_that_cannot_be_written_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for wanted in [folder.path().join("missing/x"), folder.path().to_owned()] {
        let error = client().save(&ramp(), &wanted).unwrap_err();
        assert!(matches!(&error, Error::File { path, .. } if *path == wanted), "{error:?}");
    }
}

#[test]
fn a_partly_read_download_is_not_saved_as_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut download = client().download(&ramp()).unwrap();
    download.read_exact(&mut [0; 8]).unwrap();
    assert!(matches!(download.save(folder.path().join("x")), Err(Error::InvalidArgument(_))));
}

#[test]
fn a_full_sink_is_the_sinks_error() {
    assert!(matches!(client().stream(&ramp(), &mut [0; 10][..]), Err(Error::Sink(_))));
}

#[test]
fn fetch_stops_at_its_cap() {
    let size = client().plan(&ramp()).unwrap().size;
    let fetch = |cap| Client::builder(url()).max_bytes(cap).build().unwrap().fetch(&ramp());
    assert_eq!(fetch(size).unwrap().len(), 1);
    assert!(matches!(fetch(size - 1), Err(Error::TooLarge { size: said, .. }) if said == size));
}

#[test]
fn a_refusal_has_the_servers_code_and_pointer() {
    let request = ramp().tensor(Spec::full("y", [1], -1).dtype(DType::UInt8));
    let error = client().fetch(&request).unwrap_err();
    let problem = error.problem().unwrap();
    assert_eq!((problem.status, &problem.code), (422, &Some(Code::InvalidRequest)));
    assert_eq!(problem.errors[0].pointer, "/tensors/1/fill_value");
    assert!(problem.request_id.is_some());
}

#[test]
fn each_kind_of_refusal_has_its_code() {
    let code = |error: Error| error.problem().unwrap_or_else(|| panic!("{error}")).code.clone();
    let no_parts = Request::new().tensor(Spec::ones("x", [2]).split(SplitArg::Size(0), 0));
    for (request, expected) in [
        (no_parts, Code::InvalidRequest),
        (Request::new(), Code::InvalidRequest),
        (ramp().device(Device::Cuda(99)), Code::DeviceUnavailable),
        (Request::new().tensor(Spec::ones("x", [1 << 50])), Code::TooLarge),
        (ramp().metadata("long", "x".repeat(17 << 20)), Code::TooLarge),
    ] {
        assert_eq!(code(client().fetch(&request).unwrap_err()), Some(expected));
    }
    assert_eq!(code(client().plan(&JsonRequest::new("{")).unwrap_err()), Some(Code::MalformedJson));
}

#[test]
fn a_spec_file_gives_the_same_bytes_as_typed_specs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("spec.json");
    fs::write(&path, r#"{"tensors": [{"name": "x", "op": "arange", "end": 200000}]}"#).unwrap();
    assert!(bytes_of(&JsonRequest::read(path).unwrap()) == bytes_of(&ramp()));
}

#[test]
fn threads_share_one_client() {
    let client = &client();
    std::thread::scope(|scope| {
        for number in 0..4_i64 {
            scope.spawn(move || {
                let tensors = client.fetch(&Request::new().tensor(Spec::full("x", [], number)));
                assert_eq!(tensors.unwrap().get("x").unwrap().to_scalar::<i64>().unwrap(), number);
            });
        }
    });
}
