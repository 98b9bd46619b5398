"""The plan: a file's header, length and layout, fixed before any tensor exists."""

import hashlib
import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tensorwell_schemas.devices import Host
from tensorwell_schemas.errors import Fault, FileChanged, InvalidRequest, shown
from tensorwell_schemas.header import (
    RNG_KEY,
    SEED_KEY,
    Entry,
    compact,
    entries_length,
    write_header,
)
from tensorwell_schemas.limits import (
    MAX_ELEMENTS,
    MAX_HEADER_BYTES,
    Limits,
    enforce,
    enforce_rank,
    enforce_tensors,
)
from tensorwell_schemas.request import Request, Rng
from tensorwell_schemas.spec import Spec

# Part of every ETag. Raise it when a correction changes the bytes of any request.
REVISION = 1
_SHORTEST_ENTRY = len('"":{"dtype":"U8","shape":[],"data_offsets":[0,0]}')


class Patch(NamedTuple):
    """Elements of an unsplit tensor: `rows` runs of `run`, `stride` apart, from index `first`."""

    first: int
    rows: int
    run: int
    stride: int

    @property
    def size(self) -> int:
        return self.rows * self.run

    def locate(self, position: int) -> int:
        """The row-major index, in the unsplit tensor, of this patch's element at `position`."""
        row, column = divmod(position, self.run)
        return self.first + row * self.stride + column

    def head(self, position: int, most: int) -> "Patch":
        """The largest patch of at most `most` elements that starts at `position`."""
        rest_of_row = self.run - position % self.run
        if rest_of_row < self.run or most < self.run:
            return Patch(self.locate(position), 1, min(rest_of_row, most), self.stride)
        return Patch(self.locate(position), most // self.run, self.run, self.stride)

    def pieces(self, most: int) -> Iterator[tuple[int, "Patch"]]:
        """This patch as patches of at most `most` elements, each with its position."""
        position = 0
        while position < self.size:
            piece = self.head(position, min(most, self.size - position))
            yield position, piece
            position += piece.size


class Part(NamedTuple):
    """One tensor of the file, and where it comes from."""

    entry: Entry
    spec: int
    """Its spec's place in the request."""
    patch: Patch


@dataclass(frozen=True)
class Plan:
    request: Request
    """Resolved: planning it again gives this plan."""
    asked: Request
    """As it was before its seed and device were resolved."""
    header: bytes
    parts: list[Part]
    """In the order of the file's data."""
    size: int
    etag: str

    @property
    def seed(self) -> int | None:
        """The request's seed, if any tensor uses it."""
        return self.request.seed if self.request.uses_seed else None

    def require_etag(self, etag: str) -> None:
        if etag != self.etag:
            raise FileChanged(
                "this machine would make other bytes than that ETag stands for; "
                'start again from a new plan, or use "rng": "portable", which is alike everywhere'
            )


class Extent(NamedTuple):
    """How much planning a request will take."""

    parts: int
    header_bytes: int
    """At least."""


def measure(request: Request, limits: Limits) -> Extent:
    """Check the limits by arithmetic, before any part is listed."""
    parts = header = generated = 0
    for index, spec in enumerate(request.tensors):
        at, dims, split = f"/tensors/{index}", spec.dims, spec.split
        carried = spec.element.carried_shape(dims)
        enforce_rank(len(carried), at)
        what, product = "product of the non-zero dimensions", math.prod(filter(None, carried))
        enforce(what, product, MAX_ELEMENTS, "max_elements", "use a smaller shape", at)
        count = split.count(dims[split.dim]) if split and split.take is None else 1
        parts += count
        enforce_tensors(parts, limits, f"{at}/split" if split else at)
        names = len(compact(spec.name).encode()) * (2 if spec.element.is_carried else 1)
        header += count * (_SHORTEST_ENTRY + names - 4 + 2 * len(dims))
        # torch's generator cannot give one part without drawing the others.
        all_drawn = index in request.draws and request.rng is Rng.TORCH
        generated += spec.numel * spec.element.byte_length if all_drawn else _stored_bytes(spec)
    _enforce_header(header)
    limit, remedy = limits.max_generated_bytes, "spread the tensors over several requests"
    enforce("bytes generated", generated, limit, "max_generated_bytes", remedy, "/tensors")
    return Extent(parts, header)


def make_plan(request: Request, host: Host, limits: Limits) -> Plan:
    measure(request, limits)
    return plan_measured(request, host)


def plan_on_trust(request: Request, limits: Limits) -> Plan:
    """With no machine to ask: a named device is taken to exist, and the default is the CPU."""
    named = "cuda:0" if request.device == "cuda" else request.device
    return make_plan(request, Host({"cpu": "", named: ""}), limits)


def plan_measured(request: Request, host: Host) -> Plan:
    """For a request that `measure` has passed."""
    resolved = _resolve(request, host)
    parts = list(_lay_out(resolved))
    if sum(len(part.entry.name) for part in parts) > MAX_HEADER_BYTES // 4:
        _enforce_header(entries_length(part.entry for part in parts))
    _check_names(parts)
    header = write_header((part.entry for part in parts), _metadata(resolved))
    _enforce_header(len(header) - 8)
    last = parts[-1].entry
    size = len(header) + last.offset + last.length
    return Plan(resolved, request, header, parts, size, _etag(resolved, host))


def _enforce_header(size: int) -> None:
    remedy = "use fewer tensors or shorter names"
    enforce("bytes of header", size, MAX_HEADER_BYTES, "max_header_bytes", remedy, "/tensors")


def _resolve(request: Request, host: Host) -> Request:
    seed, device = request.seed, request.device
    seeded = seed is not None or any(spec.seed is not None for spec in request.draws.values())
    if device == "default" and seeded and request.uses_torch_generator:
        device = "cpu"  # So that a seed means the same on a laptop and on a cluster.
    if seed is None and request.uses_seed:
        seed = secrets.randbits(32)
    device = host.resolve(device)
    if (seed, device) == (request.seed, request.device):
        return request
    return request.model_copy(update={"seed": seed, "device": device})


def _stored_bytes(spec: Spec) -> int:
    taken = spec.split and spec.split.take is not None
    return (next(_cut(spec))[2].size if taken else spec.numel) * spec.element.byte_length


def _cut(spec: Spec) -> Iterator[tuple[str, tuple[int, ...], Patch]]:
    dims, split = spec.dims, spec.split
    if split is None:
        yield spec.name, dims, Patch(0, 1, spec.numel, spec.numel)
        return
    dim = split.dim % len(dims)
    before, after = dims[:dim], dims[dim + 1 :]
    rows, inner = math.prod(before), math.prod(after)
    for number, (start, stop) in enumerate(split.bounds(dims[dim])):
        name = spec.name if split.take is not None else f"{spec.name}.{number}"
        patch = Patch(start * inner, rows, (stop - start) * inner, dims[dim] * inner)
        if patch.run == patch.stride:
            patch = Patch(0, 1, patch.size, patch.size)
        yield name, (*before, stop - start, *after), patch


def _lay_out(request: Request) -> Iterator[Part]:
    def place(index: int) -> int:
        # Multiples of 8 keep request order, which spares the shared generator a replay.
        # The rest go widest first, which aligns every tensor with no gaps.
        spec = request.tensors[index]
        return -spec.element.byte_length if _stored_bytes(spec) % 8 else -(2**8)

    offset = 0
    for index in sorted(range(len(request.tensors)), key=place):
        spec = request.tensors[index]
        dtype, quantization = spec.element, spec.quantization
        scaling = (float(quantization.scale), quantization.zero_point) if quantization else ()
        for name, shape, patch in _cut(spec):
            yield Part(Entry(name, dtype, shape, offset, *scaling), index, patch)
            offset += patch.size * dtype.byte_length


def _check_names(parts: list[Part]) -> None:
    owners: dict[str, int] = {}
    for part in parts:
        owner = owners.setdefault(part.entry.name, part.spec)
        if owner != part.spec:
            first, second = sorted((owner, part.spec))
            detail = f"tensor {first} also gives the name {shown(part.entry.name)}; rename one"
            raise InvalidRequest.of(Fault(f"/tensors/{second}/name", detail))


def _metadata(request: Request) -> dict[str, str]:
    metadata = dict(request.metadata or {})
    if request.uses_seed:
        metadata[SEED_KEY] = str(request.seed)
    if request.uses_torch_generator:
        metadata[RNG_KEY] = f"torch:{request.device.partition(':')[0]}"
    elif request.draws:
        metadata[RNG_KEY] = request.rng.value
    return metadata


def _etag(request: Request, host: Host) -> str:
    platform = host.devices[request.device] if request.uses_torch_generator else ""
    # A field added later must default to None, or it would change the ETags of stored links.
    content = request.model_dump_json(exclude_none=True, exclude={"device"})
    return hashlib.sha256(f"{REVISION}\n{platform}\n{content}".encode()).hexdigest()[:32]
