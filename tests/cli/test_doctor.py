import json

import pytest
import torch

from tensorwell_app.engine.generators.cuda import kernels
from tests.support.command import tensorwell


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


def test_a_missing_device_is_named():
    run = tensorwell("doctor", "--device", "cuda:99")
    assert (run.returncode, "no cuda:99" in run.stderr) == (2, True)
