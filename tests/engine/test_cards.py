"""The check of a GPU and its copier, on the pretend card."""

import subprocess
import sys

import pytest
import torch

import tensorwell as tw
from tensorwell_app.engine import Engine, Reader, copiers, pinned
from tensorwell_app.engine.generators import portable
from tensorwell_app.engine.generators.portable import fused
from tensorwell_app.local import Local
from tensorwell_app.settings import Settings
from tensorwell_schemas.errors import Busy, DeviceUnavailable
from tests.support.files import GPU_HOST, one, plan_of, read
from tests.support.pretend_card import OLD_DRIVER
from tests.support.server import environment

CPU, GPU = torch.device("cpu"), torch.device("cuda:0")
MIB, GIB = 2**20, 2**30
NO_IMAGE = "CUDA error: no kernel image is available for execution on the device"


def raising(error):
    def fail(*given, **named):
        raise error

    return fail


def test_a_card_that_passes_is_the_default_and_uses_the_best_kernels(card, caplog):
    engine = Engine(Settings())
    assert engine.host.resolve("default") == "cuda:0"
    assert engine.devices.kernels == {"cuda:0": ("fused", "from anywhere")}
    assert (fused.trusted, caplog.text, card.memory.reserved < MIB) == ({GPU}, "", True)


def test_a_card_is_touched_only_when_a_request_needs_it(card, tmp_path):
    card.count, path = 8, tmp_path / "x.safetensors"
    Engine(Settings(device="cpu")).prepare_to_serve()
    for request in (one("rand", shape=[3]), {"device": "cpu", **one("ones", shape=[2**16])}):
        tw.make(request, path)
    assert card.touched == set()
    tw.make({"device": 5, **one("rand", shape=[3])}, path)
    assert card.touched == {"cuda:5"}


def with_another_seed(spec, rule, key, device):
    return portable.by_tensor_ops(spec, rule, key._replace(seed=1), device)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (with_another_seed, "float64 rand differs from the CPU's"),
        (raising(RuntimeError("Failed to find C compiler.\nMore")), "RuntimeError: Failed to find"),
        (raising(OSError(30, "Read-only file system")), "OSError: [Errno 30] Read-only"),
        (fused.source, "ModuleNotFoundError"),
    ],
    ids=["other bytes", "no compiler", "no cache", "no triton"],
)
def test_a_failed_fused_kernel_leaves_torch_operations(card, monkeypatch, caplog, source, why):
    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.delitem(sys.modules, f"{portable.__name__}.triton_kernel", raising=False)
    monkeypatch.setattr(fused, "source", source)
    engine = Engine(Settings())
    assert engine.host.resolve("cuda") == "cuda:0"
    assert engine.devices.kernels["cuda:0"].portable.startswith(f"torch operations: {why}")
    assert not fused.trusted
    assert why in caplog.text


@pytest.mark.parametrize(("elements", "unused"), [(100, "by_tensor_ops"), (2**15, "by_kernel")])
def test_without_the_fused_kernel_only_large_tensors_use_torch_operations(
    elements, unused, monkeypatch
):
    plan = plan_of({"rng": "portable", "seed": 1, **one("randn", shape=[elements])})
    wanted = read(plan)
    monkeypatch.setattr(fused, "source", raising(AssertionError("it is not trusted")))
    monkeypatch.delattr(portable, unused)
    monkeypatch.setattr(portable.Portable, "source", on_gpu_source)
    assert read(plan) == wanted


def on_gpu_source(generator, spec, draw):
    drawn = generator._request.draws[draw]
    return portable.on_gpu(drawn, portable.rule_of(drawn), portable.key_of(drawn, 1), CPU)


@pytest.mark.parametrize("fault", ["too old", "other bytes", "old driver", "crashed by the kernel"])
def test_a_failed_card_is_not_offered(card, monkeypatch, caplog, fault):
    why = NO_IMAGE
    error = torch.AcceleratorError(f"{NO_IMAGE}\nFor debugging consider passing a flag")

    def crash(*given):
        card.error = error
        raise error

    match fault:
        case "too old":
            card.error = error
        case "other bytes":
            card.corrupts, why = True, "differs from the CPU's"
        case "old driver":
            card.error, why = OLD_DRIVER, "needs driver 580 or later"
        case _:
            monkeypatch.setattr(fused, "source", crash)
    engine = Engine(Settings())
    assert engine.host.resolve("cuda_if_available") == "cpu"
    assert why in engine.devices.unusable["cuda:0"]
    assert caplog.messages == [f"cuda:0 is not offered: {engine.devices.unusable['cuda:0']}"]
    assert engine.devices.offered() == list(engine.devices.capacity) == ["cpu"]
    for name in ("cuda", "cuda:0"):
        with pytest.raises(DeviceUnavailable, match=f"{name} cannot be used .*{why}"):
            engine.host.resolve(name)


def test_with_no_card_nothing_is_probed_and_triton_is_not_imported():
    code = (
        "import sys; from tensorwell_app.local import Local;"
        "Local().plan({'tensors': [{'name': 'x', 'op': 'eye', 'n': 2}]});"
        "from tensorwell_app.engine import cards;"
        "print(cards.probes.cache_info().misses, 'triton' in sys.modules)"
    )
    env = environment(CUDA_VISIBLE_DEVICES="")
    run = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert run.stdout.split() == ["0", "False"], run.stderr


def test_a_small_answer_is_made_on_the_cpu_unless_torchs_generator_draws_it(card):
    def device(rng, op, elements):
        plan = plan_of({"rng": rng, "device": "cuda", **one(op, shape=[elements])}, GPU_HOST)
        return Reader(plan, 0, plan.size).device

    assert device("portable", "rand", 256) == device("torch", "ones", 256) == "cpu"
    assert device("portable", "rand", 2**16) == device("torch", "rand", 256) == "cuda:0"


def copier_in(memory, monkeypatch):
    monkeypatch.setattr(pinned, "host_memory", lambda: memory)
    return copiers.CudaCopier(GPU)


def held_blocks(copier, count):
    size = copier.block_bytes
    blocks = [copier.to_host(size, lambda out, k=k: out[:1].fill_(k)) for k in range(count)]
    assert [block[0] for block in blocks] == list(range(count))
    return blocks


def test_the_pinned_pool_grows_with_the_streams_and_is_then_reused(card, monkeypatch):
    copier, four_streams = copier_in(64 * GIB, monkeypatch), 4 * 7
    for _ in range(2):
        held_blocks(copier, four_streams)
        assert card.pinned == 256 * MIB


@pytest.mark.parametrize("memory", [GIB, 4 * GIB, 8 * GIB, 16 * GIB])
def test_an_eighth_of_the_containers_memory_is_pinned_at_most(card, monkeypatch, memory):
    size, pool = copier_in(memory, monkeypatch).block_bytes, pinned.pinned_pool()
    buffers = [pool.lend(size) for _ in range(64 * 7)]
    assert (card.pinned, buffers[-1]) == (memory // 8, None)
    assert size * len(buffers) <= max(memory // 4, GIB)


def test_past_its_bound_the_pinned_pool_gives_ordinary_buffers(card, monkeypatch):
    held_blocks(copier_in(GIB // 4, monkeypatch), 20)
    assert card.pinned == 32 * MIB


def test_a_host_that_will_not_pin_still_gets_its_blocks(card, monkeypatch):
    def allocate(*given, pin_memory=False, allocate=torch.empty, **named):
        if pin_memory:
            raise torch.AcceleratorError("CUDA error: out of memory")
        return allocate(*given, **named)

    monkeypatch.setattr(torch, "empty", allocate)
    held_blocks(copiers.CudaCopier(GPU), 2)
    assert card.pinned == 0


def test_a_callers_process_is_not_limited_and_keeps_only_the_latest_large_tensor(card):
    local = Local(Settings(max_gpu_memory_bytes=GIB))
    for n in (10 * MIB, 12 * MIB, 14 * MIB):  # Each reserves 48 bytes an element.
        plan = local.plan({"device": "cuda", "seed": 0, **one("randperm", n=n)})
        next(local.read(plan))
        assert card.memory.reserved <= GIB
    assert card.memory.limit == card.memory.total


@pytest.mark.parametrize("where", ["claim", "read"])
@pytest.mark.parametrize(
    ("error", "seen"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"), Busy),
        (torch.AcceleratorError("CUDA error: out of memory"), Busy),
        (torch.AcceleratorError("CUDA error: an illegal memory access"), torch.AcceleratorError),
    ],
    ids=["torch's allocator", "CUDA itself", "another error"],
)
def test_only_running_out_of_memory_is_busy(card, where, error, seen):
    plan = plan_of({"device": "cuda", **one("rand", shape=[100])}, GPU_HOST)
    opened = Reader(plan, 0, plan.size)
    card.error = error
    with pytest.raises(seen):
        getattr(opened, where)()
