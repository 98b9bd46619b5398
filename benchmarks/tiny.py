"""`make bench-tiny`: `twin --tiny` of every causal language model in transformers, and others."""

import logging
import re
import statistics
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import diffusers
import torch
import transformers

from benchmarks.report import Target, command_line, conclude, table
from tests.support import tiny_models as models
from tests.support import tiny_pipelines as pipelines

Kind = Literal["causal", "other", "pipeline"]


class Case(NamedTuple):
    kind: Kind
    name: str
    make: Callable[[Path], Any]
    run: Callable[[Path], Any]


class Result(NamedTuple):
    case: Case
    outcome: Literal["works", "refused", "fails after exit 0"]
    reason: str = ""
    parameters: int = 0
    megabytes: float = 0


def cases(only: list[str]) -> Iterator[Case]:
    for name, model_class in models.CAUSAL.items():
        if (not only or name in only) and models.builds(name):
            make = partial(models.make_tiny, name, model_class)
            yield Case("causal", name, make, models.run_causal)
    for name, model_class in models.OTHERS.items():
        if not only or model_class in only:
            make = partial(models.make_tiny, name, model_class)
            yield Case("other", model_class, make, partial(models.run_other, model_class))
    for name in pipelines.PIPELINES:
        if not only or name in only:
            make = partial(pipelines.make_tiny_pipeline, name)
            yield Case("pipeline", name, make, pipelines.run_pipeline)


def tried(case: Case) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        command, twin = case.make(Path(folder)), Path(folder, "twin")
        if command.returncode:
            message = command.stderr.strip().splitlines()[-1]
            return Result(case, "refused", re.sub(r".*its proof: |\. Nothing was .*", "", message))
        try:
            model = case.run(twin)
        except Exception as error:
            return Result(case, "fails after exit 0", " ".join(repr(error).split()))
        size = sum(path.stat().st_size for path in twin.rglob("*.safetensors"))
    parameters = models.outside_vocabulary(model) if case.kind == "causal" else 0
    return Result(case, "works", parameters=parameters, megabytes=size / 1e6)


def targets(results: list[Result]) -> Iterator[Target]:
    working = [result for result in results if result.outcome == "works"]
    if causal := [result for result in working if result.case.kind == "causal"]:
        count = sum(result.case.kind == "causal" for result in results)
        what = f"causal language models that load and generate ({len(causal)} of {count})"
        yield Target(what, 100 * len(causal) / count, 90, unit="%")
        median = statistics.median(result.parameters for result in causal) / 1e6
        yield Target("their median parameters outside the vocabulary", median, 3, True, "million")
        median = statistics.median(result.megabytes for result in causal)
        yield Target("their median size in float32, vocabulary included", median, unit="MB")
    for kind, what, least in (
        ("other", "vision-language, encoder-decoder and audio models that run", 10),
        ("pipeline", "diffusers pipelines that make a picture", 2),
    ):
        yield Target(what, sum(result.case.kind == kind for result in working), least, unit="")
    failed = sum(result.outcome == "fails after exit 0" for result in results)
    yield Target("twins that exit 0 and then fail", failed, 0, True, "")


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("only", nargs="*", help="causal model types, or other models' classes")
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    for library in (transformers, diffusers):
        library.utils.logging.set_verbosity(logging.ERROR)
        library.utils.logging.disable_progress_bar()
    results = []
    for case in cases(options.only):
        results.append(result := tried(case))
        print(case.name, result.outcome, result.reason, file=sys.stderr)
    rows = [
        [result.case.name, result.outcome, f"`{result.reason.replace('`', '')}`"]
        for result in results
        if result.outcome != "works"
    ]
    versions = f"transformers {transformers.__version__} and diffusers {diffusers.__version__}"
    preface = f"With {versions}.\n\n{table(['Model', 'Outcome', 'Reason'], rows)}"
    return conclude("tiny", preface, [*targets(results)], options.write)


if __name__ == "__main__":
    sys.exit(main())
