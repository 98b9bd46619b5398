"""The checkpoints of a twin, each with its tensors and config beside its source's."""

import logging
import posixpath
from dataclasses import dataclass, field

from tensorwell._errors import LOGGER, TensorwellError, some
from tensorwell._storage.checkpoints import Checkpoint, ModelFiles
from tensorwell._storage.formats import CONFIG
from tensorwell._twin.changes import Changes
from tensorwell._twin.companions import named_parts
from tensorwell._twin.layers import cut_by_name, long_stacks, warn_of_losses
from tensorwell._twin.layout import laid_out
from tensorwell._twin.libraries.architecture import Architecture, Config, LibraryError
from tensorwell._twin.libraries.finding import architecture_of
from tensorwell._twin.model import SourceModel
from tensorwell._twin.quantised import quantised_like, unknown_format
from tensorwell._twin.sources import json_object, stored_model
from tensorwell_schemas.errors import shown

_log = logging.getLogger(LOGGER)


@dataclass
class Part:
    place: str
    """Its subfolder."""
    stem: str
    checkpoint: Checkpoint | None
    source: SourceModel | None
    """Like `checkpoint`, None if the source has only a config."""
    model: SourceModel
    architectures: tuple[Architecture, Architecture] | None = None
    """The source's and the twin's, if the library laid the twin out."""
    cut: dict[str, int] = field(default_factory=dict)
    """The stacks that were cut by name."""


def parts_of(source: ModelFiles, changes: Changes, headers_only: bool) -> list[Part]:
    if not source.checkpoints:
        return _from_configs(source, changes)
    parts = []
    for checkpoint in source.checkpoints:
        model = stored_model(checkpoint, headers_only)
        if not changes.unchecked and (words := unknown_format(model)):
            raise TensorwellError(
                f"the quantised format ({words}) is not known, so a twin's weights may not decode. "
                "Start from the unquantised model, or pass --unchecked to fill it with random bits"
            )
        parts.append(Part(checkpoint.place, checkpoint.stem, checkpoint, model, model))
    if changes.tiny or changes.settings or (changes.layers and not changes.unchecked):
        return _changed(parts, named_parts(source.files), changes)
    for part in parts:
        if changes.layers:
            whole = part.model
            part.model, part.cut = cut_by_name(whole, changes.layers)
            warn_of_losses(whole, {**whole.config}, part.model, changes.layers)
    return parts


def architecture_for(stem: str, config: Config) -> Architecture:
    """Raises LibraryError unless a library would load weight files with this stem."""
    architecture = architecture_of(config)
    if stem.partition(".")[0] != architecture.stem:
        raise LibraryError(f"{architecture.library} does not load files named {shown(stem)}")
    return architecture


def _from_configs(source: ModelFiles, changes: Changes) -> list[Part]:
    sources = {}
    for place in sorted({"", *named_parts(source.files)}):
        if file := source.files.get(posixpath.join(place, CONFIG)):
            try:
                found = architecture_of(json_object(file))
                sources[place] = found.of(found.named())
            except LibraryError as error:
                if not place and "model_index.json" in source.files:
                    continue
                if place and "modules.json" in source.files:  # Such as pooling, with no weights.
                    continue
                detail = f"with no safetensors, only a library can lay out a twin, but {error}"
                raise TensorwellError(f"{file.name}: {detail}") from None
    if not sources:
        raise TensorwellError("the source has no safetensors, and no config of a model")
    parts = []
    for place, twin in changes.applied(sources).items():
        model, before = laid_out(twin, None), sources[place]
        parts.append(Part(place, twin.stem, None, None, model, (before, twin)))
        if changes.layers and not changes.tiny:
            warn_of_losses(laid_out(before, None), before.completed(), model, changes.layers)
    return parts


def _changed(parts: list[Part], needed: set[str], changes: Changes) -> list[Part]:
    known, unknown, sources = [], [], {}
    for part in parts:
        try:
            sources[part.place] = architecture_for(part.stem, {**part.model.config})
            known.append(part)
        except LibraryError as error:
            unknown.append((part, error))
    left_out = []
    for part, reason in unknown:
        is_cut = changes.layers and long_stacks(part.model, changes.layers)
        if known and (part.place in sources or part.place not in needed):
            left_out.append(posixpath.join(part.place, part.stem))
        elif not known or is_cut or changes.tiny or changes.settings:
            raise _unchangeable(part, reason, changes)
    if left_out:
        _log.warning("%s: left out, as no library can give their new layout", some(left_out))
    twins = changes.applied(sources)
    for part in known:
        before, twin, whole = sources[part.place], twins[part.place], part.model
        is_only_cut = not (changes.tiny or changes.settings)
        if twin.config != before.config:
            plain = laid_out(twin, whole, shares_tables=is_only_cut)
            part.model = quantised_like(whole, before, plain)
            part.architectures = before, twin
        if changes.layers and not changes.tiny:
            warn_of_losses(whole, before.completed(), part.model, changes.layers)
    return [part for part in parts if posixpath.join(part.place, part.stem) not in left_out]


def _unchangeable(part: Part, reason: LibraryError, changes: Changes) -> TensorwellError:
    name = shown(posixpath.join(part.place, part.stem))
    detail = f"{name}: only the model's own library can change its architecture, but {reason}"
    if changes.tiny or changes.settings:
        return TensorwellError(f"{detail}. Without --tiny and --set, a twin needs no library")
    return TensorwellError(
        f"{detail}. Use a library that knows the model, "
        "or pass --unchecked to cut layers by their names, with no proof"
    )
