"""What `tensorwell doctor` finds: each generator beside its reference, and how fast it runs."""

import hashlib
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tensorwell_app.engine.engine import Engine
from tensorwell_app.engine.generators.cuda import launches
from tensorwell_schemas.limits import Limits
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.plan import ResolvedPlan, make_plan

Fields = dict[str, Any]

_COUNT = 1_200_008  # Not a multiple of 16, and more than one round of any card's threads.
_COLUMNS = 1009
_RATE_ELEMENTS = 2**26
_TORCH_CALLS: list[tuple[Fields, Callable[..., Tensor]]] = [
    ({"op": "rand"}, lambda **on: torch.rand(_COUNT, **on)),
    ({"op": "randn"}, lambda **on: torch.randn(_COUNT, **on)),
    ({"op": "rand", "dtype": "half"}, lambda **on: torch.rand(_COUNT, dtype=torch.half, **on)),
    ({"op": "randint", "high": 50257}, lambda **on: torch.randint(50257, [_COUNT], **on)),
    ({"op": "randint", "high": 2**40}, lambda **on: torch.randint(2**40, [_COUNT], **on)),
    ({"op": "randperm", "n": _COUNT}, lambda **on: torch.randperm(_COUNT, **on)),
]
# A portable spec's name decides its numbers. These digests are of 100,003 elements.
_PORTABLE_SEED = 12345678901234567890
_PORTABLE: list[tuple[Fields, str]] = [
    ({"name": "rand float32", "op": "rand"}, "8ba4f79f55b8"),
    ({"name": "rand bfloat16", "op": "rand", "dtype": "bfloat16"}, "fb3ade65d71e"),
    ({"name": "randn float32", "op": "randn", "mean": 0.1, "std": 1.7}, "e9df0a586240"),
    ({"name": "randint int64", "op": "randint", "high": 10**15}, "9826b3e207d8"),
    ({"name": "randperm int64", "op": "randperm", "n": 100_003}, "7696cfe896ad"),
]
# The first numbers that torch prints on a GPU for seed 0.
_PRINTED = {"rand": [0.3990, 0.5167, 0.0249, 0.9401], "randn": [-0.9247, -0.4253, -2.6438, 0.1452]}


class Check(NamedTuple):
    rng: str
    draw: str
    reference: str
    agrees: bool


class Doctor:
    def __init__(self, engine: Engine, device: str) -> None:
        self._engine, self._device = engine, device
        self._gpu = "h100-sxm"
        if device != "cpu":
            card = torch.cuda.get_device_properties(device)
            self._gpu = f"{card.multi_processor_count}x{card.max_threads_per_multi_processor}"

    def checks(self) -> Iterator[Check]:
        for fields, call in _TORCH_CALLS:
            yield self._compare_with_torch("torch", fields, call)
        for fields, digest in _PORTABLE:
            data = self._data("portable", [{"shape": [100_003], **fields}], _PORTABLE_SEED)
            agrees = hashlib.sha256(data).hexdigest().startswith(digest)
            yield Check("portable", fields["name"], "its frozen digest", agrees)
        for op, printed in _PRINTED.items():
            data = self._data("cuda", [{"name": "x", "op": op, "shape": [4]}])
            ours = [round(x, 4) for x in memoryview(data).cast("f")]
            yield Check("cuda", op, "public printouts", ours == printed)
        for fields, call in _TORCH_CALLS if self._device != "cpu" else ():
            if fields["op"] != "randperm":
                yield self._compare_with_torch("cuda", fields, call)
        if self._device != "cpu":
            yield from self._compare_ranges()

    def rates(self) -> dict[str, float]:
        """How fast each generator delivers float32 to host memory, in GB/s."""
        rates = {}
        for rng in ("torch", "portable", "cuda"):
            for op in ("rand", "randn"):
                plan = self._plan(rng, [{"name": "x", "op": op, "shape": [_RATE_ELEMENTS]}], 0)
                rates[f"{rng} {op}"] = round(max(self._rate(plan) for _ in range(2)), 2)
        return rates

    def _compare_with_torch(self, rng: str, fields: Fields, call: Callable[..., Tensor]) -> Check:
        """Compare two draws in a row with torch's, which also checks where the second starts."""
        generator = torch.Generator(self._device).manual_seed(0)
        theirs = torch.cat([call(device=self._device, generator=generator) for _ in "ab"]).cpu()
        data = self._data(rng, [{"name": name, "shape": [_COUNT], **fields} for name in "ab"])
        ours = torch.frombuffer(data, dtype=theirs.dtype)
        is_approximate = (rng, fields["op"]) == ("cuda", "randn")
        agrees = (ours - theirs).abs().max().item() <= (1e-5 if is_approximate else 0)
        return Check(rng, " ".join(map(str, fields.values())), f"torch on {self._device}", agrees)

    def _compare_ranges(self) -> Iterator[Check]:
        """Compare ranges of a shard with a draw of several launches, if the card has the room."""
        shape = [launches.LAUNCH_BYTES // 4 // _COLUMNS + 3, _COLUMNS]
        if 4 * shape[0] * shape[1] > self._engine.devices.capacity[self._device] * 15 // 16:
            return
        generator = torch.Generator(self._device).manual_seed(0)
        whole = torch.randn(shape, device=self._device, generator=generator)
        shard = {"indices": [_COLUMNS - 3], "dim": 1, "take": 1}
        for draw, split, theirs in (("ranges", None, whole), ("a shard", shard, whole[:, -3:])):
            spec = {"name": "x", "op": "randn", "shape": shape, "split": split}
            plan, flat, agrees = self._plan("torch", [spec], 0), theirs.reshape(-1), True
            for first in (1, len(flat) // 2 - 50, len(flat) - 100):
                start = len(plan.header) + 4 * first
                ours = self._engine.reader(plan, start, start + 400).read()
                agrees &= ours == flat[first : first + 100].cpu().numpy().tobytes()
            yield Check("torch", f"randn, {draw} of 2 GiB", f"torch on {self._device}", agrees)

    def _plan(self, rng: str, specs: list[Fields], seed: int) -> ResolvedPlan:
        where = {"gpu": self._gpu} if rng == "cuda" else {"device": self._device}
        request = validate_request({"rng": rng, "seed": seed, **where, "tensors": specs})
        return make_plan(request, self._engine.host, Limits())

    def _data(self, rng: str, specs: list[Fields], seed: int = 0) -> bytearray:
        plan = self._plan(rng, specs, seed)
        return bytearray(self._engine.reader(plan, len(plan.header), plan.size).read())

    def _rate(self, plan: ResolvedPlan) -> float:
        start = time.perf_counter()
        size = sum(map(len, self._engine.pipeline(self._engine.reader(plan, 0, plan.size))))
        return size / (time.perf_counter() - start) / 1e9
