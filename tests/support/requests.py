"""Valid requests at random, from a seed."""

import base64
import math

from tensorwell_schemas.dtypes import DType
from tests.support.oracle import INTEGERS, PACKED, RANDOM_OPS, TAGS, has_meaning
from tools import ops

__all__ = ["OPS", "WAYS", "has_meaning", "random_request", "random_specs", "random_split"]

OPS = [op.name for op in ops.OPS]
WAYS = ["size", "sections", "indices", "lengths", "chunks"]
_FIELDS = {op.name: {field.name: field for field in op.fields} for op in ops.OPS}
_SIGNED_FLOATS = [
    name for name in TAGS if "float" in name and name not in ("float8_e8m0fnu", PACKED)
]


def random_request(rng, /, **fields):
    specs, generator = [], fields.get("rng", "torch")
    is_torch_on_cpu = (generator, fields.get("device", "cpu")) == ("torch", "cpu")
    while len(specs) < rng.randint(1, 8):
        op, dtype = rng.choice(OPS + [*RANDOM_OPS, "copy", "cat"] * 2), rng.choice(list(TAGS))
        if op == "copy" and specs:
            specs.append(_copy(rng, f"t{len(specs)}", rng.choice(specs)))
        elif op == "cat" and specs and _dims(specs[-1]):
            specs.append(_cat(rng, f"t{len(specs)}", specs[-1], specs))
        elif has_meaning(op, dtype, generator) and (is_torch_on_cpu or op != "trunc_normal"):
            followed = [spec["name"] for spec in specs if {"seed", "after"} & spec.keys()]
            specs += random_specs(rng, f"t{len(specs)}", op, dtype)
            if is_torch_on_cpu and op in RANDOM_OPS and followed and rng.random() < 0.7:
                specs[-1].pop("seed", None)
                specs[-1]["after"] = rng.choice(followed)
    for spec in specs[:-1]:
        if "split" not in spec and rng.random() < 0.3:
            spec["hidden"] = True
    return {"seed": rng.randrange(2**64), "tensors": specs, **fields}


def random_specs(rng, name, op, dtype, way=None):
    """One spec of that op and dtype. A copy or a cat comes after a hidden original."""
    if op == "cat":
        shape = [rng.randint(0, 3), rng.randint(1, 3)]
        piece = {"name": f"{name} piece", "op": "bytes", "dtype": dtype, "hidden": True}
        piece |= _fields(rng, "bytes", dtype, shape)
        if dtype.startswith("q"):
            piece["quantization"] = {"scale": 0.5, "zero_point": 1}
        return [piece, _cat(rng, name, piece, [piece], way)]
    if op == "copy":
        source = rng.choice(_SIGNED_FLOATS) if dtype in _SIGNED_FLOATS else dtype
        [original] = random_specs(
            rng, f"{name} original", "bytes" if dtype == PACKED else "values", source
        )
        original = {key: value for key, value in original.items() if key != "split"}
        return [{**original, "hidden": True}, _copy(rng, name, original, dtype, way)]
    shape = [
        rng.choice([0, 1, 2, 3, 3, 4, 5, 7, 8, 17]) for _ in range(rng.choice([0, 1, 2, 2, 3]))
    ]
    if dtype == PACKED and not shape:
        shape = [1]
    spec = {"name": name, "op": op, "dtype": dtype, **_fields(rng, op, dtype, shape)}
    if dtype.startswith("q"):
        is_whole = op in RANDOM_OPS and has_meaning(op, "int8")
        scale = rng.choice([1, 0.5] if is_whole else [0.1, 0.5, 0.013])
        spec["quantization"] = {"scale": scale, "zero_point": rng.randint(0, 9)}
    if op in RANDOM_OPS and rng.random() < 0.3:
        spec["seed"] = rng.randrange(-(2**63), 2**64)
    return [_with_edits(rng, spec, way)]


def _dims(spec):
    return spec["shape"] if "shape" in spec else [spec["n"], spec["m"]]


def _copy(rng, name, original, dtype=None, way=None):
    # Any other float's values fit every float dtype, but arbitrary bytes may not.
    can_cast = original["dtype"] in _SIGNED_FLOATS and original["op"] not in (
        "bytes",
        "copy",
        "cat",
    )
    dtype = dtype or (rng.choice(_SIGNED_FLOATS) if can_cast else original["dtype"])
    shape = _dims(original)[:: rng.choice([1, -1])]
    spec = {"name": name, "op": "copy", "of": original["name"], "dtype": dtype, "shape": shape}
    return _with_edits(rng, spec, way)


def _cat(rng, name, first, earlier, way=None):
    def kind(spec):
        is_inherited = spec["dtype"].startswith("q") and "quantization" not in spec
        rule = spec["name"] if is_inherited else spec.get("quantization")
        return spec["dtype"], rule, len(_dims(spec)), _dims(spec)[1:]

    alike = [spec for spec in earlier if kind(spec) == kind(first)]
    pieces = [first, *rng.choices(alike, k=rng.randint(0, 3))]
    shape = [sum(_dims(piece)[0] for piece in pieces), *_dims(first)[1:]]
    spec = {"name": name, "op": "cat", "of": [piece["name"] for piece in pieces]}
    spec |= {"dtype": first["dtype"], "shape": shape[:: rng.choice([1, 1, -1])]}
    return _with_edits(rng, spec, way)


def _with_edits(rng, spec, way):
    dims = _dims(spec)
    if rng.random() < 0.25 and spec["dtype"] != PACKED:
        edges = sorted(rng.randint(0, math.prod(dims)) for _ in range(rng.choice([2, 4])))
        spec["overwrite"] = [
            {"start": start, "stop": stop, "fill_value": _value(rng, spec["dtype"])}
            for start, stop in zip(edges[::2], edges[1::2], strict=True)
        ]
    if dims and (way or rng.random() < 0.6):
        spec["split"] = random_split(rng, dims, way or rng.choice(WAYS))
    return spec


def random_split(rng, shape, way):
    dim = rng.randrange(-len(shape), len(shape))
    length = shape[dim]
    cuts = sorted(rng.randint(0, length) for _ in range(rng.randint(0, 3)))
    lengths = [stop - start for start, stop in zip([0, *cuts], [*cuts, length], strict=True)]
    amount = rng.randint(1, 5)
    split = {way: {"indices": cuts, "lengths": lengths}.get(way, amount), "dim": dim}
    if rng.random() < 0.3:
        known = {"indices": len(lengths), "lengths": len(lengths), "sections": amount}
        split["take"] = rng.randrange(known.get(way, 1))
    return split


def _value(rng, dtype):
    if dtype in INTEGERS:
        return rng.randint(-100 if dtype.startswith("int") else 0, 1 if dtype == "bool" else 100)
    if "complex" in dtype:
        return {"re": rng.uniform(-9, 9), "im": rng.uniform(-9, 9)}
    return rng.uniform(0.01 if dtype == "float8_e8m0fnu" else -99, 99)


def _fields(rng, op, dtype, shape):
    """A field that no case names gets a number from 0.5 to 1, which suits most ops."""
    plain = {
        name: rng.uniform(0.5, 1)
        for name, field in _FIELDS[op].items()
        if field.kind is ops.Kind.REAL and name not in ("low", "high", "mean", "std")
    }
    return plain | _related_fields(rng, op, dtype, shape)


def _related_fields(rng, op, dtype, shape):
    # The most integers, counted from 0, that the dtype holds exactly.
    room = 2 if dtype == "bool" else 8 if dtype.startswith("float8") else 50
    whole = dtype in INTEGERS
    if op == "randperm" or (whole and op == "arange"):
        while math.prod(shape) > room:
            shape = shape[1:]
    count = math.prod(shape)
    start, step = (0, 1) if whole else (rng.uniform(0.1, 3), rng.uniform(0.001, 0.02))
    match op:
        case "full":
            return {"shape": shape, "fill_value": _value(rng, dtype)}
        case "values":
            return {"shape": shape, "values": [_value(rng, dtype) for _ in range(count)]}
        case "bytes":
            # A float's top exponent bit stays clear, since decoding a NaN may lose its payload.
            mask = 1 if dtype == "bool" else 0xFF if whole or dtype == PACKED else 0xBF
            data = bytes(byte & mask for byte in rng.randbytes(count * DType(dtype).byte_length))
            return {"shape": shape, "data": base64.b64encode(data).decode()}
        case "arange":
            end = count if whole else start + max(count - 0.5, 0) * step
            return {"shape": shape, "start": start, "end": end, "step": step}
        case _ if "steps" in _FIELDS[op]:
            start, end = (_value(rng, dtype) if whole else rng.uniform(0.1, 6) for _ in "se")
            return {"shape": shape, "start": start, "end": end, "steps": count}
        case "eye":
            return {"n": rng.randint(0, 9), "m": rng.randint(0, 9), "diagonal": rng.randint(-2, 2)}
        case "tril" | "triu":
            shape = [rng.randint(1, 6), *shape[:2], rng.randint(0, 6)]
            return {
                "shape": shape,
                "diagonal": rng.randint(-7, 7),
                "fill_value": _value(rng, dtype),
            }
        case "rand" if rng.random() < 0.5:
            return {"shape": shape, "low": rng.uniform(-5, 0), "high": rng.uniform(1, 5)}
        case "randn" if rng.random() < 0.5:
            return {"shape": shape, "mean": rng.uniform(-5, 5), "std": rng.uniform(0, 3)}
        case "trunc_normal":
            scale = {"mean": rng.uniform(-1, 1), "std": rng.uniform(0.01, 3)}
            bounds = {"low": rng.uniform(-3, -1), "high": rng.uniform(1, 3)}
            options = scale, bounds, {"rounds": rng.randint(1, 6)}
            return {"shape": shape} | {
                k: v for o in options if rng.random() < 0.6 for k, v in o.items()
            }
        case "randint":
            high = rng.choice(
                [room, 2**30 if dtype in INTEGERS and dtype[-2:] in "32 64" else room]
            )
            return {"shape": shape, "low": rng.randrange(room - 1), "high": high}
        case "randperm":
            return {"shape": shape, "n": count}
    return {"shape": shape}
