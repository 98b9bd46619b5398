import random
import threading

import pytest
import torch

from tensorwell_app.engine import Cancelled, Reading
from tensorwell_app.engine.draws import Draws
from tests.support.files import one, plan_of, read
from tests.support.requests import random_request

MIB = 2**20


@pytest.mark.parametrize("generator", ["torch", "portable"])
@pytest.mark.parametrize("seed", range(10))
def test_any_range_is_that_slice_of_the_file(seed, generator):
    rng = random.Random(seed)
    for _ in range(10):
        request = random_request(rng, rng=generator)
        plan = plan_of(request)
        file = read(plan)
        assert len(file) == plan.size
        for _ in range(6):
            start = rng.randint(rng.choice([0, len(plan.header)]), plan.size)
            stop = rng.randint(start, plan.size)
            assert read(plan, start, stop, rng.choice([0, 16, 100])) == file[start:stop], request


def test_blocks_that_are_still_held_are_not_overwritten():
    plan = plan_of(one("arange", end=4 * MIB))
    held = list(Reading(plan, len(plan.header), plan.size))
    assert len(held) == 16
    assert b"".join(held) == torch.arange(4 * MIB).numpy().tobytes()


def test_a_constant_is_made_once_and_sent_again():
    plan = plan_of(one("ones", shape=[4 * MIB]))
    blocks = list(Reading(plan, len(plan.header), plan.size))
    assert len({block.obj.ctypes.data for block in blocks}) == 1
    assert b"".join(blocks) == b"\0\0\x80\x3f" * 4 * MIB


def test_small_tensors_share_a_block():
    plan = plan_of(one("arange", end=5000, split={"size": 1}))
    assert len(list(Reading(plan, len(plan.header), plan.size))) == 1


def test_a_checkpoint_with_odd_biases_is_drawn_about_once():
    specs = []
    for layer in range(8):
        specs.append({"name": f"w{layer}", "op": "rand", "shape": [2**30]})
        specs.append({"name": f"b{layer}", "op": "rand", "shape": [3]})
    plan = plan_of({"seed": 0, "tensors": specs})
    reading = Reading(plan, 0, plan.size)
    assert reading.discarded < 1000
    assert reading.memory < 64 * 1024


@pytest.mark.parametrize("seed", range(5))
def test_the_predicted_replay_is_what_is_drawn(seed, monkeypatch):
    drawn, draw = [], Draws._draw

    def counted(self, numbers):
        drawn.append(len(numbers) * 4)
        draw(self, numbers)

    monkeypatch.setattr(Draws, "_draw", counted)
    rng = random.Random(seed)
    sizes = [rng.choice([3, 70_001, 70_000, 64]) for _ in range(12)]
    specs = [{"name": str(k), "op": "rand", "shape": [size]} for k, size in enumerate(sizes)]
    plan = plan_of({"seed": 0, "tensors": specs})
    start = rng.randrange(len(plan.header), plan.size, 4)
    reading = Reading(plan, start, plan.size)
    b"".join(reading)
    assert sum(drawn) == reading.size + reading.discarded


@pytest.mark.parametrize(
    ("fields", "memory"),
    [
        ({"op": "randperm", "n": 1000}, 8000),
        ({"op": "rand", "shape": [10, 100], "split": {"sections": 2, "dim": 1}}, 4000),
        ({"op": "rand", "shape": [10, 100], "split": {"sections": 2, "dim": 1, "take": 1}}, 0),
        ({"op": "rand", "shape": [1, 100], "split": {"sections": 2, "dim": 1}}, 0),
        ({"op": "ones", "shape": [10, 100], "split": {"sections": 2, "dim": 1}}, 0),
    ],
)
def test_only_what_cannot_stream_needs_memory(fields, memory):
    plan = plan_of(one(**fields))
    assert Reading(plan, 0, plan.size).memory == memory


def test_cancelling_stops_a_replay():
    plan = plan_of(one("rand", shape=[2**37], seed=0))
    reading = Reading(plan, plan.size - 4, plan.size)
    timer = threading.Timer(0.05, reading.cancel)
    timer.start()
    with pytest.raises(Cancelled):
        list(reading)
