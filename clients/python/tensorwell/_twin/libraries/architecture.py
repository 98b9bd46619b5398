"""What a twin asks of a model's own library."""

import importlib
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from tensorwell._errors import TensorwellError

if TYPE_CHECKING:
    import torch

Config = dict[str, Any]
"""The JSON of one config.json."""

_MOST_QUOTED = 400


class LibraryError(TensorwellError):
    """The library raised, or gave something that cannot be right."""


class MisfitError(Exception):
    """One part of a model gives what the next cannot take."""


class Verdict(NamedTuple):
    """The names that a loader complains of."""

    missing: set[str]
    unexpected: set[str]
    misshapen: set[str]


class Trial(NamedTuple):
    """One path through a model."""

    part: str
    calls: Sequence[Callable[[], Any]]
    """Each runs it on new random inputs. They differ in the inputs' form, and one must work."""
    is_certain: bool = False
    """Whether every such model takes these inputs, so that an error is the model's fault."""


class Architecture:
    """One of the library's own classes, and a config for it."""

    library: ClassVar[str]
    stem: ClassVar[str]
    """Of the weight files that its loader looks for."""

    def __init__(self, kind: Any, config: Config) -> None:
        self.kind, self.config = kind, config

    @classmethod
    def of(cls, config: Config) -> Self:
        """Raises LibraryError if the library has no class for it."""
        raise NotImplementedError

    @cached_property
    def skeleton(self) -> Any:
        """The model on the meta device."""
        with self.asking("build"):
            return self.built("meta")

    @contextmanager
    def asking(self, verb: str) -> Iterator[None]:
        """Silences the library, keeps the caller's random state, and translates any error."""
        import torch

        logs = importlib.import_module(f"{self.library}.utils.logging")
        level, has_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]), torch.no_grad():
            torch.default_generator.manual_seed(0)
            logs.set_verbosity(logging.CRITICAL)
            logs.disable_progress_bar()
            try:
                yield
            except TensorwellError:
                raise
            except Exception as error:
                cause = " ".join(f"{type(error).__name__}: {error}".split())[:_MOST_QUOTED]
                detail = f"{self.library} cannot {verb} {self.kind.__name__}: {cause}"
                raise LibraryError(detail) from error
            finally:
                logs.set_verbosity(level)
                if has_bars:
                    logs.enable_progress_bar()

    def completed(self) -> Config:
        """The config, with every setting that it leaves to a default."""
        raise NotImplementedError

    def named(self) -> Config:
        """The config, with the name of the class in it."""
        return self.config

    def built(self, device: str) -> Any:
        """The model with the library's own initial weights, and not quantised."""
        raise NotImplementedError

    def saved(self) -> "dict[str, torch.Tensor]":
        """What `save_pretrained` would write, on the meta device."""
        raise NotImplementedError

    def buffer(self, name: str) -> "torch.Tensor | None":
        """The values that the library gives a saved tensor that is not learnt, if it can tell."""
        return None

    def verdict(self, tensors: "Mapping[str, torch.Tensor]") -> Verdict:
        """On a checkpoint that is not quantised, from its tensors on the meta device."""
        raise NotImplementedError

    def require_quantiser(self) -> None:
        """Raises unless this machine can load the config's quantised format on its CPU."""
        raise NotImplementedError

    def loaded(self, folder: Path) -> tuple[Any, Verdict]:
        """From a folder that holds only the weights."""
        raise NotImplementedError

    def trials(self, model: Any) -> list[Trial]:
        raise NotImplementedError


def verdict_of(report: Mapping[str, Any]) -> Verdict:
    """From what `from_pretrained` gives for `output_loading_info`."""
    misshapen = {name for name, *_ in report["mismatched_keys"]}
    return Verdict({*report["missing_keys"]}, {*report["unexpected_keys"]}, misshapen)


def first_floats(output: Any) -> "torch.Tensor | None":
    import torch

    if isinstance(output, torch.Tensor):
        return output if output.is_floating_point() else None
    items = output.values() if isinstance(output, Mapping) else output
    found = map(first_floats, items) if isinstance(output, Mapping | list | tuple) else ()
    return next((tensor for tensor in found if tensor is not None), None)
