"""Whether `check` passes right ports and names planted faults, and what `trace` and it cost."""

import copy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
import transformers

import tensorwell as tw
from benchmarks.report import Target, command_line, conclude, machine, table
from tests.support import ports
from tests.support.architectures import PUBLISHED, RANDOM, built

PRECISIONS = (torch.float32, torch.bfloat16, torch.float16)
EXPORTED = ("BERT", "ViT", "ConvNeXt", "ResNet", "all-MiniLM-L6-v2")
"""Those that ONNX Runtime runs too."""


class Trial(NamedTuple):
    architecture: str
    port: str
    dtype: torch.dtype
    fault_at: str | None
    report: tw.Report

    @property
    def is_right(self) -> bool:
        """Whether the verdict is."""
        return self.report.first == self.fault_at

    @property
    def share(self) -> float:
        """The faulty tensor's error as a share of its limit, or the largest of a right port's."""
        errors = [
            e for e in self.report.errors or [] if self.fault_at in (None, e.name) and e.limit
        ]
        return max(max(e.error / e.limit, e.worst_row / e.row_limit) for e in errors)


def trials(architecture: str, trace: Path) -> Iterator[Trial]:
    model, inputs = built(architecture)
    tw.trace(model, inputs, trace)
    for dtype in PRECISIONS:
        port, trial = ports.in_dtype(model, dtype), partial(Trial, architecture)
        outputs = ports.outputs_of(port, inputs)
        yield trial("eager", dtype, None, ports.verdict(outputs, trace))
        naive = ports.outputs_of(port, inputs, naive=True)
        yield trial("naive sums", dtype, None, ports.verdict(naive, trace))
        for kind, fault in ports.FAULTS.items():
            faulty, name = ports.planted(port, fault, outputs)
            if faulty:
                yield trial(
                    kind, dtype, name, ports.verdict(ports.outputs_of(faulty, inputs), trace)
                )
    if architecture in EXPORTED:
        outputs = ports.onnx_runtime_outputs(model, inputs)
        yield trial("ONNX Runtime", torch.float32, None, ports.verdict(outputs, trace))


def summary(results: list[Trial]) -> str:
    def cell(port: str, dtype: torch.dtype) -> str:
        if not (some := [t for t in results if (t.port, t.dtype) == (port, dtype)]):
            return ""
        shares = [trial.share for trial in some]
        bound = f"≥ {min(shares):,.2f}" if some[0].fault_at else f"≤ {max(shares):.2f}"
        return f"{sum(trial.is_right for trial in some)} of {len(some)}; {bound}"

    kinds = {f"right: {port}": port for port in ("eager", "naive sums", "ONNX Runtime")}
    kinds |= {f"{'gross' if f.is_gross else 'small'}: {k}": k for k, f in ports.FAULTS.items()}
    rows = ([label, *(cell(port, dtype) for dtype in PRECISIONS)] for label, port in kinds.items())
    return table(["Port", "float32", "bfloat16", "float16"], rows)


def verdict_targets(results: list[Trial]) -> Iterator[Target]:
    wrong = [trial for trial in results if not trial.is_right]
    faults = [trial for trial in wrong if trial.fault_at]
    for what, missed in {
        "right ports that fail": [trial for trial in wrong if not trial.fault_at],
        "float32 faults not named at their layer": [t for t in faults if t.dtype is torch.float32],
        "gross 16-bit faults not named at their layer": [
            t for t in faults if t.dtype is not torch.float32 and ports.FAULTS[t.port].is_gross
        ],
    }.items():
        for trial in missed:
            print(*trial[:4], trial.share, trial.report.differences[:1], file=sys.stderr)
        yield Target(what, len(missed), 0, at_most=True, unit="")


def trace_time(architecture: str, inputs: torch.Tensor, path: Path) -> Target:
    model, _ = built(architecture)

    @torch.no_grad()
    def plain() -> None:
        for dtype in (torch.float64, *PRECISIONS):
            copy.deepcopy(model).to(dtype)(
                inputs.to(dtype) if inputs.is_floating_point() else inputs
            )

    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    ratios = [seconds(lambda: tw.trace(model, inputs, path)) / seconds(plain) for _ in range(3)]
    what = f"`trace` of {architecture} on {[*inputs.shape]}, to four plain runs"
    return Target(what, statistics.median(ratios), 1.5, at_most=True)


def check_memory(mebibytes: int, path: Path) -> Target:
    tw.trace(torch.nn.Identity(), torch.randn(mebibytes * 128, 1024), path)
    code = f"import tensorwell as tw; assert tw.check({str(path)!r}, {str(path)!r}).ok; "
    code += "print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", code], text=True)
    peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
    return Target(f"`check`'s memory, {mebibytes} MiB trace", peak, 128, at_most=True, unit="MiB")


def main() -> int:
    write = command_line(__doc__).parse_args().write
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.safetensors")
        costs = [check_memory(size, path) for size in (16, 256)]
        costs += [
            trace_time("all-MiniLM-L6-v2", torch.randint(3, 512, (2, 128)), path),
            trace_time("dinov2-small", torch.randn(1, 3, 224, 224), path),
        ]
        results = [trial for name in RANDOM | PUBLISHED for trial in trials(name, path)]
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    preface = f"{machine()}, {versions}.\n\n{summary(results)}"
    return conclude("ports", preface, [*verdict_targets(results), *costs], write)


if __name__ == "__main__":
    sys.exit(main())
