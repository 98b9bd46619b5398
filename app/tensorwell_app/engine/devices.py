"""This machine's devices. A GPU is left untouched until something asks for it."""

import logging
import platform
import threading
from functools import cached_property

import torch

from tensorwell_app.cgroups import host_memory
from tensorwell_app.engine import cards
from tensorwell_app.settings import Settings

log = logging.getLogger("tensorwell")
# torch raises AssertionError for a GPU that the driver lists and CUDA does not.
_FAILURES = cards.CardFailed, RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError


class Devices:
    def __init__(self, settings: Settings) -> None:
        capability = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
        self.platforms = {"cpu": f"torch {torch.__version__}, {capability}"}
        """For each device that is ready, what torch's random stream depends on there."""
        self.capacity = {"cpu": settings.max_memory_bytes or host_memory() // 4}
        """For each device that is ready, the bytes that all requests together may hold."""
        self.kernels: dict[str, cards.Kernels] = {}
        """For each GPU that is ready, what its check chose."""
        self.unusable: dict[str, str] = {}
        """For each GPU that failed its check, the reason."""
        self.limits_the_process = False
        """Whether torch's allocator is held to the capacity, as only a server's may be."""
        self._gpu_capacity = settings.max_gpu_memory_bytes
        self._looked_for, self._lock = {"cpu"}, threading.Lock()

    def offered(self) -> list[str]:
        """Every device that has not failed a check."""
        return ["cpu", *(name for name in self._gpus if name not in self.unusable)]

    @cached_property
    def _gpus(self) -> list[str]:
        # Unlike `torch.cuda.is_available`, this leaves CUDA unstarted, so the process can fork.
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]

    def is_settled(self, name: str) -> bool:
        """Whether `prepare` would return at once."""
        return name in self._looked_for

    def prepare(self, name: str) -> None:
        """Check a GPU, once. That takes seconds, and puts it in `platforms` or in `unusable`."""
        if self.is_settled(name):
            return
        with self._lock:
            if not self.is_settled(name) and name in self.offered():
                self._check(name)
            # A caller can name any number of GPUs that do not exist, so those are not remembered.
            if name in (*self.platforms, *self.unusable, "cuda:0"):
                self._looked_for.add(name)

    def _check(self, name: str) -> None:
        try:
            gpu = torch.cuda.get_device_properties(name)
            capacity = min(self._gpu_capacity or gpu.total_memory // 2, gpu.total_memory)
            kernels = cards.check(name, capacity)
            if self.limits_the_process:
                # At this limit the allocator frees what it has cached, instead of growing.
                torch.cuda.set_per_process_memory_fraction(capacity / gpu.total_memory, name)
        except _FAILURES as error:
            self.unusable[name] = cards.reason_of(error)
            log.warning(f"{name} is not offered: {self.unusable[name]}")
            return
        if kernels.portable != cards.FUSED:
            log.warning(f"{name} makes portable draws by {kernels.portable}")
        if kernels.torch != cards.ANYWHERE:
            log.warning(f"{name} makes torch's draws {kernels.torch}")
        self.kernels[name], self.capacity[name] = kernels, capacity
        self.platforms[name] = (
            f"torch {torch.__version__}, {gpu.name}, {gpu.multi_processor_count} SMs"
        )
