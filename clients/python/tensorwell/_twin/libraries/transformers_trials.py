"""Random inputs for a model of transformers, chosen by the names of its parameters."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch

from tensorwell._twin.libraries.architecture import MisfitError, Trial, first_floats

_LENGTH = 8
_MEDIA = ("pixel_values", "input_features", "input_values")


def trials_of(model: Any) -> list[Trial]:
    takes = _parameters(model.forward)
    known = [name for name in ("input_ids", *_MEDIA) if name in takes]
    main = [name for name in known if name == model.main_input_name]
    calls = [partial(_forward, model, names) for names in (main, known) if names]
    is_text = main == ["input_ids"] and (model.can_generate() or known == main)
    trials = [Trial("the model", calls[: 1 if main == known else 2], is_certain=is_text)]
    if is_text and model.can_generate():
        for part, method in (("vision", "get_image_features"), ("audio", "get_audio_features")):
            if tower := getattr(model, method, None):
                forms = _image_forms(model, tower) if part == "vision" else _audio_forms(model)
                calls = [partial(_features, model, tower, form) for form in forms]
                trials.append(Trial(f"its {part} tower", calls))
    return trials


def _forward(model: Any, names: list[str]) -> Any:
    inputs = {name: _input(model, name) for name in names}
    if model.config.is_encoder_decoder and "decoder_input_ids" in _parameters(model.forward):
        # The decoder's tokens are the same each time, so only the encoder can change the output.
        inputs["decoder_input_ids"] = torch.tensor([_plain_tokens(model)[:2]], device=model.device)
    output = model(**inputs)
    if names == ["input_ids"] and model.can_generate() and model.device.type != "meta":
        # Decoding takes other paths, through the cache.
        start = {"decoder_start_token_id": 0} if model.config.is_encoder_decoder else {}
        model.generate(**inputs, **start, max_new_tokens=3, do_sample=False, num_beams=1)
    logits = getattr(output, "logits", None)
    return output if logits is None else logits


def _input(model: Any, name: str) -> torch.Tensor:
    if name == "input_ids":
        tokens = torch.tensor(_plain_tokens(model))
        return tokens[torch.randint(len(tokens), (1, _LENGTH))].to(model.device)
    if name == "pixel_values":
        return _noise(model, 1, *_image_shape(model))
    if name == "input_features":
        frames = 2 * _setting(model, "audio", ["max_source_positions"], 32)
        return _noise(model, 1, _setting(model, "audio", ["num_mel_bins"], 80), frames)
    return _noise(model, 1, 4000)


def _plain_tokens(model: Any) -> list[int]:
    """Those that stand for no image, padding or the like."""
    text = model.config.get_text_config()
    settings = [*vars(model.config).items(), *vars(text).items()]
    special = [value for key, value in settings if key.endswith(("token_id", "token_index"))]
    count = min(getattr(text, "vocab_size", None) or 2, 100)
    return [token for token in range(count) if token not in special]


def _image_shape(model: Any) -> tuple[int, ...]:
    size = _setting(model, "vision", ["image_size"], 224)
    channels = _setting(model, "vision", ["num_channels", "in_channels", "in_chans"], 3)
    return (channels, size, size) if isinstance(size, int) else (channels, *size[-2:])


def _image_forms(model: Any, tower: Any) -> Iterator[Callable[[], dict[str, Any]]]:
    def patches() -> dict[str, Any]:
        side = 2 * _setting(model, "vision", ["spatial_merge_size"], 2)
        width = _image_shape(model)[0] * _setting(model, "vision", ["patch_size"], 14) ** 2
        width *= _setting(model, "vision", ["temporal_patch_size"], 1)
        grid = torch.tensor([[1, side, side]])
        return {"pixel_values": _noise(model, side * side, width), "image_grid_thw": grid}

    def whole(*batch: int, **more: Any) -> dict[str, Any]:
        return {"pixel_values": _noise(model, *batch, *_image_shape(model)), **more}

    if "image_grid_thw" in _parameters(tower):
        yield patches
    else:
        yield from (partial(whole, 1), partial(whole, 1, 1))
        yield lambda: whole(1, image_sizes=torch.tensor([_image_shape(model)[1:]]))


def _audio_forms(model: Any) -> Iterator[Callable[[], dict[str, Any]]]:
    yield lambda: {"input_features": _input(model, "input_features")}


def _features(model: Any, tower: Any, form: Callable[[], dict[str, Any]]) -> Any:
    output = tower(**form())
    features = first_floats(getattr(output, "pooler_output", output))
    width = model.get_input_embeddings().weight.shape[-1]
    if features is not None and features.shape[-1] != width:
        raise MisfitError(f"a tower gives {features.shape[-1]} features, and the text has {width}")
    return features


def _setting(model: Any, tower: str, keys: Iterable[str], default: int) -> Any:
    config = model.config
    section = getattr(config, f"{tower}_config", None) or getattr(config, "encoder", None) or config
    return next(filter(None, (getattr(section, key, None) for key in keys)), default)


def _noise(model: Any, *shape: int) -> torch.Tensor:
    return torch.randn(shape).to(model.device, model.dtype)


def _parameters(function: Any) -> list[str]:
    return [*inspect.signature(function).parameters]
