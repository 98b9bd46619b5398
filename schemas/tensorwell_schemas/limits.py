"""The limits that arithmetic on a request can check."""

from dataclasses import dataclass

from tensorwell_schemas.errors import Fault, TooLarge

# What safetensors readers can open. These are not settings.
MAX_RANK = 32
MAX_HEADER_BYTES = 100_000_000
MAX_ELEMENTS = 2**63 - 1


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = 16 * 2**20
    max_tensors: int = 100_000
    max_generated_bytes: int = 2**40
    max_replay_bytes: int = 8 * 2**30


# These limits are for work that no other caller shares. The header's limit bounds the count of
# tensors. A pebibyte is beyond any model, so that limit stops only a mistyped shape.
OFFLINE = Limits(max_body_bytes=2**62, max_tensors=2**62, max_generated_bytes=2**50)


def enforce(what: str, amount: int, limit: int, name: str, remedy: str, at: str = "") -> None:
    """Refuse an amount past its limit, naming the limit."""
    if amount > limit:
        figure = f"{amount:,}" if amount < 10**30 else f"over 2^{amount.bit_length() - 1}"
        detail = f"{what}: {figure} is past the limit of {limit:,} ({name}); {remedy}"
        raise TooLarge(detail, [Fault(at, detail)] if at else [])


def enforce_rank(rank: int, at: str = "") -> None:
    enforce("rank", rank, MAX_RANK, "max_rank", "merge some dimensions", at)


def enforce_tensors(count: int, limits: Limits, at: str = "/tensors") -> None:
    remedy = "ask for fewer, or for one part with `take`"
    enforce("tensors after splitting", count, limits.max_tensors, "max_tensors", remedy, at)


def enforce_body(size: int, limits: Limits) -> None:
    remedy = "spread the tensors over several requests"
    enforce("bytes of request", size, limits.max_body_bytes, "max_body_bytes", remedy)


def memory_limit_name(device: str) -> str:
    return "max_memory_bytes" if device == "cpu" else "max_gpu_memory_bytes"
