"""The files that a loader needs beside the weights: configs, the tokenizer, code and licences."""

import json
import logging
import posixpath
import re
from collections.abc import Container, Iterable, Iterator, Mapping

from tensorwell._errors import LOGGER
from tensorwell._storage.files import File
from tensorwell._storage.formats import is_index, is_safetensors, other_weights
from tensorwell._twin.sharing import Sharing
from tensorwell_schemas.errors import shown

_KINDS = {
    "config": r"""(config | params | model_index | modules | config_sentence_transformers
        | (adapter|generation|scheduler|sentence_\w+|quant|quantize|quantization|hf_quant)_config
        | quanto_qmap)\.json""",
    "tokenizer": r"""(tokenizer(_config)? | tekken | special_tokens_map | added_tokens | normalizer
        | (entity_|target_)?vocab | vocab-(src|tgt))\.json | (vocab|merges|dict)\.txt
        | (\w*tokenizer|spiece|sentencepiece(\.bpe)?|spm(_char)?|tiktoken)\.model(\.v\w+)?
        | bpe\.codes | [\w.-]+\.(spm|tiktoken)""",
    "processor": r"((audio_|image_|video_)?(pre)?processor|feature_extractor)_config\.json",
    "template": r"chat_template\.json | [\w.-]+\.jinja",
    "licence": r"([A-Z]+[-_])?(LICEN[SC]E|NOTICE|COPYING|USE_POLICY)([-_][\w.-]+)?(\.txt|\.md)?",
}
_NEEDED = re.compile("|".join(_KINDS.values()), re.VERBOSE)
_USUAL_SUBFOLDER = re.compile(r"\w*tokenizer(_\d+)?|additional_chat_templates")
_LISTS_OF_PARTS = ("model_index.json", "modules.json")
_NAMES_CODE = ("auto_map", "custom_pipelines")
_RELATIVE_IMPORT = re.compile(r"^\s*from\s+\.([\w.]*)\s+import\s+(\([^)]*|.*)", re.MULTILINE)
_MOST_BYTES = 128 * 2**20

_log = logging.getLogger(LOGGER)


def companions(files: Mapping[str, File], weights: Iterable[str], sharing: Sharing) -> list[str]:
    """The paths to copy, for a twin that has weights at these paths."""
    others = [path for path in files if not (is_safetensors(path) or is_index(path))]
    places = _places(files, weights)
    needed = [
        path
        for path in others
        if posixpath.dirname(path) in places and _NEEDED.fullmatch(posixpath.basename(path))
    ]
    for path in [path for path in needed if files[path].size > _MOST_BYTES]:
        _log.warning("%s is left out: it is over %d MiB", shown(path), _MOST_BYTES >> 20)
        needed.remove(path)
    for path in needed:  # The list grows, as code imports more code.
        needed += {code for code in _code_named_by(path, files) if code in files} - {*needed}
    chosen = [path for path in others if sharing.keeps(path) or path in needed]
    sharing.note("copied files", chosen)
    sharing.note("left out files", sorted({*others} - {*chosen}))
    return chosen


def has_tokenizer(paths: Iterable[str]) -> bool:
    names = map(posixpath.basename, paths)
    return any(re.fullmatch(_KINDS["tokenizer"], name, re.VERBOSE) for name in names)


def named_parts(files: Mapping[str, File], homes: Container[str] = ("",)) -> set[str]:
    """The subfolders that a pipeline's list of parts may name, for the lists in `homes`."""
    return {
        posixpath.join(posixpath.dirname(path), word)
        for path in files
        if posixpath.basename(path) in _LISTS_OF_PARTS and posixpath.dirname(path) in homes
        for word in _words(_json(files[path]))
    }


def _places(files: Mapping[str, File], weights: Iterable[str]) -> set[str]:
    """The folders that a loader reads. A part whose weights are in another format is left out."""
    twinned = {"", *map(posixpath.dirname, weights)}
    named = named_parts(files, twinned)
    foreign = {posixpath.dirname(path) for path in files if other_weights(path)} - twinned
    for place in sorted(named & foreign):
        _log.warning("%s is left out: it has no safetensors", shown(place))
    usual = filter(_USUAL_SUBFOLDER.fullmatch, map(posixpath.dirname, files))
    return {*twinned, *named, *usual} - foreign


def _code_named_by(path: str, files: Mapping[str, File]) -> Iterator[str]:
    """The paths at which the Python modules that this file names would be."""
    (home, name), modules = posixpath.split(path), []
    if name.endswith(".py"):
        text = files[path].read(0, _MOST_BYTES).decode(errors="replace")
        for module, imported in _RELATIVE_IMPORT.findall(text):
            modules += [module.replace(".", "/")] if module else re.findall(r"\w+", imported)
    elif name in _LISTS_OF_PARTS:
        words = [word.partition(".")[0] for word in _words(_json(files[path]))]
        modules = [*words, *(f"{part}/{word}" for part in words for word in words)]
    elif name.endswith("config.json") and isinstance(config := _json(files[path]), dict):
        classes = _words([config.get(key) for key in _NAMES_CODE])
        modules = [word.rpartition("--")[2].partition(".")[0] for word in classes]
    return (posixpath.join(home, f"{module}.py") for module in modules)


def _json(file: File) -> object:
    """None if it is not JSON, and then it names nothing."""
    try:
        return json.loads(file.read(0, _MOST_BYTES))
    except (ValueError, RecursionError):
        return None


def _words(value: object) -> Iterator[str]:
    """Every key and string in a JSON document."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _words(item)
