"""ETags. Stored links and shards hold them, so one changes only if the bytes do."""

import hashlib
from itertools import pairwise

from tensorwell_schemas.devices import Host
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.interruption import cancel_point, interruptible
from tensorwell_schemas.request import TensorRequest
from tensorwell_schemas.spec import REVISION

REFERENCE_STREAM = "torch 2.16.0+cu132, x86_64 AVX2"
"""The name of the numbers that this build draws on the CPU, whichever torch draws them."""

# The oldest stored ETags name the machine's own torch. These builds draw the reference stream.
_BUILDS = ("", "+cpu", "+cu126", "+cu128", "+cu129", "+cu130", "+cu132", "+cu134", "+xpu")
_REFERENCE_PLATFORMS = [
    f"torch 2.16.0{build}, x86_64 {capability}"
    for build in _BUILDS
    for capability in ("AVX2", "AVX512")
]


def etag_of(request: TensorRequest, host: Host) -> str:
    """The ETag of a resolved request. It is revision 1's unless a correction bears on it."""
    revision = REVISION if _was_corrected(request) else 1
    return _hashed(request, revision, [_platform(request, host)])[0]


def revision_of(etag: str, request: TensorRequest, host: Host) -> int | None:
    """For an ETag that an earlier release gave this request, the arithmetic that it stands for."""
    platforms = [_platform(request, host)]
    if platforms == [REFERENCE_STREAM]:
        platforms += [host.devices["cpu"], *_REFERENCE_PLATFORMS]
    return 1 if etag in _hashed(request, 1, platforms) else None


def _was_corrected(request: TensorRequest) -> bool:
    specs = request.tensors
    for chain in interruptible(request.links.chains.values()):
        for before, after in pairwise(specs[link].resolved_dtype for link in chain):
            if before is DType.FLOAT64 and after.byte_length < 4:
                return True
    return any(spec.was_corrected for spec in interruptible(request.distinct.values()))


def _platform(request: TensorRequest, host: Host) -> str:
    if not request.uses_torch_generator:
        return ""
    return REFERENCE_STREAM if _is_reference(request, host) else host.devices[request.device]


def _is_reference(request: TensorRequest, host: Host) -> bool:
    draws = interruptible(request.distinct_draws)
    return request.device == "cpu" and all(map(host.is_reference, draws))


def _hashed(request: TensorRequest, revision: int, platforms: list[str]) -> list[str]:
    content = request.to_json(with_device=False)
    return [_digest(f"{revision}\n{platform}\n".encode() + content) for platform in platforms]


def _digest(text: bytes) -> str:
    cancel_point()
    return hashlib.sha256(text).hexdigest()[:32]
