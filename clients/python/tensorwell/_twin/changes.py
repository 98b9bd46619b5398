"""`--tiny`, `--layers` and `--set`, applied in that order to a model's configs."""

import copy
import difflib
import json
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from tensorwell._errors import UsageError, some
from tensorwell._twin.counts import renumber, resize_lists
from tensorwell._twin.layers import shortened_config
from tensorwell._twin.libraries.architecture import Architecture, Config
from tensorwell._twin.quantised import width_step
from tensorwell._twin.tiny import tiny_config, tiny_pipeline, without_head_sizes
from tensorwell_schemas.errors import shown

_ABSENT: Any = object()


@dataclass(frozen=True)
class Changes:
    tiny: bool
    layers: int | None
    settings: Mapping[str, Any]
    """By dotted key. In a pipeline, the first step is the part's subfolder."""
    unchecked: bool

    def __post_init__(self) -> None:
        if self.layers is not None and self.layers < 1:
            raise UsageError(f"layers must be at least 1, not {self.layers}")
        try:
            json.dumps({**self.settings})
        except (TypeError, ValueError) as error:
            raise UsageError(f"set: give keys and values that JSON can hold: {error}") from None

    def __bool__(self) -> bool:
        return bool(self.tiny or self.layers or self.settings)

    def applied(self, sources: Mapping[str, Architecture]) -> dict[str, Architecture]:
        """Both are by subfolder."""
        twins, settings = {**sources}, self._settings_by_place([*sources])
        if self.tiny:
            twins = _tiny(twins)
        for place, twin in twins.items():
            if self.layers:
                before = twin.completed()
                twin = _edited(twin, before, shortened_config(before, self.layers))
            if settings[place]:
                twin = self._with_settings(twin, settings[place])
            twins[place] = twin
        return twins

    def _settings_by_place(self, places: list[str]) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {place: {} for place in places}
        for key, value in json.loads(json.dumps({**self.settings})).items():
            place, _, rest = key.partition(".")
            if place and rest and place in found:
                found[place][rest] = value
            elif "" in found:
                found[""][key] = value
            else:
                raise UsageError(f"set: begin {shown(key)} with one of the parts {some(places)}")
        return found

    def _with_settings(self, twin: Architecture, settings: Mapping[str, Any]) -> Architecture:
        before = twin.completed()
        after = copy.deepcopy(before)
        self._assign(after, settings)
        resize_lists(before, after)
        renumber(after, before, after)
        self._assign(after, settings)  # What the caller said stands, even if it names a lost layer.
        config = _edited(twin, before, after).config
        for key, value in settings.items():  # So does a value that was the default.
            *path, leaf = key.split(".")
            _section(config, path)[leaf] = value
        return twin.of(config)

    def _assign(self, config: Config, settings: Mapping[str, Any]) -> None:
        for key, value in settings.items():
            *path, leaf = key.split(".")
            section = _section(config, path)
            # A library keeps a key that it does not know, so a misspelt one would change nothing.
            if leaf not in section and not self.unchecked:
                close = difflib.get_close_matches(leaf, section)
                hint = f"did you mean {some(close)}? " if close else ""
                detail = f"the config has no {shown(key)}; {hint}--unchecked adds it"
                raise UsageError(f"set: {detail}")
            section[leaf] = copy.deepcopy(value)


def _section(config: Config, path: list[str]) -> Config:
    for step in path:
        if config.get(step) is None:
            config[step] = {}
        if not isinstance(config := config[step], dict):
            raise UsageError(f"set: {shown(step)} holds no settings")
    return config


def _tiny(sources: Mapping[str, Architecture]) -> dict[str, Architecture]:
    configs = {place: source.completed() for place, source in sources.items()}
    with ExitStack() as stack:
        for source in sources.values():
            stack.enter_context(source.asking("shrink"))
        if [*configs] == [""]:
            after = {"": tiny_config(configs[""], multiple_of=width_step(configs[""]))}
        else:
            after = tiny_pipeline(configs)
    for config in after.values():
        renumber(config, config, config)  # Its layers are in order, but it may name lost heads.
    return {
        place: _edited(source, without_head_sizes(configs[place]), after[place])
        for place, source in sources.items()
    }


def _edited(source: Architecture, before: Config, after: Config) -> Architecture:
    """The config gains only what differs, so it keeps the spellings that other engines read."""
    return source.of(_patched(source.config, before, after))


def _patched(stated: Config, before: Config, after: Config) -> Config:
    patched = {k: copy.deepcopy(v) for k, v in stated.items() if k in after or k not in before}
    for key, value in after.items():
        if (old := before.get(key, _ABSENT)) == value:
            continue
        is_config = isinstance(value, dict) and isinstance(old, dict) and "model_type" in value
        if is_config and isinstance(stated.get(key), dict):
            value = _patched(stated[key], old, value)
        patched[key] = value
    return patched
