"""From the many names of a dtype to the one."""

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import did_you_mean, shown

DIALECTS: dict[str, dict[str, DType]] = {}
for _dtype in DType:
    for _dialect, _names in _dtype.dialects.items():
        DIALECTS.setdefault(_dialect, {}).update({name.lower(): _dtype for name in _names})

# These agree wherever they overlap, so they need no prefix. `tensor(int64)` is ONNX Runtime's.
_BARE = {
    **DIALECTS["torch"],
    **DIALECTS["pytorch_java"],
    **DIALECTS["hasktorch"],
    **DIALECTS["safetensors"],
    **{f"torch.{name}": dtype for name, dtype in DIALECTS["torch"].items()},
    **{f"tensor({name})": dtype for name, dtype in DIALECTS["onnx"].items() if name[0].isalpha()},
    "fp16": DType.FLOAT16,
    "fp32": DType.FLOAT32,
    "fp64": DType.FLOAT64,
    "default": DType.FLOAT32,
}
_FLOAT8 = [dtype.value for dtype in DType if dtype.startswith("float8")]
_FLOAT4 = ["float4_e2m1fn_x2 (two values in each element)"]
_ALSO_MEANS = {
    **dict.fromkeys(["f8", "fp8", "float8"], _FLOAT8),
    **dict.fromkeys(["fp4", "float4"], _FLOAT4),
    **{
        prefix + layout: [name for name in _FLOAT8 if layout in name]
        for prefix in ("", "fp8_")
        for layout in ("e4m3", "e5m2", "e8m0")
    },
    "char": ["uint8 (unsigned char)"],
}
# Dtypes that a dialect has and torch lacks. Several are a letter away from one of torch's, with
# other values, so they must not pass for typing mistakes.
_NOT_IN_TORCH = {
    "ml_dtypes": (
        "float8_e3m4", "float8_e4m3", "float8_e4m3b11fnuz", "float6_e2m3fn", "float6_e3m2fn",
    ),
    "safetensors": ("f6_e2m3", "f6_e3m2"),
    "candle": ("f6e2m3", "f6e3m2"),
    "dlpack": ("7,8", "8,8", "9,8", "15,6", "16,6"),
    "numpy": ("longdouble", "clongdouble", "float128", "complex256"),
}  # fmt: skip
_TEXT = {"string", "str", "bytes", "type_string", "tensor(string)"}
_LISTED = "`tensorwell dtypes` and /v1/dtypes list them"


def spellings_of(dtype: DType) -> list[str]:
    """Every one that `parse_dtype` takes, in lower case and with no spaces."""
    bare = [word for word, meant in _BARE.items() if meant is dtype]
    named = dtype.dialects.items()
    return [*bare, *(f"{dialect}:{name.lower()}" for dialect, names in named for name in names)]


def is_text(spelling: object) -> bool:
    """Whether this is some library's name for a tensor of strings."""
    return isinstance(spelling, str) and spelling.rpartition(":")[2].strip().lower() in _TEXT


def parse_dtype(spelling: object) -> DType:
    """The dtype that a spelling names, or a ValueError that says what it might have meant."""
    if not isinstance(spelling, str):
        raise ValueError(f'a dtype is a name such as "float32", not {shown(spelling)}')
    word = spelling.strip().lower()
    if word in _BARE:
        return _BARE[word]
    if ":" in word:
        dialect, _, name = (piece.strip() for piece in word.partition(":"))
        return _in_dialect(dialect, name)
    meanings = [f"{d}:{word} ({names[word]})" for d, names in DIALECTS.items() if word in names]
    meanings += _ALSO_MEANS.get(word, [])
    if meanings:
        raise ValueError(f"{shown(word)} depends on the library; write {' or '.join(meanings)}")
    for dialect in _NOT_IN_TORCH:
        _refuse_if_torch_lacks(dialect, word)
    raise ValueError(f"unknown dtype {shown(spelling)}{did_you_mean(word, _BARE)}; {_LISTED}")


def _refuse_if_torch_lacks(dialect: str, name: str) -> None:
    if name in _NOT_IN_TORCH.get(dialect, ()):
        longer = [dtype.value for dtype in DType if dtype.startswith(name)]
        advice = f"it is not the same as {' or '.join(longer)}" if longer else _LISTED
        raise ValueError(
            f"{dialect} has {shown(name)}, but Tensorwell makes only torch's dtypes; {advice}"
        )


def _in_dialect(dialect: str, name: str) -> DType:
    if dialect not in DIALECTS:
        raise ValueError(f"unknown dialect {shown(dialect)}; use one of {', '.join(DIALECTS)}")
    names = DIALECTS[dialect]
    if name not in names:
        _refuse_if_torch_lacks(dialect, name)
        # The table lists only what Tensorwell makes, so it cannot say what a dialect lacks.
        raise ValueError(
            f"Tensorwell makes no dtype that {dialect} calls {shown(name)}"
            f"{did_you_mean(name, names)}"
        )
    return names[name]
