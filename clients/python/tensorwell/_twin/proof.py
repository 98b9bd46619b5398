"""Holding a twin to its model's own library, before any of its files appears."""

import math
import posixpath
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tensorwell._errors import MissingPackageError, TensorwellError, some
from tensorwell._twin.counts import sections
from tensorwell._twin.layout import laid_out
from tensorwell._twin.libraries.architecture import (
    Architecture,
    Config,
    LibraryError,
    MisfitError,
    Trial,
    Verdict,
    first_floats,
)
from tensorwell._twin.model import NUMBER, SourceModel, module_of
from tensorwell._twin.parts import Part, architecture_for
from tensorwell._twin.quantised import quantised_like
from tensorwell_schemas.errors import shown

if TYPE_CHECKING:
    import torch

MOST_RUN_BYTES = 2**30
"""A larger twin is not loaded, so that making one takes little memory."""

Write = Callable[[Path], None]
"""Puts the twin's weights in a folder, under the names that a loader looks for."""

_SAME = "names and shapes are the source's"


class ProofError(TensorwellError):
    """The twin is not sound."""


def prove(part: Part, config: Config, size: int, write: Write) -> str:
    """Says what was proved. `config` is the twin's, and `size` that of its weights."""
    try:
        if part.architectures:
            source, twin = part.architectures
            return _of_new_layout(part, source, twin.of(config), size, write)
        return _of_same_layout(part, config, size, write)
    except (ProofError, LibraryError) as error:
        name = shown(posixpath.join(part.place, part.stem))
        remedy = "Nothing was written; --unchecked writes the twin with no proof"
        raise ProofError(f"{name} fails its proof: {str(error).rstrip('.')}. {remedy}") from error


def _of_same_layout(part: Part, config: Config, size: int, write: Write) -> str:
    """Any loader takes its names and shapes as it takes the source's, so only its values matter."""
    if size > MOST_RUN_BYTES:
        return f"{_SAME}; not run, as it is over {MOST_RUN_BYTES >> 30} GiB"
    try:
        twin, allowed = architecture_for(part.stem, config), None
        if _is_quantised(config):
            twin.require_quantiser()
        else:
            allowed = _accepted(twin.of({**part.model.config}), part.model)
    except LibraryError as error:
        return f"{_SAME}; not run, as {error}"
    return _loaded_and_run(twin, twin, allowed, write, _SAME)


def _of_new_layout(
    part: Part, source: Architecture, twin: Architecture, size: int, write: Write
) -> str:
    _require_tokens(source.completed(), twin.completed())
    allowed, obstacle = Verdict(set(), set(), set()), None
    try:
        if _is_quantised(twin.config):
            twin.require_quantiser()
            # A loader that has no use for one of the source's names says so of the source too.
            allowed.unexpected.update(part.source.entries if part.source else ())
        elif part.source:
            allowed = _accepted(source, part.source)
    except LibraryError as error:
        obstacle = error
    if not (obstacle or _is_quantised(twin.config)):
        _require_no_worse(twin.verdict(_on_meta(part.model)), allowed)
        proved = f"{twin.library} accepts its names and shapes"
    elif part.source:
        _require_reproduced(source, part.source)
        proved = "its layout, at the source's size, gives the source's names and shapes"
    else:
        raise ProofError(
            "only the source's weights show which layers are quantised, and how. Give the whole "
            "checkpoint, or --set quantization_config=null"
        )
    if size > MOST_RUN_BYTES:
        _require_shapes_to_fit(source, twin)
        return f"{proved}; not run, as it is over {MOST_RUN_BYTES >> 30} GiB"
    if obstacle is None:
        return _loaded_and_run(source, twin, allowed, write, proved)
    if 4 * sum(math.prod(tensor.shape) for tensor in twin.saved().values()) <= MOST_RUN_BYTES:
        with twin.asking("build"):
            model = twin.built("cpu")
        if not _untried(source, twin, model):
            proved += f", and its config runs in {twin.library}"
    return f"{proved}; its weights were not loaded, as {obstacle}"


def _is_quantised(config: Config) -> bool:
    return any(section.get("quantization_config") for _, section in sections(config))


def _accepted(source: Architecture, model: SourceModel) -> Verdict:
    """What the library says of the source. Raises LibraryError if that is a rejection."""
    verdict = source.verdict(_on_meta(model))
    if verdict.misshapen or 2 * len(verdict.missing) > len(model.entries):
        raise LibraryError(f"{source.library} rejects the source's names or shapes")
    return verdict


def _on_meta(model: SourceModel) -> "dict[str, torch.Tensor]":
    import torch

    return {
        name: torch.empty(entry.shape, dtype=getattr(torch, entry.dtype.value), device="meta")
        for name, entry in model.entries.items()
    }


def _require_no_worse(verdict: Verdict, allowed: Verdict) -> None:
    for complaint, names, excused in zip(Verdict._fields, verdict, allowed, strict=True):
        kinds = {NUMBER.sub("", name) for name in excused}
        if new := sorted(name for name in names if NUMBER.sub("", name) not in kinds):
            raise ProofError(f"its loader finds {some(new, 3)} {complaint}")


def _require_reproduced(source: Architecture, stored: SourceModel) -> None:
    """The source may hold more modules than the library builds, such as a draft head."""
    rebuilt = quantised_like(stored, source, laid_out(source, stored))
    ours = {name: entry.shape for name, entry in rebuilt.entries.items()}
    modules = {*map(module_of, ours)}
    theirs = {
        name: entry.shape for name, entry in stored.entries.items() if module_of(name) in modules
    }
    if wrong := sorted({name for name, _ in ours.items() ^ theirs.items()}):
        detail = f"{source.library}'s layout does not give the source's {some(wrong, 3)}"
        raise ProofError(f"{detail}, so it cannot be trusted at another size")


def _require_tokens(before: Config, after: Config) -> None:
    """A token that stands for an image, say, is the only way to that tower."""
    if lost := sorted(_stray_tokens(after) - _stray_tokens(before)):
        raise ProofError(f"{some(lost)} would be outside its vocabulary")


def _stray_tokens(config: Config) -> set[str]:
    text = config.get("text_config") or config
    return {
        ".".join([*path, key])
        for path, section in sections(config)
        if type(count := section.get("vocab_size") or text.get("vocab_size")) is int
        for key, value in section.items()
        if key.endswith(("token_id", "token_index"))
        for token in (value if isinstance(value, list) else [value])
        if type(token) is int and token >= count
    }


def _loaded_and_run(
    source: Architecture,
    twin: Architecture,
    allowed: Verdict | None,
    write: Write,
    proved: str,
) -> str:
    """`source` is `twin` itself if the architecture is unchanged."""
    with tempfile.TemporaryDirectory(prefix="tensorwell-proof-") as folder:
        try:
            write(Path(folder))
        except MissingPackageError:
            return f"{proved}; not run, as there is no engine or server to make its weights"
        model, verdict = twin.loaded(Path(folder))
        if allowed:
            _require_no_worse(verdict, allowed)
        untried = _untried(source, twin, model)
    if "the model" in untried:
        return f"loads in {twin.library}; not run, as it takes none of the inputs tried"
    rest = "".join(f"; {part} was not run" for part in untried)
    return f"loads and runs in {twin.library}{rest}"


def _untried(source: Architecture, twin: Architecture, model: Any) -> list[str]:
    """Runs every part of the model, and names those that take none of our inputs."""
    untried = []
    for trial in twin.trials(model):
        try:
            first, second = _outputs(twin, trial.calls)
        except LibraryError as error:
            is_changed = source is not twin
            if (is_changed and trial.is_certain) or _source_does_better(source, trial, error):
                raise
            untried.append(trial.part)
            continue
        if not (first.isfinite().all() and second.isfinite().all()):
            raise ProofError(f"the output of {trial.part} is not finite")
        if first.equal(second):
            raise ProofError(f"the output of {trial.part} does not depend on its input")
    return untried


def _require_shapes_to_fit(source: Architecture, twin: Architecture) -> None:
    """A run on the meta device needs no weights, and finds sizes that do not agree."""
    for trial in twin.trials(twin.skeleton):
        try:
            _outputs(twin, trial.calls)
        except LibraryError as error:
            if _source_does_better(source, trial, error):
                raise


def _outputs(
    architecture: Architecture, calls: Iterable[Callable[[], Any]]
) -> "tuple[torch.Tensor, torch.Tensor]":
    """For two inputs, from the first call that works."""
    errors = []
    for call in calls:
        try:
            with architecture.asking("run"):
                first, second = first_floats(call()), first_floats(call())
            if first is not None and second is not None:
                return first, second
        except LibraryError as error:
            errors.append(error)
    raise max(errors, key=_is_misfit, default=LibraryError("it gives no floats"))


def _source_does_better(source: Architecture, trial: Trial, error: LibraryError) -> bool:
    """Tells a fault of the twin from inputs that such a model never takes."""
    try:
        alike = [each for each in source.trials(source.skeleton) if each.part == trial.part]
        _outputs(source, [call for each in alike for call in each.calls])
    except LibraryError as theirs:
        return _is_misfit(error) and not _is_misfit(theirs)
    return True


def _is_misfit(error: LibraryError) -> bool:
    return isinstance(error.__cause__, MisfitError)
