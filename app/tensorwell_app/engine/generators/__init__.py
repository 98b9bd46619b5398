"""The generators, by the name that a request's `rng` gives."""

from collections.abc import Callable

from tensorwell_app.engine.generators.cuda import Cuda
from tensorwell_app.engine.generators.interface import Cost, Generator, Job
from tensorwell_app.engine.generators.portable import Portable
from tensorwell_app.engine.generators.torch_card import TorchCard, is_proved_for
from tensorwell_app.engine.generators.torch_cpu import TorchCpu, probes
from tensorwell_app.engine.generators.torch_whole import TorchWhole
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.request import Rng

__all__ = ["GENERATORS", "Cost", "Generator", "Job"]


def _torch(job: Job) -> Generator:
    if job.device.type != "cpu":
        return TorchCard(job) if is_proved_for(job) else TorchWhole(job)
    can_jump = all(map(probes.can_jump, interruptible(job.request.distinct_draws)))
    return TorchCpu(job) if can_jump else TorchWhole(job)


GENERATORS: dict[Rng, Callable[[Job], Generator]] = {
    Rng.TORCH: _torch,
    Rng.PORTABLE: Portable,
    Rng.CUDA: Cuda,
}
