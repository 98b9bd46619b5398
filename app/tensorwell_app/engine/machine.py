"""This machine's devices, and what each may hold."""

import platform

import torch

from tensorwell_app.engine.reading import Reading
from tensorwell_app.memory import host_memory
from tensorwell_app.settings import Settings
from tensorwell_schemas.devices import Host
from tensorwell_schemas.errors import Busy
from tensorwell_schemas.limits import Limits, enforce, memory_limit_name
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.plan import Plan, make_plan
from tensorwell_schemas.request import Rng


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.torch_version = str(torch.__version__)
        capability = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
        devices = {"cpu": f"torch {self.torch_version}, {capability}"}
        self.capacity = {"cpu": settings.max_memory_bytes or host_memory() // 4}
        """For each device, the bytes that all requests together may hold."""
        for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
            name, gpu = f"cuda:{index}", torch.cuda.get_device_properties(index)
            devices[name] = (
                f"torch {self.torch_version}, {gpu.name}, {gpu.multi_processor_count} SMs"
            )
            self.capacity[name] = settings.max_gpu_memory_bytes or gpu.total_memory // 2
        self.host = Host(devices, settings.device)

    def read(self, plan: Plan, start: int, stop: int) -> Reading:
        reading = Reading(plan, start, stop)
        enforce(
            f"bytes of {reading.device} memory for tensors made whole",
            reading.memory,
            self.capacity[reading.device],
            memory_limit_name(reading.device),
            'use "rng": "portable", which needs none',
        )
        return reading

    def prove(self, device: str) -> None:
        """Make a tensor with each generator, compiling what that needs. Raises if it cannot."""
        spec = {"name": "proof", "op": "rand", "shape": [16]}
        for rng in Rng:
            request = validate_request({"rng": rng, "device": device, "tensors": [spec]})
            plan = make_plan(request, self.host, Limits())
            b"".join(Reading(plan, 0, plan.size))

    def is_sound(self, device: str) -> bool:
        try:
            self.prove(device)
        except Busy:
            return True
        except RuntimeError:
            return False
        return True

    def prepare_to_serve(self) -> None:
        # Blocks are small and each stream has a thread, so torch's own pool would only contend.
        torch.set_num_threads(1)
        for device in {"cpu", self.host.resolve("default")}:
            self.prove(device)
