"""Stand-ins for a user's port: right ones, and ones with a planted fault.

None of them runs through `trace`, and each computes otherwise than the traced model does.
"""

import copy
import io
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import NamedTuple

import torch
from safetensors.torch import save_file
from torch.nn import functional
from torch.overrides import TorchFunctionMode

import tensorwell as tw


@contextmanager
def watching(model):
    """The first tensor that each submodule gives, under the name that the docs promise."""
    outputs, calls = {}, Counter()

    def keep(name, _module, _inputs, output):
        calls[name] += 1
        items = output.values() if isinstance(output, Mapping) else output
        items = items if isinstance(output, Mapping | tuple | list) else [output]
        if isinstance(first := next(iter(items), None), torch.Tensor):
            outputs[name if calls[name] == 1 else f"{name}#{calls[name]}"] = first.clone()

    with ExitStack() as hooks:
        for name, part in model.named_modules():
            # An expert's own tensors have other rows in any port that batches them otherwise.
            if ".experts." not in name:
                hooks.enter_context(part.register_forward_hook(partial(keep, name or "output")))
        yield outputs


class NaiveSums(TorchFunctionMode):
    """A linear layer as one running float32 sum of a few terms at a time, and then its bias."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is not functional.linear:
            return func(*args, **(kwargs or {}))
        (rows, weight, bias), total = (*args, (kwargs or {}).get("bias"))[:3], 0
        for left, right in zip(rows.split(8, -1), weight.split(8, -1), strict=True):
            total = total + left.float() @ right.float().T
        return total.to(rows.dtype) if bias is None else total.to(rows.dtype) + bias


def in_dtype(model, dtype, attention="eager"):
    model = torch.nn.Module.to(copy.deepcopy(model), dtype)
    if hasattr(model, "set_attn_implementation"):
        model.set_attn_implementation(attention)
    return model


@torch.no_grad()
def outputs_of(model, inputs, naive=False):
    dtype = next(model.parameters()).dtype
    inputs = {k: v.to(dtype) if v.is_floating_point() else v for k, v in inputs.items()}
    with watching(model) as outputs, NaiveSums() if naive else nullcontext():
        model(**inputs)
    return outputs


def onnx_runtime_outputs(model, inputs):
    """The model exported with every submodule's output, and run by ONNX Runtime in float32."""
    import onnxruntime

    class Exposed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = in_dtype(model, torch.float32)

        def forward(self, *values):
            with watching(self.model) as outputs:
                self.model(**dict(zip(inputs, values, strict=True)))
            self.names = list(outputs)
            return tuple(outputs.values())

    exposed, file = Exposed().eval(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(exposed, (*inputs.values(),), file, input_names=[*inputs], dynamo=False)
    session = onnxruntime.InferenceSession(file.getvalue(), providers=["CPUExecutionProvider"])
    arrays = session.run(
        None, {each.name: inputs[each.name].numpy() for each in session.get_inputs()}
    )
    return dict(zip(exposed.names, map(torch.from_numpy, arrays), strict=True))


def saved(outputs, path):
    save_file({name: each.clone().contiguous() for name, each in outputs.items()}, path)
    return path


def verdict(outputs, trace, **options):
    return tw.check(saved(outputs, trace.with_name("port.safetensors")), trace, **options)


class Fault(NamedTuple):
    fits: Callable
    """Whether it can be planted in a submodule."""
    plant: Callable
    is_gross: bool
    place: float = 0.5
    """How far along the submodules that it fits."""


def _weight(part):
    """A submodule's own weight, or that of fused experts. Empty if it has none."""
    weights = dict(part.named_parameters(recurse=False))
    return weights.get("weight", weights.get("down_proj", torch.empty(0)))


def _transpose(part):
    weight = _weight(part)
    weight.data = weight.data.mT.reshape(weight.shape).contiguous()


def _is_matrix(part):
    shape = _weight(part).shape
    return len(shape) > 1 and min(shape[-2:]) > 1 and "Embedding" not in type(part).__name__


def _eps_name(part):
    return next((name for name in ("eps", "variance_epsilon") if hasattr(part, name)), None)


def _other_eps(part):
    setattr(part, _eps_name(part), 1e-6 if getattr(part, _eps_name(part)) == 1e-5 else 1e-5)


def _is_gelu(part):
    return "gelu" in type(part).__name__.lower()


def _other_gelu(part):
    is_exact = torch.equal(part(torch.ones(1)), functional.gelu(torch.ones(1)))
    part.forward = partial(functional.gelu, approximate="tanh" if is_exact else "none")


def _is_activation(part):
    return any(kind in type(part).__name__.lower() for kind in ("gelu", "silu", "relu"))


def _skip_last_row(part):
    def skip(_module, _inputs, output):
        output[(*[0] * (output.ndim - 2), -1)] = 0

    part.register_forward_hook(skip)


FAULTS = {
    "a weight transposed": Fault(_is_matrix, _transpose, True),
    "experts transposed": Fault(lambda part: "Experts" in type(part).__name__, _transpose, True),
    "no activation": Fault(
        _is_activation, lambda part: setattr(part, "forward", torch.clone), True
    ),
    "the last row skipped": Fault(
        lambda part: isinstance(part, torch.nn.Linear) or type(part).__name__ == "Conv1D",
        _skip_last_row,
        True,
    ),
    "no bias": Fault(
        lambda part: _is_matrix(part) and getattr(part, "bias", None) is not None,
        lambda part: part.bias.data.zero_(),
        False,
    ),
    "another eps": Fault(lambda part: _eps_name(part) and _weight(part).ndim, _other_eps, False, 0),
    "the other GELU": Fault(_is_gelu, _other_gelu, False),
}


def planted(model, fault, called):
    """A copy with the fault in one of the submodules that are `called`, and that one's name."""
    parts = dict(model.named_modules())
    if not (names := [name for name in called if name in parts and fault.fits(parts[name])]):
        return None, None
    name, model = names[int(len(names) * fault.place)], copy.deepcopy(model)
    fault.plant(model.get_submodule(name))
    return model, name
