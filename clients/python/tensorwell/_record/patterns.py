"""Guesses at an op that draws nothing. Each comes with the elements that it would give."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from tensorwell._record.draws import Fields
from tensorwell._record.elements import bits_of, number_at, sample_of, sampled_places

Guess = tuple[Fields, Tensor]


def constant(tensor: Tensor, place: int) -> Fields:
    """The op that gives the element at `place` everywhere."""
    value = number_at(tensor, place)
    if value in (0, 1):
        return {"op": "ones" if value else "zeros", "shape": [*tensor.shape]}
    return {"op": "full", "fill_value": value, "shape": [*tensor.shape]}


def guesses(tensor: Tensor, ramps: Iterable[Fields]) -> Iterator[Guess]:
    """Ops that might give the tensor.

    `ramps` are the recorded `arange` and `linspace` calls of its length, whose arguments may not be
    recoverable from rounded elements.
    """
    if tensor.dim() >= 2:
        yield from _masks(tensor)
    if not tensor.is_complex() and tensor.dtype != torch.bool:
        for ramp in (*ramps, *_ramps_through(tensor)):
            yield {**ramp, "shape": [*tensor.shape]}, _ramp(ramp, tensor)
    sample = sample_of(tensor)
    [(commonest, _)] = Counter(sample).most_common(1)
    place = sampled_places(tensor.numel())[sample.index(commonest)]
    yield constant(tensor, place), tensor.reshape(-1)[place].expand(tensor.shape)


def _masks(tensor: Tensor) -> Iterator[Guess]:
    """Guess `eye`, `tril` and `triu` from the first matrix's top row and left column."""
    rows, columns = tensor.shape[-2:]
    matrix = bits_of(tensor)[: rows * columns].reshape(rows, columns)
    edge = np.concatenate([matrix[:0:-1, 0], matrix[0]])
    diagonals = np.flatnonzero(edge != np.zeros((), edge.dtype)) - (rows - 1)
    if not len(diagonals):
        return
    lowest, highest = int(diagonals[0]), int(diagonals[-1])
    place = lowest if lowest >= 0 else -lowest * columns
    value, fill = number_at(tensor, place), tensor.reshape(-1)[place]
    everywhere = torch.ones(rows, columns, dtype=torch.bool, device="cpu")

    def filled(mask: Tensor) -> Tensor:
        bits = np.zeros(tensor.shape, edge.dtype)
        np.copyto(bits, bits_of(fill), where=mask.numpy())
        return torch.from_numpy(bits.reshape(-1).view(np.uint8)).view(tensor.dtype)

    if value == 1:
        eye = {"op": "eye", "n": rows, "m": columns, "diagonal": lowest}
        if tensor.numel() == rows * columns:
            yield eye, filled(everywhere.tril(lowest).triu(lowest))
    for op, diagonal in (("tril", highest), ("triu", lowest)):
        spec = {"op": op, "diagonal": diagonal, "fill_value": value, "shape": [*tensor.shape]}
        yield spec, filled(getattr(everywhere, op)(diagonal))


def _ramps_through(tensor: Tensor) -> Iterator[Fields]:
    length = tensor.numel()
    first, second, last = (number_at(tensor, place) for place in (0, 1, length - 1))
    if any(isinstance(value, str) for value in (first, second, last)):
        return
    if (step := second - first) and math.isfinite(end := first + length * step):
        yield {"op": "arange", "start": first, "end": end, "step": step}
    if first != last:
        yield {"op": "linspace", "start": first, "end": last, "steps": length}


def _ramp(ramp: Fields, like: Tensor) -> Tensor:
    length, start, end = like.numel(), ramp["start"], ramp["end"]
    if ramp["op"] == "linspace" and (like.element_size() >= 4 or not like.is_floating_point()):
        wide = like.dtype if like.is_floating_point() else torch.float64
        line = torch.linspace(float(start), float(end), length, dtype=wide, device="cpu")
        return line.to(like.dtype)
    step = ramp.get("step", (end - start) / (length - 1))
    is_whole = all(isinstance(number, int) and abs(number) < 2**63 for number in (start, step))
    line = torch.arange(length, dtype=torch.int64 if is_whole else torch.float64, device="cpu")
    line = line * step + start if is_whole else line * float(step) + float(start)
    if ramp["op"] == "linspace":
        line[-1] = float(end)
    return line.to(like.dtype)
