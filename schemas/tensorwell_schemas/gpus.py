"""What torch's random numbers depend on in an NVIDIA card: how many threads it runs at once."""

import math
import re
from typing import Annotated

from pydantic import PlainValidator, WithJsonSchema

from tensorwell_schemas.errors import did_you_mean, shown
from tensorwell_schemas.model import text

BLOCK_THREADS = 256
"""torch launches its random kernels in blocks of this many threads."""
GPUS = {
    "t4": "40x1024",
    "v100": "80x2048",
    "a100": "108x2048",
    "l4": "58x1536",
    "l40s": "142x1536",
    "h100-sxm": "132x2048",
    "rtx-3090": "82x1536",
    "rtx-4090": "128x1536",
    "rtx-5090": "170x1536",
}
"""Each card's multiprocessors x threads on each. docs/cuda-stream.md gives the sources."""

_NUMBERS = re.compile(r"([0-9]{1,4}) *[x\N{MULTIPLICATION SIGN}] *([0-9]{1,4})")


def parse_gpu(value: object) -> str:
    """A card's name or numbers, as the canonical "<multiprocessors>x<threads>"."""
    word = text(value).strip().lower()
    if numbers := _NUMBERS.fullmatch(word):
        multiprocessors, threads = map(int, numbers.groups())
        if not multiprocessors or not threads or threads % BLOCK_THREADS:
            raise ValueError(
                f"{shown(value)} is no card: it has one multiprocessor or more, "
                f"and then the threads on each, a multiple of {BLOCK_THREADS}"
            )
        return f"{multiprocessors}x{threads}"
    if (name := re.sub(r"[ _]+", "-", word)) not in GPUS:
        raise ValueError(
            f"unknown gpu {shown(value)}{did_you_mean(name, GPUS)}; use one of {', '.join(GPUS)}, "
            'or multiprocessors x threads on each, as in "132x2048"'
        )
    return GPUS[name]


def threads_of(gpu: str) -> int:
    """The threads that a card runs at once, from the result of `parse_gpu`."""
    return math.prod(map(int, gpu.split("x")))


Gpu = Annotated[
    str, PlainValidator(parse_gpu), WithJsonSchema({"type": "string", "examples": [*GPUS]})
]
