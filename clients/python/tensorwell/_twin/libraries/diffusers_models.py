"""Building, loading and running one component of a diffusers pipeline."""

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import diffusers
import torch

from tensorwell._twin.libraries.architecture import (
    Architecture,
    Config,
    LibraryError,
    Trial,
    Verdict,
    verdict_of,
)
from tensorwell_schemas.errors import shown

_PROMPT_LENGTH = 4
_PROMPT_WIDTHS = (
    "caption_channels",
    "joint_attention_dim",
    "text_embed_dim",
    "text_dim",
    "encoder_hid_dim",
    "cross_attention_dim",
)


class DiffusersArchitecture(Architecture):
    library, stem = "diffusers", "diffusion_pytorch_model"

    @classmethod
    def of(cls, config: Config) -> Self:
        name = str(config.get("_class_name"))
        with suppress(AttributeError, ImportError, RuntimeError, TypeError):
            if issubclass(kind := getattr(diffusers, name), diffusers.ModelMixin):
                return cls(kind, config)
        raise LibraryError(f"diffusers {diffusers.__version__} has no model {shown(name)}")

    def completed(self) -> Config:
        parameters = inspect.signature(self.kind.__init__).parameters.values()
        defaults = {each.name: each.default for each in parameters if each.default != each.empty}
        unstated = {key: value for key, value in defaults.items() if key not in self.config}
        completed: Config = json.loads(json.dumps(self.config | unstated, default=str))
        return completed

    def built(self, device: str) -> Any:
        plain = {key: value for key, value in self.config.items() if key != "quantization_config"}
        with torch.device(device):
            return self.kind.from_config(plain).eval()

    def saved(self) -> dict[str, torch.Tensor]:
        return {**self.skeleton.state_dict()}

    def verdict(self, tensors: Mapping[str, torch.Tensor]) -> Verdict:
        wanted, given = self.saved(), {**tensors}
        with self.asking("load"):
            self.skeleton._fix_state_dict_keys_on_load(given)
        misshapen = {n for n in wanted.keys() & given.keys() if wanted[n].shape != given[n].shape}
        return Verdict(wanted.keys() - given.keys(), given.keys() - wanted.keys(), misshapen)

    def require_quantiser(self) -> None:
        from diffusers.quantizers.auto import DiffusersAutoQuantizer

        with self.asking("load a quantised"):
            quantiser = DiffusersAutoQuantizer.from_config(self.config["quantization_config"])
            quantiser.validate_environment(device_map=None)

    def loaded(self, folder: Path) -> tuple[Any, Verdict]:
        (folder / "config.json").write_text(json.dumps(self.config))
        with self.asking("load"):
            model, report = self.kind.from_pretrained(
                folder, output_loading_info=True, local_files_only=True
            )
        return model, verdict_of(report)

    def trials(self, model: Any) -> list[Trial]:
        size, channels = model.config.get("sample_size"), model.config.get("in_channels") or 3
        side = min(size, 32) if isinstance(size, int) else 16
        # An image, a sequence of patches, and a video with its frames in either place.
        shapes = [(channels, side, side), (16, channels)]
        shapes += [(channels, 1, side, side), (1, channels, side, side)]
        return [Trial("the model", [partial(_forward, model, shape) for shape in shapes])]


def _forward(model: Any, shape: tuple[int, ...]) -> Any:
    def noise(*lengths: int) -> torch.Tensor:
        return torch.randn(lengths).to(model.device, model.dtype)

    config, takes = model.config, inspect.signature(model.forward).parameters
    one = torch.ones(1, dtype=torch.int64, device=model.device)
    inputs: dict[str, Any] = {
        "timestep": one,
        "img_ids": noise(shape[0], 3),
        "txt_ids": noise(_PROMPT_LENGTH, 3),
    }
    if width := next(filter(None, map(config.get, _PROMPT_WIDTHS)), None):
        width = width if isinstance(width, int) else width[0]
        inputs["encoder_hidden_states"] = noise(1, _PROMPT_LENGTH, width)
    if pooled := config.get("pooled_projection_dim"):
        inputs["pooled_projections"] = noise(1, pooled)
    if config.get("guidance_embeds"):
        inputs["guidance"] = one
    if config.get("num_class_embeds") or config.get("num_embeds_ada_norm"):
        inputs["class_labels"] = one
    if config.get("addition_embed_type") == "text_time":
        rest = config["projection_class_embeddings_input_dim"] - config["addition_time_embed_dim"]
        inputs["added_cond_kwargs"] = {"text_embeds": noise(1, rest), "time_ids": noise(1, 1)}
    return model(noise(1, *shape), **{name: inputs[name] for name in inputs.keys() & takes})
