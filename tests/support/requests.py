"""Valid requests at random, from a seed."""

import math

from tests.support.oracle import INTEGERS, TAGS

OPS = [
    "zeros", "ones", "empty", "full", "values", "arange", "linspace", "eye", "tril", "triu",
    "rand", "randn", "randint", "randperm",
]  # fmt: skip
WAYS = ["size", "sections", "indices", "lengths", "chunks"]


def has_meaning(op, dtype):
    if dtype == "float8_e8m0fnu":
        return op in ("zeros", "empty", "ones", "full", "values", "arange", "linspace")
    return not (op in ("rand", "randn") and dtype in INTEGERS)


def random_request(rng, /, **fields):
    specs = []
    while len(specs) < rng.randint(1, 8):
        op, dtype = rng.choice(OPS + OPS[-4:] * 2), rng.choice(list(TAGS))
        if has_meaning(op, dtype):
            specs.append(random_spec(rng, f"t{len(specs)}", op, dtype))
    return {"seed": rng.randrange(2**64), "tensors": specs, **fields}


def random_spec(rng, name, op, dtype, way=None):
    shape = [
        rng.choice([0, 1, 2, 3, 3, 4, 5, 7, 8, 17]) for _ in range(rng.choice([0, 1, 2, 2, 3]))
    ]
    spec = {"name": name, "op": op, "dtype": dtype, **_fields(rng, op, dtype, shape)}
    if dtype.startswith("q"):
        scale = rng.choice([1, 0.5] if op in ("randint", "randperm") else [0.1, 0.5, 0.013])
        spec["quantization"] = {"scale": scale, "zero_point": rng.randint(0, 9)}
    if op.startswith("rand") and rng.random() < 0.3:
        spec["seed"] = rng.randrange(-(2**63), 2**64)
    dims = [spec["n"], spec["m"]] if op == "eye" else spec.get("shape")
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
    # The most integers, counted from 0, that the dtype holds exactly.
    room = 2 if dtype == "bool" else 8 if dtype.startswith("float8") else 50
    whole = dtype in INTEGERS
    if op == "randperm" or (whole and op in ("arange", "linspace")):
        while math.prod(shape) > room:
            shape = shape[1:]
    count = math.prod(shape)
    start, step = (0, 1) if whole else (rng.uniform(0.1, 3), rng.uniform(0.001, 0.04))
    match op:
        case "full":
            return {"shape": shape, "fill_value": _value(rng, dtype)}
        case "values":
            return {"shape": shape, "values": [_value(rng, dtype) for _ in range(count)]}
        case "arange":
            end = count if whole else start + max(count - 0.5, 0) * step
            return {"shape": shape, "start": start, "end": end, "step": step}
        case "linspace":
            return {
                "shape": shape,
                "start": start,
                "end": start + (count - 1) * step,
                "steps": count,
            }
        case "eye":
            return {"n": rng.randint(0, 9), "m": rng.randint(0, 9)}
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
        case "randint":
            high = rng.choice(
                [room, 2**30 if dtype in INTEGERS and dtype[-2:] in "32 64" else room]
            )
            return {"shape": shape, "low": rng.randrange(room - 1), "high": high}
        case "randperm":
            return {"shape": shape, "n": count}
    return {"shape": shape}
