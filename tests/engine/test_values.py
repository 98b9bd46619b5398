"""Edges of the dtypes, with bytes worked out by hand."""

import struct
from decimal import Decimal

import pytest
import torch

from tests.support.files import data_of, one

FLOAT32_MAX = 3.4028234663852886e38


@pytest.mark.parametrize(
    ("dtype", "stored"),
    [
        ("float16", "007e"), ("bfloat16", "c07f"), ("float32", "0000c07f"),
        ("float64", "000000000000f87f"), ("float8_e4m3fn", "7f"), ("float8_e4m3fnuz", "80"),
        ("float8_e5m2", "7f"), ("float8_e5m2fnuz", "80"), ("float8_e8m0fnu", "ff"),
        ("complex32", "007e0000"),
    ],
)  # fmt: skip
def test_nan_has_one_bit_pattern(dtype, stored):
    assert data_of(one("values", values=["nan", "-NaN"] * 20, dtype=dtype)).hex() == stored * 40


@pytest.mark.parametrize(
    ("value", "dtype", "stored"),
    [
        (65519, "float16", "ff7b"),
        (464, "float8_e4m3fn", "7e"),
        (-247.9, "float8_e4m3fnuz", "ff"),
        ("-0.0", "float8_e5m2fnuz", "00"),
        ("inf", "float8_e5m2", "7c"),
        (3, "float8_e8m0fnu", "81"),
        (2049, "float16", "0068"),  # A tie goes to the even neighbour, 2048.
        (2049.00001, "float16", "0168"),  # Through float32 it would be that tie.
        (464.00001, "float8_e4m3fn", "7e"),
        (2**60 + 2**36 + 1, "float32", "0100805d"),  # Through a double it would round down.
        (-(2**63), "int64", "0000000000000080"),
        ("1e18", "int64", "000064a7b3b6e00d"),
        (2**32 - 1, "uint32", "ffffffff"),
        ({"re": 3, "im": 0}, "int8", "03"),
        ({"re": "-0.0", "im": "inf"}, "complex64", "000000800000807f"),
    ],
)
def test_a_value_is_stored_as(value, dtype, stored):
    assert data_of(one("full", shape=[3], fill_value=value, dtype=dtype)).hex() == stored * 3


def test_arange_counts_exactly_past_int64():
    data = data_of(one("arange", start=2**64 - 3, end=2**64, dtype="uint64"))
    assert struct.unpack("<3Q", data) == (2**64 - 3, 2**64 - 2, 2**64 - 1)
    data = data_of(one("arange", end=2**64, step=2**63, dtype="float64"))
    assert struct.unpack("<2d", data) == (0, 2.0**63)


def test_linspace_ends_exactly_and_one_step_gives_start():
    assert data_of(one("linspace", start=0, end=1, steps=50, dtype="F64"))[-8:] == struct.pack(
        "d", 1
    )
    assert data_of(one("linspace", start=7, end=9, steps=1, dtype="int8")) == b"\x07"


def test_quantising_rounds_ties_to_even_and_saturates():
    request = one(
        "values", values=[0.5, 1.5, 2.5, "inf", -999], dtype="qint8", quantization={"scale": 1}
    )
    assert struct.unpack("5b", data_of(request)) == (0, 2, 2, 127, -128)


def test_quantised_zeros_are_the_zero_point():
    rule = {"scale": 0.1, "zero_point": 7}
    assert data_of(one("eye", n=2, dtype="quint8", quantization=rule)) == bytes([17, 7, 7, 17])


def test_a_diagonal_far_outside_the_matrix_fills_all_or_nothing():
    assert data_of(one("tril", shape=[2, 2], diagonal=10**30, dtype="int8")) == b"\1" * 4
    assert data_of(one("triu", shape=[2, 2], diagonal=10**30, dtype="int8")) == b"\0" * 4
    assert data_of(one("tril", shape=[2, 2], diagonal=-(10**30), dtype="int8")) == b"\0" * 4


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2fnuz"])
def test_rand_never_gives_high(dtype, request):
    if torch.__version__ < "2.12" and dtype.endswith("16"):
        request.applymarker(pytest.mark.xfail(reason="torch 2.11 does, and we give its bytes"))
    data = data_of(one("rand", shape=[100_000], low=1, high=2, dtype=dtype, seed=0))
    values = torch.frombuffer(bytearray(data), dtype=getattr(torch, dtype)).float()
    assert (values.min().item(), values.max().item() < 2) == (1, True)


def test_rand_takes_a_bound_that_only_rounds_to_the_largest_float():
    data = data_of(one("rand", shape=[64], low=-3.4028235e38, high=0, seed=0))
    assert all(-FLOAT32_MAX <= value < 0 for value in struct.unpack("64f", data))


@pytest.mark.parametrize(
    ("start", "end", "base"),
    [
        (-307, 308, 10),
        (-1022, 1023, 2),
        (-5.5, 7.25, 0.3),
        (-1e17, 1e17, 1 + 2**-52),
        (0, 1e308, 0.5),
    ],
)
def test_logspace_is_the_nearest_double_to_the_exact_power(start, end, base):
    line = {"start": start, "end": end, "steps": 616, "dtype": "float64"}
    exponents = [*(start + k * ((end - start) / 615) for k in range(615)), end]
    exact = [float(Decimal(base) ** Decimal(min(x, 1e18))) for x in exponents]
    assert list(struct.unpack("<616d", data_of(one("logspace", base=base, **line)))) == exact
