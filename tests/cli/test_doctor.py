import json

import pytest
import torch

from tensorwell_app.engine import diagnosis
from tensorwell_app.engine.generators.cuda import kernels
from tests.support.command import tensorwell
from tests.support.pretend_card import OLD_DRIVER


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_generator_agrees_with_its_reference(device):
    run = tensorwell("doctor", "--device", device, "--json")
    report = json.loads(run.stdout)
    assert (run.returncode, report["ok"]) == (0, True), report
    assert {check["rng"] for check in report["checks"]} == {"torch", "portable", "cuda"}
    assert torch.__version__.startswith(report["versions"]["torch"])
    assert (report["kernels"]["randint"], min(report["rates"].values()) > 0) == ("tensorwell", True)


def test_a_generator_that_differs_is_named_and_fails_the_command(monkeypatch):
    monkeypatch.setattr(kernels, "draw", lambda out, *rest: out.fill(0))
    run = tensorwell("doctor", "--device", "cpu")
    assert run.returncode == 1
    differing = [line.split()[:2] for line in run.stdout.splitlines() if "DIFFERS" in line]
    assert differing == [["cuda", "rand"], ["cuda", "randn"]]


@pytest.fixture
def quick_rates(monkeypatch):
    monkeypatch.setattr(diagnosis, "_RATE_ELEMENTS", 2**16)


def test_on_a_card_ranges_and_shards_are_compared_with_whole_draws(card, quick_rates):
    card.count = 8
    report = json.loads(tensorwell("doctor", "--device", "cuda:3", "--json").stdout)
    assert (report["ok"], report["kernels"]["torch on cuda:3"]) == (True, "from anywhere"), report
    assert "randn, a shard of 2 GiB" in [check["draw"] for check in report["checks"]]
    assert (card.touched, report["devices"]["cuda:0"]) == ({"cuda:3"}, "not checked")


def test_an_old_driver_is_named_with_its_remedy(card, quick_rates):
    card.error = OLD_DRIVER
    run = tensorwell("doctor")
    assert (run.returncode, "all is well" in run.stdout) == (1, False)
    assert "driver 580 or later" in run.stdout
    assert "--torch-backend cu126" in run.stdout


def test_a_missing_device_is_named():
    run = tensorwell("doctor", "--device", "cuda:99")
    assert (run.returncode, "no cuda:99" in run.stderr) == (2, True)
