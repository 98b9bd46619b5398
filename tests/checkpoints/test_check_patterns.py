"""A difference's relative error, and the pattern that it plainly has."""

import math

import pytest
import torch

from tensorwell._check import blocks


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def spoilt(tensor, index, value=None):
    result = tensor.clone()
    result[index] = noise(*tensor.shape, seed=1)[index] if value is None else value
    return result


SQUARE, WIDE, BATCH = noise(24, 24), noise(12, 40), noise(3, 10, 10)
OUTLIER = spoilt(WIDE, (0, 0), 1e4)
CASES = [
    (WIDE * 0.125, WIDE, "a constant factor of 0.125"),
    (-WIDE, WIDE, "a constant factor of -1"),
    (WIDE * 1.001, WIDE, "a constant factor of 1.001"),
    (WIDE * 1j, WIDE + 0j, "a constant factor of"),
    (WIDE.double() * 2e300, WIDE.double() * 1e300, "a constant factor of 2"),
    (WIDE + 0.5, WIDE, "a constant offset of 0.5"),
    (torch.arange(1, 9), torch.arange(8), "a constant offset of 1"),
    (WIDE * 0, WIDE, "all zeros"),
    (SQUARE.T, SQUARE, "transposed"),
    (BATCH.mT, BATCH, "transposed in the last two dimensions"),
    (WIDE.T.reshape(12, 40), WIDE, "stored column by column"),
    (spoilt(WIDE, slice(4, 8)), WIDE, "only rows 4 to 7"),
    (spoilt(WIDE, 11, math.nan), WIDE, "only row 11"),
    (spoilt(WIDE, (..., slice(1, None, 2))), WIDE, "only columns 1, 3, 5, 7 and 16 more"),
    (spoilt(WIDE, (slice(6, None), slice(20))), WIDE, "only rows 6 to 11, in columns 0 to 19"),
    (spoilt(BATCH, 2), BATCH, "only index 2 of dimension 0"),
    (spoilt(noise(100), slice(96, None)), noise(100), "only elements 96 to 99"),
    (spoilt(WIDE, (3, 4)), WIDE, None),
    (spoilt(WIDE, ([1, 5, 9], [30, 2, 17])), WIDE, None),
    (noise(24, 24, seed=1), SQUARE, None),
    (noise(24, 24, seed=1) * 1e-4, SQUARE, None),
    (torch.ones(12, 40), WIDE * 0.02, None),
    (spoilt(noise(12, 40, seed=1), (0, 0), 2e4), OUTLIER, None),
    (torch.tensor(2.0), torch.tensor(1.0), None),
]


@pytest.mark.parametrize("elements", [25, 2**18])
@pytest.mark.parametrize(("actual", "expected", "pattern"), CASES)
def test_a_plain_pattern_is_named_and_no_other(
    checked, monkeypatch, elements, actual, expected, pattern
):
    monkeypatch.setattr(blocks, "_ELEMENTS", elements)
    [found] = checked(actual.contiguous(), expected, values=True).differences
    assert found.pattern.startswith(pattern) if actual.is_complex() else found.pattern == pattern


@pytest.mark.parametrize(
    ("actual", "expected", "start"),
    [
        (WIDE * 8, WIDE, "a constant factor of 8"),
        (WIDE * 0.02 + 1, WIDE * 0.02, "a constant offset of"),
        (SQUARE.T, SQUARE, "transposed"),
        (spoilt(WIDE, 3), WIDE, "only row 3"),
    ],
)
def test_rounding_to_bfloat16_does_not_hide_a_pattern(checked, actual, expected, start):
    [found] = checked(actual.bfloat16().contiguous(), expected, any_dtype=True).differences
    assert found.pattern.startswith(start)


@pytest.mark.parametrize("size", [1, 1e-300, 1e300])
def test_the_relative_error_is_the_ratio_of_norms(checked, monkeypatch, size):
    monkeypatch.setattr(blocks, "_ELEMENTS", 64)
    expected = WIDE.double() * 2.0 ** torch.arange(12)[:, None]
    actual = spoilt(expected, slice(3, 6))
    [found] = checked(actual * size, expected * size, exact=True).differences
    assert found.relative_error == pytest.approx((actual - expected).norm() / expected.norm())


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([math.nan, 1], [1.0, 1], math.inf),
        ([math.nan, -math.inf, 3], [math.nan, -math.inf, 2], 0.5),
        ([1.0, 0], [0.0, 0], math.inf),
        ([2**62 + 1], [2**62], 2.0**-62),
    ],
)
def test_the_edges_of_the_relative_error(checked, actual, expected, error):
    [found] = checked(torch.tensor(actual), torch.tensor(expected), values=True).differences
    assert found.relative_error == error
