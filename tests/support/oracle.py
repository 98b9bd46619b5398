"""What a request should give, from plain torch calls on whole tensors. It shares no engine code."""

import base64
import math
from decimal import Decimal

import ml_dtypes
import torch

from tools.ops import OPS

TAGS = {
    "bool": "BOOL", "uint8": "U8", "uint16": "U16", "uint32": "U32", "uint64": "U64",
    "int8": "I8", "int16": "I16", "int32": "I32", "int64": "I64",
    "float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64",
    "float8_e4m3fn": "F8_E4M3", "float8_e4m3fnuz": "F8_E4M3FNUZ", "float8_e5m2": "F8_E5M2",
    "float8_e5m2fnuz": "F8_E5M2FNUZ", "float8_e8m0fnu": "F8_E8M0",
    "complex32": "F16", "complex64": "C64", "complex128": "F64",
    "qint8": "I8", "quint8": "U8", "qint32": "I32", "float4_e2m1fn_x2": "F4",
}  # fmt: skip
PACKED = "float4_e2m1fn_x2"
INTEGERS = [name for name in TAGS if name == "bool" or name.startswith(("int", "uint"))]
RANDOM_OPS = [op.name for op in OPS if op.is_random]


def has_meaning(op, dtype, rng="portable"):
    if op == "trunc_normal":
        return rng == "torch" and dtype in ("float16", "bfloat16", "float32", "float64")
    if op == "cat":
        return True
    if dtype == PACKED:
        return op in ("zeros", "empty", "bytes", "copy") or (op, rng) == ("randn", "portable")
    if dtype == "float8_e8m0fnu":
        return op in (
            "zeros",
            "empty",
            "ones",
            "full",
            "values",
            "arange",
            "linspace",
            "bytes",
            "copy",
        )
    return not (op in ("rand", "randn", "logspace") and dtype in INTEGERS)


def expected(request, device="cpu", draw=None):
    """`draw` stands in for torch's generator: it takes a spec and gives its tensor."""
    shared = torch.Generator(device).manual_seed(int(request.get("seed", 0)))
    tensors, whole, states = {}, {}, {}
    for spec in request["tensors"]:
        if spec["op"] == "copy":
            original, tensor = whole[spec["of"]]
            spec = {key: original.get(key) for key in ("dtype", "quantization")} | spec
            tensor = tensor if spec["dtype"] == original["dtype"] else _stored(tensor, spec)
        elif spec["op"] == "cat":
            originals, pieces = zip(*(whole[name] for name in spec["of"]), strict=True)
            spec = {key: originals[0].get(key) for key in ("dtype", "quantization")} | spec
            tensor = torch.cat(pieces)
        elif spec["op"] == "bytes":
            data = torch.tensor(list(base64.b64decode(spec["data"])), dtype=torch.uint8)
            name = "uint8" if spec["dtype"] == PACKED else spec["dtype"].removeprefix("q")
            dtype = getattr(torch, name)
            tensor = data.view(dtype) if len(data) else torch.empty(0, dtype=dtype)
        elif spec["op"] not in RANDOM_OPS:
            tensor = _stored(_computed(spec), spec)
        elif draw:
            tensor = _stored(draw(spec), spec)
        else:
            own = "seed" in spec and torch.Generator(device).manual_seed(int(spec["seed"]))
            if "after" in spec:
                own = torch.Generator(device).set_state(states[spec["after"]])
            tensor = _stored(_drawn(spec, own or shared).cpu(), spec)
            states[spec["name"]] = own and own.get_state()
        tensor = _overwritten(tensor, spec).reshape(spec.get("shape", tensor.shape))
        whole[spec["name"]] = spec, tensor
        if not spec.get("hidden"):
            tensors |= {name: _listed(part, spec["dtype"]) for name, part in _parts(tensor, spec)}
    return tensors


def values_shape(spec):
    shape = spec["shape"]
    return [*shape[:-1], 2 * shape[-1]] if spec["dtype"] == PACKED else shape


def _overwritten(tensor, spec):
    flat = tensor.reshape(-1).clone()
    for each in spec.get("overwrite", ()):
        size = [each["stop"] - each["start"]]
        filled = _computed({**spec, "op": "full", "shape": size, "fill_value": each["fill_value"]})
        flat[each["start"] : each["stop"]] = _stored(filled, spec)
    return flat


def _computed(spec):
    op, shape, name = spec["op"], spec.get("shape"), spec["dtype"]
    wide = torch.complex128 if "complex" in name else torch.float64
    if op in ("zeros", "empty", "ones", "full"):
        value = spec.get("fill_value", int(op == "ones"))
        return torch.full(values_shape(spec), _scalar(value), dtype=wide)
    if op == "values":
        return torch.tensor([_scalar(value) for value in spec["values"]], dtype=wide)
    if op == "eye":
        diagonal = spec.get("diagonal", 0)
        ones = torch.ones(spec["n"], spec.get("m", spec["n"]), dtype=wide)
        return ones.tril(diagonal).triu(diagonal)
    if op in ("tril", "triu"):
        filled = torch.full(shape, _scalar(spec.get("fill_value", 1)), dtype=wide)
        return getattr(torch, op)(filled, spec.get("diagonal", 0))
    if op == "linspace" and name in (*INTEGERS, "float32", "float64"):
        dtype = torch.int64 if name in INTEGERS else getattr(torch, name)
        return torch.linspace(spec["start"], spec["end"], spec["steps"], dtype=dtype)
    line = _documented_ramp(spec)
    return line if name in (*INTEGERS, "float64", "complex128") else line.float()


def _documented_ramp(spec):
    """The ramps that docs/requests.md defines, because torch's own vary with the CPU."""
    start, end = spec.get("start", 0), spec["end"]
    if spec["op"] == "arange":
        step = spec.get("step", 1)
        line = [start + i * step for i in range(math.ceil((end - start) / step))]
    else:
        gaps = spec["steps"] - 1
        line = [start + i * ((end - start) / gaps) for i in range(gaps)]
        line = [*line, end if gaps else start][: spec["steps"]]
    if spec["op"] == "logspace":
        line = [float(Decimal(spec.get("base", 10)) ** Decimal(x)) for x in line]
    return torch.tensor(line, dtype=torch.float64)


def _scalar(value):
    return complex(value["re"], value["im"]) if isinstance(value, dict) else value


def _drawn(spec, generator):
    op, name = spec["op"], spec["dtype"]
    widened = name.startswith(("float8", "q"))
    options = {"device": generator.device, "generator": generator}
    if op == "randperm":
        return torch.randperm(spec["n"], **options)
    if op == "bernoulli":
        dtype = torch.float64 if name == "float64" else torch.float32  # A GPU's draws differ.
        mask = torch.empty(spec["shape"], dtype=dtype, device=generator.device)
        return mask.bernoulli_(spec["p"], generator=generator)
    if op == "randint":
        dtype = torch.int64 if widened or "complex" in name else getattr(torch, name)
        return torch.randint(
            spec.get("low", 0), spec["high"], spec["shape"], dtype=dtype, **options
        )
    dtype = torch.float32 if widened else getattr(torch, name)
    tensor = torch.empty(spec["shape"], dtype=dtype, device=generator.device)
    if op == "trunc_normal":
        return _truncated(tensor, spec, generator)
    if op == "randn":
        return tensor.normal_(spec.get("mean", 0), spec.get("std", 1), generator=generator)
    tensor.uniform_(spec.get("low", 0), spec.get("high", 1), generator=generator)
    if name.startswith("float8"):
        narrow = getattr(torch, name)
        every = torch.arange(256, dtype=torch.uint8).view(narrow).float()
        high = torch.tensor(float(spec.get("high", 1))).to(narrow).float()
        tensor.clamp_(max=every[every < high].max().item())
    return tensor


def _truncated(tensor, spec, generator):
    mean, std = spec.get("mean", 0), spec.get("std", 1)
    low, high = spec.get("low", -2), spec.get("high", 2)
    if "rounds" not in spec:
        cdf = [(1 + math.erf((bound - mean) / std / math.sqrt(2))) / 2 for bound in (low, high)]
        tensor.uniform_(2 * cdf[0] - 1, 2 * cdf[1] - 1, generator=generator)
        return tensor.erfinv_().mul_(std * math.sqrt(2)).add_(mean).clamp_(low, high)
    low, high = tensor.new_tensor(low), tensor.new_tensor(high)
    rounds = [tensor.normal_(mean, std, generator=generator).clone() for _ in range(spec["rounds"])]
    for earlier in reversed(rounds):
        tensor = torch.where((low <= earlier) & (earlier <= high), earlier, tensor)
    return tensor.clamp(low, high)


def _stored(tensor, spec):
    name = spec["dtype"]
    if name == PACKED:  # torch can neither cast to it nor copy it, so it is held as bytes.
        bits = tensor.float().numpy().ravel().astype(ml_dtypes.float4_e2m1fn).view("uint8")
        return torch.from_numpy(bits[::2] + 16 * bits[1::2])
    if name.startswith("q"):
        dtype, rule = getattr(torch, name[1:]), spec["quantization"]
        steps = torch.round(tensor.float().double() / rule["scale"]) + rule.get("zero_point", 0)
        return steps.clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)
    return tensor.to(getattr(torch, name))


def _parts(tensor, spec):
    if not (split := spec.get("split")):
        return [(spec["name"], tensor)]
    dim = split.get("dim", 0)
    if "chunks" in split:
        parts = torch.chunk(tensor, split["chunks"], dim)
    elif "size" in split or "lengths" in split:
        parts = torch.split(tensor, split.get("size", split.get("lengths")), dim)
    else:
        parts = torch.tensor_split(tensor, split.get("sections", split.get("indices")), dim)
    if "take" in split:
        return [(spec["name"], parts[split["take"]])]
    return [(f"{spec['name']}.{number}", part) for number, part in enumerate(parts)]


def _listed(tensor, name):
    shape = [*tensor.shape, 2] if name in ("complex32", "complex128") else list(tensor.shape)
    shape = values_shape({"shape": shape, "dtype": name})
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.reshape(-1))
    data = flat.view(torch.uint8).numpy().tobytes() if tensor.numel() else b""
    return {"tag": TAGS[name], "shape": shape, "hex": data.hex()}
