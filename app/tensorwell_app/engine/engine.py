"""What the server and `Local` use: this machine as a host for plans, and readers of those."""

import torch

from tensorwell_app.engine.devices import Devices
from tensorwell_app.engine.generators.torch_cpu import probes
from tensorwell_app.engine.pipeline import Pipeline
from tensorwell_app.engine.reader import Reader
from tensorwell_app.scheduling.cancelling import CancelToken
from tensorwell_app.scheduling.cores import cores
from tensorwell_app.settings import Settings
from tensorwell_schemas.devices import Host
from tensorwell_schemas.errors import Busy
from tensorwell_schemas.limits import Limits, enforce, memory_limit_name
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.plan import ResolvedPlan, make_plan

# More threads would only wait for the request's one socket or disk.
_MOST_THREADS_BY_DEFAULT = 8


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.torch_version = str(torch.__version__)
        self.threads = settings.threads or min(cores.count, _MOST_THREADS_BY_DEFAULT)
        self.devices = devices = Devices(settings)
        self.host = Host(
            devices.platforms,
            settings.device,
            probes.draws_reference_stream,
            devices.unusable,
            devices.prepare,
            devices.offered,
        )

    def reader(
        self, plan: ResolvedPlan, start: int, stop: int, token: CancelToken | None = None
    ) -> Reader:
        reader = Reader(plan, start, stop, token=token)
        enforce(
            f"bytes of {reader.device} memory for tensors made whole",
            reader.memory,
            self.devices.capacity[reader.device],
            memory_limit_name(reader.device),
            'use "rng": "portable", which needs none',
        )
        return reader

    def pipeline(self, reader: Reader) -> Pipeline:
        return Pipeline(reader, self.threads)

    def kernels(self) -> dict[str, str]:
        """For each kind of draw in torch's CPU stream, whether our kernel or torch makes it."""
        return probes.report()

    def try_device(self, device: str) -> None:
        """Make a tensor on the device, large enough to load the commonest kernel, or raise."""
        spec = {"name": "trial", "op": "rand", "shape": [2**16]}
        request = validate_request({"device": device, "tensors": [spec]})
        plan = make_plan(request, self.host, Limits())
        Reader(plan, 0, plan.size).read()

    def is_working(self, device: str) -> bool:
        try:
            self.try_device(device)
        except Busy:
            return True
        except RuntimeError:
            return False
        return True

    def prepare_to_serve(self) -> None:
        # Streams have their own threads, and torch's pool would only compete with them.
        torch.set_num_threads(1)
        self.devices.limits_the_process = True
        probes.report()  # Runs every probe now, so that no request waits for one.
        for device in {"cpu", self.host.resolve("default")}:
            self.try_device(device)
