"""Building, saving and loading a model as transformers does."""

import json
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from transformers.core_model_loading import revert_weight_conversion
from transformers.initialization import meta_device_safe_creation_ops
from transformers.modeling_utils import remove_tied_weights_from_state_dict
from transformers.models.auto import modeling_auto

from tensorwell._twin.libraries.architecture import (
    Architecture,
    Config,
    LibraryError,
    Trial,
    Verdict,
    verdict_of,
)
from tensorwell._twin.libraries.transformers_trials import trials_of
from tensorwell_schemas.errors import shown

_TASKS = (
    modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
    modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    modeling_auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES,
    modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    modeling_auto.MODEL_MAPPING_NAMES,
)
"""For a config that names no class, the first of these that has its model type gives one."""
_MAY_NAME_CODE = ("attn_implementation", "experts_implementation", "auto_map")
"""transformers would download and run a kernel that one of these names."""


class TransformersArchitecture(Architecture):
    library, stem = "transformers", "model"

    @classmethod
    def of(cls, config: Config) -> Self:
        family, stated = str(config.get("model_type")), config.get("architectures")
        is_stated = isinstance(stated, list) and stated
        names = is_stated or [task[family] for task in _TASKS if family in task]
        for name in names if family in transformers.CONFIG_MAPPING else ():
            with suppress(AttributeError, ImportError, TypeError):
                kind = getattr(transformers, name[0] if isinstance(name, tuple) else name)
                if issubclass(kind, transformers.PreTrainedModel):
                    return cls(kind, config)
        remark = ", and a repository's own code is never run" if config.get("auto_map") else ""
        model = shown(f"{names[0]} ({family})" if is_stated else family)
        raise LibraryError(f"transformers {transformers.__version__} has no model {model}{remark}")

    def completed(self) -> Config:
        with self.asking("configure"):
            parsed = self._parsed(transformers.AutoConfig)
            return _merged(json.loads(parsed.to_json_string(use_diff=False)), self.config)

    def named(self) -> Config:
        return self.config | {"architectures": [self.kind.__name__]}

    def built(self, device: str) -> Any:
        config = self._parsed(self.kind.config_class)
        if device == "meta":
            # Some constructors read the values of a `linspace`, which this keeps on the CPU.
            with torch.device(device), meta_device_safe_creation_ops():
                return self.kind._from_config(config).eval()
        return self.kind._from_config(config).eval()

    def saved(self) -> dict[str, torch.Tensor]:
        with self.asking("save"):
            return saved_tensors(self.skeleton)

    def buffer(self, name: str) -> torch.Tensor | None:
        with suppress(LibraryError), self.asking("initialise"):
            self.skeleton.get_buffer(name)
            path, _, leaf = name.rpartition(".")
            module = self.skeleton.get_submodule(path)
            try:
                for key, buffer in module.named_buffers(recurse=False):
                    setattr(module, key, torch.zeros_like(buffer, device="cpu"))
                owners = [self.skeleton.get_submodule(step) for step in _ancestors(path)]
                models = [owner for owner in owners if hasattr(owner, "_init_weights")]
                models[-1]._init_weights(module)
                values: torch.Tensor = getattr(module, leaf)
                return values
            finally:
                module.to("meta")
        return None

    def verdict(self, tensors: Mapping[str, torch.Tensor]) -> Verdict:
        return self._pretrained(None, state_dict={**tensors}, device_map="meta")[1]

    def require_quantiser(self) -> None:
        from transformers.quantizers.auto import get_hf_quantizer

        with self.asking("load a quantised"):
            config = self._parsed(self.kind.config_class)
            found = get_hf_quantizer(config, None, {"": "cpu"}, True, {})  # type: ignore[no-untyped-call]
            if found[0] is None:
                raise LibraryError("transformers does not load this quantised format")

    def loaded(self, folder: Path) -> tuple[Any, Verdict]:
        (folder / "config.json").write_text(json.dumps(_harmless(self.config)))
        return self._pretrained(folder, device_map="cpu")

    def trials(self, model: Any) -> list[Trial]:
        return trials_of(model)

    def _pretrained(self, folder: Path | None, **options: object) -> tuple[Any, Verdict]:
        with self.asking("load"):
            model, report = self.kind.from_pretrained(
                folder,
                config=self._parsed(self.kind.config_class),
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                local_files_only=True,
                trust_remote_code=False,
                use_kernels=False,
                **options,
            )
        return model, verdict_of(report)

    def _parsed(self, parser: Any) -> Any:
        """By way of a file, since the library decodes some values only as it reads one."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "config.json").write_text(json.dumps(_harmless(self.config)))
            parsed = parser.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
        parsed.name_or_path = ""
        return parsed


def saved_tensors(model: Any) -> dict[str, torch.Tensor]:
    """Under the names of published checkpoints, which are often not those in memory.

    A tensor that saving would split or join is on the meta device, so no weight is copied.
    """
    ignored = model._keys_to_ignore_on_save or ()
    tensors = {name: each for name, each in model.state_dict().items() if name not in ignored}
    tensors = remove_tied_weights_from_state_dict(tensors, model)
    stand_ins = {name: torch.empty_like(each, device="meta") for name, each in tensors.items()}
    originals = {id(stand_ins[name]): each for name, each in tensors.items()}
    saved = revert_weight_conversion(model, {**stand_ins})
    return {name: originals.get(id(each), each) for name, each in saved.items()}


def _ancestors(path: str) -> list[str]:
    steps = path.split(".")
    return [".".join(steps[:count]) for count in range(len(steps) + 1)]


def _harmless(section: Config) -> Config:
    return {
        key: _harmless(value) if isinstance(value, dict) else value
        for key, value in section.items()
        if not key.removesuffix("_internal").endswith(_MAY_NAME_CODE)
    }


def _merged(defaults: Config, stated: Config) -> Config:
    merged = stated | {key: value for key, value in defaults.items() if key not in stated}
    for key, value in stated.items():
        if isinstance(default := defaults.get(key), dict) and "model_type" in default:
            merged[key] = _merged(default, value or {})
        elif value is None:  # The library works such a setting out from the others.
            merged[key] = default
    return merged
