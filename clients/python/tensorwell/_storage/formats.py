"""What a file's name says that it is."""

import posixpath
import re

from tensorwell_schemas.spec_names import made_from

CONFIG = "config.json"
INDEX = "model.safetensors.index.json"
MODEL_CONFIGS = (CONFIG, "params.json", "adapter_config.json", "model_index.json", "modules.json")
"""A folder with one of these is a model's."""
NUMPY_SUFFIXES = (".npy", ".npz")

_INDEX = re.compile(r"\.safetensors(\.[^./]+)?\.index(\.[^./]+)?\.json$")
_ANY_INDEX = re.compile(r"\.(safetensors|bin|h5|msgpack)(\.[^./]+)?\.index(\.[^./]+)?\.json$")
_LOADER_NAME = re.compile(
    r"(model|(diffusion_)?pytorch_model|consolidated|adapter_model)([-.].*)?\.(safetensors|bin)"
)
_OTHER_WEIGHTS = {
    **dict.fromkeys([".bin", ".pt", ".pth", ".ckpt", ".pkl", ".pickle"], "a pickle checkpoint"),
    **dict.fromkeys([".h5", ".hdf5", ".keras"], "a Keras model"),
    **dict.fromkeys([".pb", ".tflite"], "a TensorFlow model"),
    ".gguf": "a GGUF file",
    ".mlmodel": "a Core ML model",
    ".msgpack": "a Flax checkpoint",
    ".nemo": "a NeMo checkpoint",
    ".npz": "a NumPy archive",
    ".onnx": "an ONNX model",
    ".ot": "a libtorch archive",
}
_OTHER_FILES = {
    **dict.fromkeys([".yaml", ".yml"], "YAML"),
    **dict.fromkeys([".gz", ".tar", ".tgz", ".xz", ".zip", ".zst"], "a compressed file or archive"),
    **dict.fromkeys([".arrow", ".csv", ".parquet"], "a table"),
    ".json": "JSON",
    ".npy": "a NumPy array",
}


def is_safetensors(path: str) -> bool:
    return path.endswith(".safetensors")


def is_index(path: str) -> bool:
    return _INDEX.search(path) is not None


def other_weights(path: str) -> str | None:
    """The format's name, if this names weights that are not safetensors."""
    return _OTHER_WEIGHTS.get(_suffix(path))


def other_format(path: str) -> str | None:
    """The format's name, if this names any kind of file that is not safetensors."""
    return other_weights(path) or _OTHER_FILES.get(_suffix(path))


def is_any_index(path: str) -> bool:
    return _ANY_INDEX.search(path) is not None


def stands_for_weights(path: str) -> bool:
    """Whether this names weights in any format, an index of them, or a spec that makes them."""
    is_weights = _suffix(path) == ".safetensors" or other_weights(path)
    return bool(is_weights or is_any_index(path) or made_from(path))


def is_sought_by_loaders(path: str) -> bool:
    """Whether a loader that is given the folder looks for a file of this name."""
    return _LOADER_NAME.fullmatch(posixpath.basename(path)) is not None


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()
