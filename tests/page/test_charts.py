"""The preview's numbers are torch's, and its charts have the shape of the values."""

import ml_dtypes
import numpy as np
import pytest
import torch
from playwright.sync_api import expect

import tensorwell as tw
from tests.support.browser import enter, press
from tests.support.files import one

NARROW = [d for d in tw.DType if d.kind == "float" and d.byte_length <= 2 and not d.is_packed]
DECODED = """async ([name, bits]) => {
  const { decode } = await import("./static/decode.js");
  const dtype = await (await fetch(`v1/dtypes/${name}`)).json();
  const patterns = (bits === 8 ? Uint8Array : Uint16Array).from({ length: 2 ** bits }, (_, k) => k);
  const { reals } = decode(patterns.buffer, dtype);
  return Array.from(reals, (value) => (Object.is(value, -0) ? "-0" : String(value))).join();
}"""
PIXELS = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return [canvas.height, data.filter((_, k) => k % 4 === 0).join()];
}"""


def test_every_pattern_of_every_narrow_float_is_decoded_as_torch_decodes_it(page):
    for dtype in NARROW:
        bits = 8 * dtype.byte_length
        patterns = torch.arange(2**bits).to(torch.uint8 if bits == 8 else torch.int16)
        wanted = patterns.view(getattr(torch, dtype)).double().tolist()
        found = map(float, page.evaluate(DECODED, [dtype.value, bits]).split(","))
        assert [*map(repr, found)] == [*map(repr, wanted)], dtype
    enter(page, one("bytes", shape=[2], dtype="float8_e4m3fn", data="//4="))
    expect(page.locator("#first-values")).to_have_text("NaN, -448")


def test_every_packed_byte_is_decoded_as_ml_dtypes_decodes_its_halves(page):
    # torch cannot convert this dtype.
    halves = np.array([[byte % 16, byte // 16] for byte in range(256)], np.uint8).ravel()
    wanted = halves.view(ml_dtypes.float4_e2m1fn).astype(float).tolist()
    found = map(float, page.evaluate(DECODED, ["float4_e2m1fn_x2", 8]).split(","))
    assert [*map(repr, found)] == [*map(repr, wanted)]


def heights(page, request):
    enter(page, {"seed": 1, **request})
    bars = page.locator(".histogram rect")
    return np.array(bars.evaluate_all("bars => bars.map(bar => +bar.getAttribute('height'))"))


def test_normal_values_on_a_grid_make_a_bell_with_no_notches(page):
    normal = {"name": "x", "op": "randn", "shape": [2**18]}
    rule = {"scale": 0.13, "zero_point": 3}
    narrow = {**normal, "dtype": "float8_e4m3fn"}
    widened = {"name": "y", "op": "copy", "of": "x", "dtype": "float32"}
    for specs in [
        [{**normal, "dtype": "qint8", "quantization": rule}],
        [narrow],
        [{**normal, "dtype": "float8_e5m2"}],
        [{**normal, "dtype": "bfloat16", "mean": 40}],
        [{**narrow, "hidden": True}, widened],
    ]:
        bars = heights(page, {"rng": "portable", "tensors": specs})
        top = bars.argmax()
        # Each side rises to the top, but for the noise of a sample.
        for side in (bars[: top + 1], bars[top:][::-1]):
            assert (np.maximum.accumulate(side) - side).max() < 0.03, specs
        assert len(bars) > 20
        assert max(bars[0], bars[-1]) < 0.01


def test_evenly_spaced_values_make_a_flat_histogram(page):
    for request in [
        one("arange", end=101),
        one("arange", end=10**7),
        one("arange", end=200, step=3),
        one("arange", start=2**62, end=2**62 + 100),
        one("linspace", start=0, end=1, steps=50),
    ]:
        bars = heights(page, request)
        assert len(bars) > 20
        assert bars.min() > 0.99, request


def test_a_true_gap_stays_in_the_histogram(page):
    bars = heights(page, one("values", values=[*range(20), *range(80, 100)]))
    assert not bars[11:37].any()


def bright(page, request):
    """Which cells of the heat map have the colour of the greatest value."""
    enter(page, request)
    rows, reds = page.locator("#sample canvas").evaluate(PIXELS)
    return torch.tensor([int(red) == 255 for red in reds.split(",")]).reshape(rows, -1)


@pytest.mark.parametrize(
    ("shape", "diagonal", "caption"),
    [
        ([16, 4096], 2000, "all 16 \u00d7 4,096, reduced to 16 \u00d7 128"),
        ([4096, 4096], 0, "64 rows spread over 4,096"),
        ([64, 1024, 1024], 0, "256 rows spread over the first 1,024 of 65,536"),
        ([128, 32, 32], 0, "the first 128 of 4,096 rows"),
        ([4, 2**20], 2**19, "16 evenly spaced stretches of each of 4 rows"),
    ],
)
def test_a_large_mask_shows_its_shape_and_says_which_part(page, shape, diagonal, caption):
    shown = bright(page, one("tril", shape=shape, diagonal=diagonal, dtype="bool"))
    mask = torch.ones(shape[-2:], dtype=torch.uint8).tril(diagonal)
    mask = mask.repeat(4, 1) if shape[-1] == 32 else mask
    reduced = torch.nn.functional.interpolate(mask[None, None], shown.shape)[0, 0].bool()
    assert (shown != reduced).float().mean() < 0.02
    expect(page.locator("#sample")).to_contain_text(f"Heat map of {caption}")


def test_a_thin_diagonal_is_not_lost_in_a_reduced_heat_map(page):
    shown = bright(page, one("eye", n=512, diagonal=1))
    assert shown.diagonal().all()
    assert not shown.tril(-1).any()
    assert not shown.triu(2).any()


def test_a_sample_does_not_speak_for_the_whole_tensor(page):
    enter(page, one("zeros", shape=[2**20]))
    expect(page.locator("#sample")).to_contain_text("an evenly spread 262,144 of 1,048,576")
    expect(page.locator("#sample")).to_contain_text("Every value in the sample is 0.")


def test_a_part_is_previewed_by_its_own_spec_when_another_has_the_same_name(page):
    whole = {"name": "x", "op": "ones", "shape": [3]}
    enter(page, {"tensors": [whole, {**whole, "shape": [4], "split": {"sections": 2}}]})
    press(page, "x.1")
    expect(page.locator("#diagram")).to_contain_text("x [4] is cut along dimension 0 into 2 parts")
