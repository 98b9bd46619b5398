"""The rows of `make bench` that need a GPU."""

from collections.abc import Callable, Mapping
from statistics import median

import torch

from benchmarks.measures import timed
from benchmarks.report import Target
from tensorwell_app.engine import cards
from tensorwell_app.engine.generators import portable
from tensorwell_app.engine.generators.portable.rules import Key, rule_of
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.patches import Patch

_ELEMENTS = 2**28


def targets(rate: Mapping[str, float], time: Mapping[str, float]) -> list[Target]:
    """Empty with no GPU. The arguments hold the trials of `benchmarks.server`, by name."""
    if not torch.cuda.is_available():
        return []
    kernels = cards.check_portable("cuda:0")
    return [
        Target(
            f"portable rand ({kernels}) / torch.rand, on the GPU",
            on_device(torch.device("cuda:0"), _ELEMENTS),
            0.5,
        ),
        *(
            Target(f"{name} / bare socket", rate[name] / rate["bare socket"], 0.8)
            for name in ("CUDA portable rand", "CUDA torch rand")
        ),
        Target(
            "time for the last MiB of 512 GiB / all of 1 GiB, CUDA torch",
            time["last MiB, CUDA torch"] / time["CUDA torch rand"],
            0.1,
            True,
        ),
    ]


def on_device(device: torch.device, elements: int) -> float:
    """Our rate over torch's, each filling the same tensor with no copy to the host."""
    spec = {"name": "x", "op": "rand", "shape": [elements]}
    draw = validate_request({"rng": "portable", "tensors": [spec]}).draws[0]
    source = portable.on_gpu(draw, rule_of(draw), Key(0, 0), device)
    out = torch.empty(elements, device=device)

    def seconds(fill: Callable[[], object]) -> float:
        # Reading an element waits for the device. The median leaves out the first, cold round.
        return median(timed(lambda: (fill(), out[-1].item())).seconds for _ in range(11))

    ours = seconds(lambda: source(Patch.whole(elements), out.view(torch.uint8)))
    return seconds(out.uniform_) / ours
