"""`check --html`, read in a real browser."""

import json
import math

import pytest
import torch
from safetensors.torch import load_file, save_file

import tensorwell as tw
from tests.support.browser import chromium
from tests.support.command import tensorwell
from tests.support.hub import Hub, serving

NAMES = [
    "<img src=x onerror=alert(1)>",
    "</code></td><script>document.title='run'</script>",
    "\"'&amp; <!-- ]]> é",
]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, tmp_path):
    """Fails if the page asks for anything but itself, or if the browser complains of it."""
    address, seen = (tmp_path / "report.html").as_uri(), []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("request", lambda request: seen.append(request.url))
        page.on("console", lambda message: seen.append(message.text))

        def visit():
            page.goto(address)
            return page

        yield visit
    assert set(seen) == {address}


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def column(page, number):
    return page.locator(f"tbody td:nth-child({number})").all_inner_texts()


def test_names_stay_text(checked, opened, tmp_path):
    expected = {name: torch.ones(2) for name in NAMES}
    actual = {NAMES[0]: torch.zeros(2), NAMES[1]: torch.ones(2), "a\u202eb\x1b": torch.ones(2)}
    checked(actual, expected)
    port = (tmp_path / "actual").rename(tmp_path / "<b>port")
    tw.check(port, tmp_path / "expected", html=tmp_path / "report.html")
    page = opened()
    assert sorted(column(page, 1)) == sorted([*NAMES, r"a\u202eb\x1b"])
    assert page.locator("h1").inner_text().endswith(NAMES[2])
    assert page.locator("h2 code").inner_text() == NAMES[0]
    assert page.title() == "<b>port against expected"
    assert page.locator("img, script, b").count() == 0


def test_every_error_is_in_order_and_the_first_fault_is_drawn(checked, opened, tmp_path):
    expected = {f"h.{number}": noise(2, 48, 192) for number in (10, 2, 1, 0)}
    actual = {name: tensor.clone() for name, tensor in expected.items()}
    actual["h.1"] *= 1 + 2**-21
    actual["h.2"][1, 3, 100] += 4
    actual["h.2"][0, 0, 0] = math.nan
    actual["h.10"] *= 2
    checked(actual, expected, html=tmp_path / "report.html")
    page = opened()
    assert column(page, 1) == ["h.0", "h.1", "h.2", "h.10"]
    assert [*map(float, column(page, 2))] == pytest.approx([0, 2**-21, math.inf, 1], rel=0.01)
    assert page.locator("tr.differs code").all_inner_texts() == ["h.2", "h.10"]
    assert page.locator("rect title").all_text_contents() == [
        "rows 0 to 1, columns 0 to 1: inf",
        "rows 50 to 51, columns 100 to 101: 4",
    ]


def test_a_trace_gives_the_order_the_limits_and_a_pattern(opened, tmp_path):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = torch.nn.Sequential()
        for name in "zma":
            model.add_module(name, torch.nn.Linear(16, 16))
    tw.trace(model, noise(1, 8, 16), tmp_path / "trace")
    port = {name: load_file(tmp_path / "trace")[name][0].bfloat16() for name in "zma"}
    port["m"][5] += 1
    port["a"] *= 2
    save_file(port, tmp_path / "port")
    run = tensorwell(
        "check", "port", "--against", "trace", "--html", "report.html", "--json", cwd=tmp_path
    )
    patterns = [found["pattern"] for found in json.loads(run.stdout)["differences"]]
    assert (run.returncode, patterns) == (1, ["only row 5", "a constant factor of 2"])
    page = opened()
    assert column(page, 1) == ["z", "m", "a"]
    bars, limits = (page.locator(kind).all() for kind in (".bar", ".limit"))
    ends = [bar.bounding_box()["x"] + bar.bounding_box()["width"] for bar in bars]
    past = [end > limit.bounding_box()["x"] for end, limit in zip(ends, limits, strict=True)]
    assert past == [False, True, True]
    darkest = page.locator('rect[opacity="1.00"] title').all_text_contents()
    assert [title.partition(",")[0] for title in darkest] == ["row 5"] * 16


@pytest.mark.parametrize("tensor", [torch.tensor(1.0), torch.ones(0, 3), torch.ones(5000).bool()])
def test_any_shape_has_a_page(checked, tmp_path, tensor):
    report = checked(tensor * False, tensor, html=tmp_path / "report.html")
    assert (
        report.ok == ("<svg" not in (tmp_path / "report.html").read_text()) == (0 in tensor.shape)
    )


def test_the_page_holds_no_secret_of_a_url(checked, local, tmp_path):
    checked(torch.ones(2), torch.ones(2))
    with serving(Hub(tmp_path)) as hub:
        url = f"{hub.url}{hub.resolve}/actual?token=hunter2"
        assert tw.check(url, tw.Request({"x": tw.ones(2)}), html=tmp_path / "p", using=local).ok
    text = (tmp_path / "p").read_text()
    assert "actual against a request" in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("output", "status", "message"),
    [
        ("actual", 1, "did not write this page"),
        ("link.html", 1, "did not write this page"),
        ("edited.html", 1, "or it was edited"),
        ("model.safetensors", 2, "promises safetensors"),
        ("spec.json", 2, "promises JSON"),
        ("s3://bucket/report.html", 2, "cannot write to s3://"),
        ("absent/report.html", 1, "No such folder"),
        (".", 1, "names a folder"),
    ],
)
def test_the_page_replaces_only_an_earlier_one(checked, tmp_path, output, status, message):
    for factor in 1, 2:
        checked(torch.ones(2) * factor, torch.ones(2), html=tmp_path / "edited.html")
    text = (tmp_path / "edited.html").read_text()
    assert "1 tensor differs" in text
    (tmp_path / "edited.html").write_text(text + "a note")
    (tmp_path / "link.html").symlink_to("expected")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run = tensorwell("check", "actual", "--against", "expected", "--html", output, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (status, "")
    assert message in run.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
