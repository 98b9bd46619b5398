"""A pretend GPU, so that the engine's and the server's GPU paths run on any machine.

torch is told that it has cards. A tensor that is asked for on one is kept on the CPU, but counted
against the card's memory, and refused wherever torch refuses a tensor from a GPU. Its draws are the
`cuda` generator's, launched as `DistributionTemplates.h` launches them.

`python -m tests.support.pretend_card serve` runs the `tensorwell` command with such a card.
"""

import math
import sys
import threading
import weakref
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from tensorwell._cli import main
from tensorwell_app.engine import copiers, pinned
from tensorwell_app.engine.generators import portable, torch_card
from tensorwell_app.engine.generators.cuda import kernels, launches
from tensorwell_app.engine.generators.portable import fused, tensor_ops
from tensorwell_app.engine.narrowing import Storage
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.patches import Patch

CPU = torch.device("cpu")
COMMAND = [sys.executable, "-m", "tests.support.pretend_card"]
# The words are those of c10/cuda/CUDAFunctions.cpp.
OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 12080).")
CpuGenerator = torch.Generator
_IN_PLACE = {"rand": "uniform_", "randn": "normal_", "randint": "random_"}


class Generator(CpuGenerator):
    """A card's generator: a seed, and an offset into each thread's words."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls) if torch.device(device).type == "cuda" else CpuGenerator()

    def __init__(self, device):
        self.where, self.key, self.offset = torch.device(device), 0, 0

    device = property(lambda self: self.where)

    def manual_seed(self, seed):
        self.key, self.offset = seed % 2**64, 0
        return self

    def get_offset(self):
        return self.offset

    def set_offset(self, offset):
        assert offset % 4 == 0
        self.offset = offset

    def get_state(self):
        return torch.tensor([self.key, self.offset], dtype=torch.uint64).view(torch.uint8)

    def set_state(self, state):
        self.key, self.offset = state.view(torch.uint64).tolist()


class Memory:
    """Like torch's allocator, this keeps what is freed until it reaches its limit."""

    def __init__(self, total):
        self.total = self.limit = total
        self.allocated = self.peak = self.reserved = 0
        self._cached, self._lock = [], threading.RLock()

    def take(self, size, owner):
        with self._lock:
            segment = min((s for s in self._cached if size <= s <= 2 * size), default=None)
            if segment is not None:
                self._cached.remove(segment)
            else:
                if self.reserved + size > self.limit:
                    self.empty_cache()
                if self.reserved + size > self.limit:
                    raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {size}")
                self.reserved += (segment := size)
            self.allocated += size
            self.peak = max(self.peak, self.allocated)
        weakref.finalize(owner, self._give_back, size, segment)

    def _give_back(self, size, segment):
        with self._lock:
            self.allocated -= size
            self._cached.append(segment)

    def empty_cache(self):
        with self._lock:
            while self._cached:
                self.reserved -= self._cached.pop()


class Card(TorchFunctionMode):
    """By default a T4. Several cards share one `memory`."""

    def __init__(self, multiprocessors=40, threads=1024, memory=2**34, launch_bytes=2**31 - 1):
        super().__init__()
        self.properties = SimpleNamespace(
            name="Pretend card",
            multi_processor_count=multiprocessors,
            max_threads_per_multi_processor=threads,
            total_memory=memory,
        )
        self.threads, self.launch_bytes = multiprocessors * threads, launch_bytes
        self.memory, self.count, self.pinned = Memory(memory), 1, 0
        self.touched = set()
        """The cards that a real torch would have started."""
        self.error = None
        """Raised by every operation on the card."""
        self.corrupts = False
        """Whether the last byte of each copy to the host is wrong."""
        self.offset_per_call = 4
        self.skips_for_a_cut_draw = True

    @contextmanager
    def installed(self):
        """In this thread, and in those that start meanwhile."""
        card, run = self, threading.Thread.run

        def run_with_card(thread):
            with card:
                run(thread)

        def limit(fraction, device):
            self.memory.limit = round(fraction * self.memory.total)

        def properties(device):
            self._touch(torch.device(device))
            return self.properties

        def is_available():
            self.touched.add("the driver")
            return True

        with ExitStack() as stack:
            for owner, name, value in [
                (torch.cuda, "is_available", is_available),
                (torch.cuda, "device_count", lambda: self.count),
                (torch.cuda, "get_device_properties", properties),
                (torch.cuda, "empty_cache", self.memory.empty_cache),
                (torch.cuda, "set_per_process_memory_fraction", limit),
                (torch, "Generator", Generator),
                (threading.Thread, "run", run_with_card),
                (launches, "LAUNCH_BYTES", self.launch_bytes),
                (fused, "source", _without_triton),
                (fused, "trusted", set()),
                (torch_card, "proved", {}),
            ]:
                stack.enter_context(patch.object(owner, name, value))
            _forget_devices()
            stack.callback(_forget_devices)
            yield stack.enter_context(self)

    def __torch_function__(self, function, types, given=(), named=None):
        named, name = dict(named or {}), function.__name__
        if name == "__get__":
            return _attribute(function, given[0])
        if named.pop("pin_memory", False):
            self.pinned += given[0]
        tensors = [x for x in tree_leaves((given, named)) if isinstance(x, torch.Tensor)]
        here = next(filter(None, map(_card_of, tensors)), None)
        if name == "to" and isinstance(given[1], torch.device | str):
            target, function, given = torch.device(given[1]), torch.clone, given[:1]
        elif name == "cpu":
            target, function = CPU, torch.clone
        elif named.get("device") is not None:
            target, named["device"] = torch.device(named["device"]), CPU
        else:
            target = here or CPU
        if not here and target == CPU:
            return function(*given, **named)
        self._touch(here or target)
        _refuse_as_torch_does(name, tensors)
        if isinstance(named.get("generator"), Generator):
            result = self._draw(name, *given, **named)
        else:
            result = function(*given, **named)
        if name == "copy_" and not _card_of(result):
            result.view(torch.uint8)[-1] ^= self.corrupts
        elif target != CPU:
            self._adopt(result, target)
        return result

    def _touch(self, device):
        self.touched.add(str(device))
        if self.error:
            raise self.error

    def _adopt(self, result, device):
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and not _card_of(tensor):
                storage = tensor.untyped_storage()
                self.memory.take(storage.nbytes(), storage)
                storage.card = device

    def _draw(self, name, *given, generator, **named):
        if name == "randperm":
            order = CpuGenerator().manual_seed(hash((generator.key, generator.offset)) % 2**32)
            generator.offset += 4 * (1 + -(-given[0] // 4)) if given[0] else 0
            return torch.randperm(*given, generator=order, **named)
        if name in _IN_PLACE:
            *bounds, shape = given if name == "randint" else (0, 1, *given)
            named.setdefault("dtype", torch.int64 if name == "randint" else torch.float32)
            name, given = _IN_PLACE[name], (torch.empty(shape, **named), *[0, *bounds][-2:])
        out, *parameters = given
        if name == "normal_" and out.is_complex():
            parameters[1] /= math.sqrt(2)
        numbers = (torch.view_as_real(out) if out.is_complex() else out).view(-1)
        self._launch(numbers, generator, *_distribution(name, numbers.dtype, *parameters))
        return out

    def _launch(self, out, generator, per_call, distribution, finish, is_piece=False):
        if not len(out):
            return
        threads = min(math.ceil(len(out) / 256) * 256, self.threads)
        counter, calls = generator.offset // 4, math.ceil(len(out) / (threads * per_call))
        if (len(out) - 1) * out.itemsize >= self.launch_bytes:
            if self.skips_for_a_cut_draw and not is_piece:
                generator.offset += self.offset_per_call * calls
            for half in (out[: len(out) // 2], out[len(out) // 2 :]):
                self._launch(half, generator, per_call, distribution, finish, is_piece=True)
            return
        generator.offset += self.offset_per_call * calls
        is_float = isinstance(distribution, kernels.CardUniform | kernels.CardNormal)
        dtype = DType.FLOAT32 if is_float else DType.INT64
        seed = np.uint64(generator.key)
        launch = kernels.Calls(seed, np.uint64(counter), threads, per_call, dtype.byte_length)
        for first in range(0, len(out), 2**20):
            count = min(len(out) - first, 2**20)
            made = torch.empty(count, dtype=getattr(torch, dtype.value))
            piece, data = Patch(first, 1, count, 0), made.view(torch.uint8).numpy()
            kernels.draw(data, piece, launch, distribution, Storage.of(dtype))
            out[first : first + count] = finish(made)


def _distribution(name, dtype, a, b=None):
    """The numbers to a Philox call, the kernel's distribution, and what makes the result of it."""
    single, never = np.float32, np.float32(math.inf)
    if name == "random_":
        if b - a >= 2**28:
            return 2, kernels.CardIntegers64(np.int64(a), np.uint64(b - a)), torch.clone
        return 4, kernels.CardIntegers32(np.int64(a), np.uint32(b - a)), torch.clone
    if dtype == torch.float64:  # These are not a card's numbers, but they are laid out as its are.
        finish = {
            "uniform_": lambda unit: a + unit * (b - a),
            "normal_": lambda unit: a + b * torch.special.ndtri(unit),
            "bernoulli_": lambda unit: unit < a,
        }[name]
        bits = kernels.CardIntegers64(np.int64(1), np.uint64(2**53 - 1))
        return 2, bits, lambda made: finish(made.double() / 2**53)
    if name == "bernoulli_":
        return 4, kernels.CardChance(single(a)), torch.clone
    if name == "normal_":
        return 4, kernels.CardNormal(single(b), single(a)), torch.clone
    low, high = torch.tensor([a, b], dtype=torch.float64).to(dtype)
    uniform = kernels.CardUniform(single((high - low).item()), single(low.item()), *[never] * 3)
    return 4, uniform, lambda made: made.to(dtype).where(made.to(dtype) != high, low)


def _card_of(tensor):
    return getattr(tensor.untyped_storage(), "card", None)


def _attribute(getter, tensor):
    card = _card_of(tensor)
    on_a_card = {"device": card, "is_cuda": True, "is_cpu": False} if card else {}
    name = getter.__self__.__name__
    return on_a_card[name] if name in on_a_card else getter(tensor)


def _refuse_as_torch_does(name, tensors):
    if name == "numpy":
        raise TypeError("can't convert cuda:0 device type tensor to numpy")
    if name not in ("copy_", "to", "__setitem__", "__getitem__"):
        places = {_card_of(tensor) for tensor in tensors if tensor.dim()}
        if len(places) > 1:
            raise RuntimeError(f"{name}: Expected all tensors to be on the same device")


def _without_triton(spec, rule, key, device):
    """The fused kernel's bytes, with as little of the card's memory."""
    source = portable.by_tensor_ops(spec, rule, key, CPU)

    def fill(patch, out):
        source(patch, made := torch.empty(len(out), dtype=torch.uint8))
        out.copy_(made)

    return fill


def _forget_devices():
    launches.Grid._calls_of_pieces.cache_clear()
    for cached in (copiers.copier_for, pinned.pinned_pool, tensor_ops.table_on):
        cached.cache_clear()


# Its launches are short, so that draws of several are cheap to test.
SmallCard = partial(Card, multiprocessors=3, threads=512, launch_bytes=2**20 - 1)

if __name__ == "__main__":
    with Card().installed():
        sys.exit(main(sys.argv[1:]))
