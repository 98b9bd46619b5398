"""ETags. Stored links and shards hold them, so one changes only if the bytes do."""

import hashlib

from tensorwell_schemas.devices import Host
from tensorwell_schemas.interruption import cancel_point, interruptible
from tensorwell_schemas.request import TensorRequest

REVISION = 1
"""The revision of every op whose bytes have never been corrected; see `Spec.revision`."""
REFERENCE_STREAM = "torch 2.16.0+cu132, x86_64 AVX2"
"""The name of the numbers that this build draws on the CPU, whichever torch draws them."""

# Release 0.1 put the machine's own torch in every ETag. These builds draw the reference stream.
_BUILDS = ("", "+cpu", "+cu126", "+cu128", "+cu129", "+cu130", "+cu132", "+cu134", "+xpu")
_REFERENCE_PLATFORMS = [
    f"torch 2.16.0{build}, x86_64 {capability}"
    for build in _BUILDS
    for capability in ("AVX2", "AVX512")
]


def etag_of(request: TensorRequest, host: Host) -> str:
    """The ETag of a resolved request."""
    if not request.uses_torch_generator:
        return _hashed(request, [""])[0]
    platform = REFERENCE_STREAM if _is_reference(request, host) else host.devices[request.device]
    return _hashed(request, [platform])[0]


def equivalents(request: TensorRequest, host: Host) -> list[str]:
    """The ETags that release 0.1 gave the same bytes, on this machine or on another."""
    if not (request.uses_torch_generator and _is_reference(request, host)):
        return []
    return _hashed(request, [host.devices["cpu"], *_REFERENCE_PLATFORMS])


def _is_reference(request: TensorRequest, host: Host) -> bool:
    draws = interruptible(request.distinct_draws)
    return request.device == "cpu" and all(map(host.is_reference, draws))


def _hashed(request: TensorRequest, platforms: list[str]) -> list[str]:
    revision = max(spec.revision or REVISION for spec in request.distinct.values())
    content = request.to_json(with_device=False)
    return [_digest(f"{revision}\n{platform}\n".encode() + content) for platform in platforms]


def _digest(text: bytes) -> str:
    cancel_point()
    return hashlib.sha256(text).hexdigest()[:32]
