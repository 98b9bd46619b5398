"""A recording leaves torch's generators, and the GPU, as they were."""

import subprocess
import sys

import pytest
import torch
from torch import nn

from tensorwell import TensorwellError, record

ON_A_GPU = """
import torch, tensorwell as tw
torch.manual_seed(99)
tw.record(lambda: torch.nn.Linear(4, 4), seed=1)
assert not torch.cuda.is_initialized()
for _ in ("starts CUDA", "finds it started"):
    request = tw.record(lambda: torch.tensor(torch.rand(9, device="cuda").tolist()), seed=1)
    assert torch.cuda.initial_seed() == 99
    assert torch.cuda.default_generators[0].get_offset() == 0
torch.manual_seed(1)
assert request == tw.record(lambda x=torch.rand(9, device="cuda").cpu(): x, seed=1)
"""


def test_the_callers_generator_is_restored_even_after_a_failure():
    before = torch.manual_seed(99).get_state()
    record(lambda: nn.Linear(4, 4))
    with pytest.raises(
        TensorwellError, match=r"raised ZeroDivisionError.*test_generators.py"
    ) as caught:
        record(lambda: (torch.rand(3), 1 / 0))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert torch.equal(torch.get_rng_state(), before)


def test_code_for_the_cpu_does_not_touch_the_gpu(card):
    record(lambda: nn.Linear(4, 4))
    assert not card.touched


def test_a_gpu_that_starts_later_gets_the_callers_seed(card, monkeypatch):
    if torch.cuda.is_initialized():
        pytest.skip("CUDA has started")
    monkeypatch.setattr(torch.cuda, "default_generators", [gpu := torch.Generator("cuda")])
    monkeypatch.setattr(torch.cuda.random, "device_count", lambda: 1)
    torch.manual_seed(99)
    record(lambda: nn.Linear(4, 4), seed=1)
    for call, _ in filter(None, torch.cuda._lazy_seed_tracker.get_calls()):
        call()
    assert gpu.key == 99


@pytest.mark.gpu
def test_cuda_starts_only_if_the_code_uses_it_and_keeps_its_seed():
    subprocess.run([sys.executable, "-c", ON_A_GPU], check=True)
