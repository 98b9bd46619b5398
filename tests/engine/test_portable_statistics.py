"""Seeded, so each p-value is a fixed number. Chance fails the threshold once in 1,000."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from tests.support.files import data_of, one

ALPHA = 0.001


def drawn(op, dtype, **fields):
    return np.frombuffer(
        data_of({"rng": "portable", "seed": 0, **one(op, dtype=dtype, **fields)}), dtype
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rand_and_randn_pass_kolmogorov_smirnov(dtype):
    uniform = drawn("rand", dtype, shape=[2_000_000], low=-2, high=3)
    normal = drawn("randn", dtype, shape=[2_000_000], mean=1, std=2)
    assert stats.kstest(uniform, stats.uniform(-2, 5).cdf).pvalue > ALPHA
    assert stats.kstest(normal, stats.norm(1, 2).cdf).pvalue > ALPHA
    assert stats.pearsonr(normal[1:], normal[:-1]).pvalue > ALPHA


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_both_tails_pass_five_sigma_as_often_as_they_should(dtype):
    values = drawn("randn", dtype, shape=[2**25])
    for tail in (values > 5, values < -5):
        assert tail.any()
        assert stats.binomtest(int(tail.sum()), len(values), stats.norm.sf(5)).pvalue > ALPHA


def test_randn_is_within_1e_minus_5_of_the_exact_quantile():
    # The top word of a 64-bit randint is the word that randn's even elements use.
    words = drawn("randint", "uint32", shape=[500_000], high=2**32)
    exact = -stats.norm.ppf((words & 2**31 - 1 | 1) / 2**32)
    assert np.abs(np.abs(drawn("randn", "float32", shape=[1_000_000])[::2]) - exact).max() < 1e-5


@pytest.mark.parametrize(("high", "bins"), [(2, 2), (1000, 1000), (3 * 2**30, 96), (3 * 2**61, 96)])
def test_randint_passes_chi_squared_in_its_high_and_low_digits(high, bins):
    values = drawn("randint", "int64", shape=[1_000_000], high=high)
    for digits in (values // (high // bins), values % bins):
        assert stats.chisquare(np.bincount(digits, minlength=bins)).pvalue > ALPHA


@pytest.mark.parametrize(("n", "orders"), [(2, 2), (3, 6), (4, 24), (5, 120)])
def test_all_orders_of_a_small_randperm_are_equally_likely(n, orders):
    specs = [
        {"name": "p" + str(k), "op": "randperm", "n": n, "dtype": "uint8"} for k in range(12_000)
    ]
    data = data_of({"rng": "portable", "seed": 0, "tensors": specs})
    seen = Counter(data[at : at + n] for at in range(0, len(data), n))
    assert len(seen) == orders
    assert stats.chisquare(list(seen.values())).pvalue > ALPHA


@pytest.mark.parametrize("n", [1, 64, 65, 1_000_003])
def test_randperm_is_a_permutation(n):
    assert np.array_equal(np.sort(drawn("randperm", "int64", n=n)), np.arange(n))
