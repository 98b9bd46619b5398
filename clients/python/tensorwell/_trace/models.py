"""The model and the inputs that the command's arguments name."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorwell._client.tensors import Tensor, Tensors
from tensorwell._errors import TensorwellError, UsageError, require, some
from tensorwell._requests.makers import Maker
from tensorwell._storage.addresses import scheme_of
from tensorwell._storage.checkpoints import open_checkpoint
from tensorwell._storage.spec_files import offline_limits, read_spec
from tensorwell._terminal.arguments import is_spec
from tensorwell._terminal.code import FORMS, load_code, summary_of
from tensorwell_schemas.plan import plan_offline


def files_of(model: str, inputs: str) -> Iterator[Path]:
    """The files on this machine that an output must not replace."""
    yield from (Path(inputs), Path(model.rpartition(":")[0]))
    for folder in filter(Path.is_dir, map(Path, (model, inputs))):
        yield from folder.glob("model*.safetensors")


def load_model(model: str, seed: int) -> Any:
    import torch

    is_stored = scheme_of(model) == "hf" or Path(model).is_dir()
    if not is_stored and ":" not in model:
        raise UsageError(f"{model}: name a model's folder, hf://owner/model, {FORMS}")
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        if is_stored:
            return _pretrained(model)
        build = load_code(model)
        torch.default_generator.manual_seed(seed)  # Importing may have drawn numbers.
        try:
            return build if isinstance(build, torch.nn.Module) else build()
        except (Exception, SystemExit) as error:
            raise TensorwellError(f"{model} raised {summary_of(error)}") from None


def _pretrained(source: str) -> object:
    require("transformers", "to trace a model's folder or hf:// address")
    import transformers

    name = source
    options: dict[str, Any] = {"trust_remote_code": False}
    if scheme_of(source):
        from tensorwell._storage.hub import parse_address

        address = parse_address(source)
        name = address.id
        options |= {"revision": address.revision, "subfolder": address.path_in_repo}
    try:
        config = transformers.AutoConfig.from_pretrained(name, **options)
        kind = getattr(transformers, (config.architectures or ["AutoModel"])[0])
        model, report = kind.from_pretrained(name, output_loading_info=True, **options)
    except Exception as error:
        raise TensorwellError(f"{source}: transformers cannot load it: {error}") from None
    if missing := sorted(report["missing_keys"]):
        raise TensorwellError(f"{source}: it lacks weights, which would be random: {some(missing)}")
    return model


def load_inputs(source: str, seed: int, maker: Maker) -> dict[str, Any]:
    """A request's tensors in its own order, or a file's in the order of their data."""
    if not is_spec(source):
        with open_checkpoint(source) as checkpoint:
            return {
                name: Tensor(
                    name, entry.dtype, entry.shape, memoryview(file.read(start, entry.length))
                ).torch()
                for name, (entry, file, start) in checkpoint.tensors.items()
            }
    request = read_spec(source)
    if request.uses_seed and request.seed is None:
        request = request.model_copy(update={"seed": seed})
    made = Tensors(b"".join(map(bytes, maker.read(maker.plan(request)))))
    parts = sorted(plan_offline(request, offline_limits()).parts, key=lambda part: part.spec)
    return {part.entry.name: made[part.entry.name].torch() for part in parts}
