"""The plan: a file's header, length and layout, fixed before any tensor exists."""

import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

from tensorwell_schemas import etags
from tensorwell_schemas.devices import Host
from tensorwell_schemas.errors import Fault, FileChanged, InvalidRequest, shown
from tensorwell_schemas.header import (
    RNG_KEY,
    SEED_KEY,
    Entry,
    entries_length,
    quoted,
    write_header,
)
from tensorwell_schemas.interruption import cancel_point, interruptible
from tensorwell_schemas.limits import (
    MAX_ELEMENTS,
    MAX_HEADER_BYTES,
    Limits,
    enforce,
    enforce_rank,
    enforce_tensors,
)
from tensorwell_schemas.ops import Cat
from tensorwell_schemas.patches import Patch, cut
from tensorwell_schemas.request import Rng, TensorRequest
from tensorwell_schemas.spec import REVISION, Spec

_SHORTEST_ENTRY = len('"":{"dtype":"U8","shape":[],"data_offsets":[0,0]}')


class Part(NamedTuple):
    """One tensor of the file, and where it comes from."""

    entry: Entry
    spec: int
    """Its spec's place in the request."""
    patch: Patch


@dataclass(frozen=True)
class ResolvedPlan:
    request: TensorRequest
    """The request with its seed and device resolved. Planning it again gives this plan."""
    asked: TensorRequest
    """The request before its seed and device were resolved."""
    header: bytes
    parts: list[Part]
    """The file's tensors, in the order of their data."""
    size: int
    etag: str
    host: Host | None = field(default=None, compare=False)
    revision: int = REVISION

    @property
    def seed(self) -> int | None:
        """The request's seed, if any tensor uses it."""
        return self.request.seed if self.request.uses_seed else None

    @property
    def drew_its_seed(self) -> bool:
        """Whether the seed was left to chance, so that asking again gives another file."""
        return self.request.seed != self.asked.seed

    def with_etag(self, etag: str) -> "ResolvedPlan":
        """The plan of the file that a caller knows by this ETag, which responses must repeat."""
        if etag == self.etag:
            return self
        if not (self.host and (revision := etags.revision_of(etag, self.request, self.host))):
            raise FileChanged(
                "this machine would make other bytes than that ETag stands for; "
                'start again from a new plan, or use "rng": "portable", which is alike everywhere'
            )
        return replace(self, etag=etag, revision=revision)


class Extent(NamedTuple):
    """How much planning a request will take."""

    parts: int
    header_bytes: int
    """A lower bound on the header's length."""


def measure(request: TensorRequest, limits: Limits) -> Extent:
    """Check the limits by arithmetic, before any part is listed."""
    sizes = {id(spec): _size(request, index) for index, spec in request.distinct.items()}
    counts, name_copies, entry_bytes, generated = zip(
        *[sizes[id(template)] for template in request.templates], strict=True
    )
    if (parts := sum(counts)) > limits.max_tensors:
        index, parts = next(x for x in enumerate(accumulate(counts)) if x[1] > limits.max_tensors)
        enforce_tensors(
            parts, limits, f"/tensors/{index}" + "/split" * bool(request.tensors[index].split)
        )
    names = zip(request.tensors, name_copies, strict=True)
    header = sum(entry_bytes) + sum([len(quoted(s.name).encode()) * copies for s, copies in names])
    _enforce_header(header)
    limit, remedy = limits.max_generated_bytes, "spread the tensors over several requests"
    enforce("bytes generated", sum(generated), limit, "max_generated_bytes", remedy, "/tensors")
    return Extent(parts, header)


class _Size(NamedTuple):
    parts: int
    """The tensors that it counts as."""
    name_copies: int
    """How often the header holds the spec's name."""
    entry_bytes: int
    """The least that its parts take in the header, besides those names."""
    generated_bytes: int


def _size(request: TensorRequest, index: int) -> _Size:
    cancel_point()
    spec, at = request.tensors[index], f"/tensors/{index}"
    dims, split, dtype = spec.dims, spec.split, spec.resolved_dtype
    carried = dtype.carried_shape(dims)
    enforce_rank(len(carried), at)
    what, product = "product of the non-zero dimensions", math.prod(filter(None, carried))
    enforce(what, product, MAX_ELEMENTS, "max_elements", "use a smaller shape", at)
    parts = split.count(dims[split.dim]) if split and split.take is None else 1
    if spec.hidden:
        return _Size(len(spec.of) if isinstance(spec, Cat) else 1, 0, 0, 0)
    effort = request.links.effort_of(index, request.tensors)
    # Each part of a split across a later dimension passes through every piece of a cat.
    crosses_pieces = split is not None and split.dim % len(dims) > 0
    # torch's generator may have to pass through all of a tensor to give one part of it.
    all_drawn = effort.is_random and request.rng is Rng.TORCH
    elements = spec.numel if all_drawn else _stored_elements(spec)
    return _Size(
        parts * effort.pieces if crosses_pieces else parts + effort.pieces - 1,
        name_copies=parts * (2 if dtype.is_carried else 1),
        entry_bytes=parts * (_SHORTEST_ENTRY - 4 + 2 * len(dims)),
        generated_bytes=elements * max(dtype.byte_length, effort.bytes_each),
    )


def make_plan(request: TensorRequest, host: Host, limits: Limits) -> ResolvedPlan:
    measure(request, limits)
    return plan_measured(request, host)


def plan_offline(request: TensorRequest, limits: Limits) -> ResolvedPlan:
    """Plan with no machine to ask: a named device is taken to exist, and the default is the CPU."""
    named = "cuda:0" if request.device == "cuda" else request.device
    return make_plan(request, Host({"cpu": "", named: ""}), limits)


def plan_measured(request: TensorRequest, host: Host) -> ResolvedPlan:
    """Plan a request that has passed `measure`."""
    resolved = _resolve(request, host)
    parts = list(interruptible(_lay_out(resolved)))
    entries = [part.entry for part in parts]
    names = [entry.name for entry in entries]
    if sum(map(len, names)) > MAX_HEADER_BYTES // 4:
        _enforce_header(entries_length(entries))
    hidden = _hidden_names(resolved)
    if len({*names, *dict(hidden)}) < len(names) + len(hidden):
        _refuse_repeated_name([(part.entry.name, part.spec) for part in parts] + hidden)
    header = write_header(entries, _metadata(resolved))
    _enforce_header(len(header) - 8)
    size = len(header) + entries[-1].offset + entries[-1].length
    return ResolvedPlan(resolved, request, header, parts, size, etags.etag_of(resolved, host), host)


def _enforce_header(size: int) -> None:
    remedy = "use fewer tensors or shorter names"
    enforce("bytes of header", size, MAX_HEADER_BYTES, "max_header_bytes", remedy, "/tensors")


def wanted_device(request: TensorRequest) -> str:
    """The device that a host is asked for.

    Under torch's generator the default is the CPU, so that a seed gives the same numbers with and
    without a GPU, whether the caller or the server chose that seed.
    """
    is_default_stream = request.device == "default" and request.uses_torch_generator
    return "cpu" if is_default_stream or request.rng is Rng.CUDA else request.device


def _resolve(request: TensorRequest, host: Host) -> TensorRequest:
    seed, device = request.seed, host.resolve(wanted_device(request))
    if device != "cpu" and (found := request.first_for_cpu_only()):
        index, key, what = found
        detail = f"{what} is built only for torch's generator on the CPU, not on {device}"
        raise InvalidRequest.of(Fault(f"/tensors/{index}/{key}", f'{detail}; use "device": "cpu"'))
    if seed is None and request.uses_seed:
        seed = secrets.randbits(32)
    if (seed, device) == (request.seed, request.device):
        return request
    return request.model_copy(update={"seed": seed, "device": device})


def _stored_elements(spec: Spec) -> int:
    taken = spec.split and spec.split.take is not None
    return next(cut(spec))[2].size if taken else spec.numel


def _file_order(spec: Spec) -> int:
    """The sort key of a spec in the file.

    Tensors whose length is a multiple of 8 bytes come first, and the rest follow, widest dtype
    first. That aligns every tensor with no gaps, and keeps most of them in the generator's order.
    """
    width = spec.resolved_dtype.byte_length
    return -width if _stored_elements(spec) * width % 8 else -(2**8)


def _lay_out(request: TensorRequest) -> Iterator[Part]:
    distinct = request.distinct.values()
    orders = {id(spec): _file_order(spec) for spec in interruptible(distinct)}
    shared = {
        id(s): (s.resolved_dtype, _scaling(s), [] if s.hidden else [*cut(s)])
        for s in interruptible(distinct)
    }
    keys, specs, offset = list(map(id, request.templates)), request.tensors, 0
    for index in sorted(range(len(keys)), key=[orders[key] for key in keys].__getitem__):
        dtype, (scale, zero_point), cuts = shared[keys[index]]
        for suffix, shape, patch in cuts:
            fields = specs[index].name + suffix, dtype, shape, offset, scale, zero_point
            # `tuple.__new__` is twice as quick as the classes' constructors, which are written in
            # Python.
            yield tuple.__new__(Part, (tuple.__new__(Entry, fields), index, patch))
            offset += patch.rows * patch.run * dtype.byte_length


def _scaling(spec: Spec) -> tuple[float | None, int | None]:
    rule = spec.quantization
    return (float(rule.scale), rule.zero_point) if rule else (None, None)


def _hidden_names(request: TensorRequest) -> list[tuple[str, int]]:
    if not any(spec.hidden for spec in request.distinct.values()):
        return []
    return [(spec.name, index) for index, spec in enumerate(request.tensors) if spec.hidden]


def _refuse_repeated_name(names: list[tuple[str, int]]) -> None:
    owners: dict[str, int] = {}
    for name, index in names:
        if (owner := owners.setdefault(name, index)) != index:
            first, second = sorted((owner, index))
            detail = f"tensor {first} also gives the name {shown(name)}; rename one"
            raise InvalidRequest.of(Fault(f"/tensors/{second}/name", detail))


def _metadata(request: TensorRequest) -> dict[str, str]:
    metadata = dict(request.metadata or {})
    if request.uses_seed:
        metadata[SEED_KEY] = str(request.seed)
    if request.uses_torch_generator:
        metadata[RNG_KEY] = f"torch:{request.device.partition(':')[0]}"
    elif request.distinct_draws:
        metadata[RNG_KEY] = f"cuda:{request.gpu}" if request.gpu else request.rng.value
    return metadata
