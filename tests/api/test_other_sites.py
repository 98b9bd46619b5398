"""A server with no keys, and the headers that a browser sends for other sites' pages."""

import pytest

from tests.support.files import one
from tests.support.server import running

SMALL = one("ones", shape=[2])


@pytest.fixture(scope="module")
def named():
    hosts = "Tensors.Example, *.lab.example,my_service"
    with running(allowed_hosts=hosts, cors_origins="https://app.example") as started:
        yield started.http


def post(http, **headers):
    return http.post("/v1/tensors", json=SMALL, headers=headers)


def assert_forbidden(response, setting):
    assert (response.status_code, response.json()["code"]) == (403, "forbidden")
    assert setting in response.json()["detail"]


@pytest.mark.parametrize("path", ["/", "/docs", "/v1/info", "/metrics", "/hub/api/models/a/b"])
def test_an_unknown_name_reads_nothing(http, path):
    assert_forbidden(http.get(path, headers={"Host": "other.example"}), "TENSORWELL_ALLOWED_HOSTS")


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probes_answer_to_any_name(http, path):
    assert http.get(path, headers={"Host": "other.example", "Origin": "null"}).status_code == 200


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST.:80", "192.0.2.7", "192.0.2.7:1", "[::1]", "[::1]:8000"]
)
def test_addresses_and_localhost_need_no_setting(http, host):
    assert post(http, Host=host).status_code == 200


@pytest.mark.parametrize("host", ["tensors.example:8000", "a.b.lab.example", "my_service"])
def test_an_allowed_name_is_served(named, host):
    assert post(named, Host=host).status_code == 200


@pytest.mark.parametrize(
    "host",
    [
        "localhost.other.example",
        "127.0.0.1.other.example",
        "tensors.example.other.example",
        "mytensors.example",
        "otherlab.example",
        "localhost:80@other.example",
        b"caf\xe9.example",
        pytest.param("x" * 10_000, id="long"),
    ],
)
def test_a_name_that_only_resembles_an_allowed_one_is_refused(named, host):
    response = post(named, Host=host)
    assert_forbidden(response, "TENSORWELL_ALLOWED_HOSTS")
    assert len(response.content) < 500


def test_a_caller_that_sends_no_host_is_served(server):
    with server.connect() as connection:
        connection.sendall(b"GET /v1/info HTTP/1.0\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize(
    "origin", ["https://other.example", "null", "http://localhost:3000", "http://localhost", ""]
)
def test_a_page_from_another_origin_cannot_post(http, named, origin):
    for server in (http, named):
        response = post(server, Host="localhost:8000", Origin=origin)
        assert_forbidden(response, "TENSORWELL_CORS_ORIGINS")


@pytest.mark.parametrize(
    ("host", "origin"),
    [
        ("localhost:8000", "http://localhost:8000"),
        ("[::1]:8000", "http://[::1]:8000"),
        ("tensors.example", "https://tensors.example"),
        ("tensors.example:443", "https://tensors.example"),
        ("localhost:8000", "https://app.example"),
    ],
)
def test_the_servers_own_page_and_a_listed_origin_can_post(named, host, origin):
    assert post(named, Host=host, Origin=origin).status_code == 200


def test_a_page_whose_name_points_at_the_server_is_refused_though_it_is_its_own_origin(http):
    response = post(http, Host="other.example:8000", Origin="http://other.example:8000")
    assert_forbidden(response, "TENSORWELL_ALLOWED_HOSTS")


def test_another_site_may_link_to_a_file_but_not_load_it_as_an_image(http):
    url = http.post("/v1/plan", json=SMALL).json()["url"]

    def get(site, mode):
        return http.get(url, headers={"Sec-Fetch-Site": site, "Sec-Fetch-Mode": mode})

    assert_forbidden(get("cross-site", "no-cors"), "TENSORWELL_CORS_ORIGINS")
    assert_forbidden(get("same-site", "no-cors"), "TENSORWELL_CORS_ORIGINS")
    assert get("cross-site", "navigate").is_success
    assert get("same-origin", "no-cors").is_success


def test_a_star_allows_every_name_and_origin():
    with running(allowed_hosts="*", cors_origins="*") as server:
        assert post(server.http, Host="a.example", Origin="https://b.example").status_code == 200


def test_openapi_declares_the_refusal_everywhere_but_on_the_probes(http):
    paths = http.get("/openapi.json").json()["paths"]
    exempt = {
        path
        for path, operations in paths.items()
        if any("403" not in operation["responses"] for operation in operations.values())
    }
    assert exempt == {"/healthz", "/readyz"}
