"""In a folder, `NAME.safetensors.spec.json` stands for the `NAME.safetensors` that it makes."""

from typing import TYPE_CHECKING

from tensorwell_schemas.errors import InvalidRequest

if TYPE_CHECKING:
    from tensorwell_schemas.plan import ResolvedPlan

SPEC_SUFFIX = ".spec.json"


def made_from(path: str) -> str | None:
    """The path of the file that this one is the spec of, if it is one."""
    return path.removesuffix(SPEC_SUFFIX) if path.endswith(f".safetensors{SPEC_SUFFIX}") else None


def require_repeatable(plan: "ResolvedPlan") -> None:
    """A spec that stands for a file must give the same bytes each time, on every machine."""
    if plan.request.distinct_draws and plan.request.rng != "portable":
        raise InvalidRequest('a spec in a repository needs "rng": "portable"')
    if plan.drew_its_seed:
        raise InvalidRequest('a spec in a repository needs a seed, such as "seed": 0')
