"""One tensor of the most precise run, and the distance of other runs from it."""

import math

import torch

from tensorwell._storage.traces import EPS, MASKED, Precision, Traced, row_width
from tensorwell._trace.casting import cast


class Reference:
    def __init__(self, name: str, tensor: torch.Tensor) -> None:
        self.described = Traced(name=name)
        self._tensor = tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        self.is_measurable = (tensor.is_floating_point() or tensor.is_complex()) and tensor.numel()
        if self.is_measurable:
            rows = _rows(self._tensor)
            norms = rows.double().norm(dim=1)
            self._is_finite = bool(norms.max() < -MASKED * _lowest(rows.dtype))
            if not self._is_finite:
                norms = _masked(rows).nan_to_num(0, 0, 0).norm(dim=1)
            # The error of a tensor of zeros is taken as if each element were 1.
            floor = float(norms[norms > 0].median()) if norms.any() else math.sqrt(rows.shape[1])
            self.described.row_floor = floor
            self._norm = float(norms.norm()) or floor * math.sqrt(len(rows))
            self._row_norms = norms.clamp(min=floor)

    def stored(self) -> torch.Tensor:
        return cast(self._tensor, torch.float32)

    def measure(self, tensor: torch.Tensor, precision: Precision) -> None:
        """Note the errors of a run's tensor, unless its shape or its infinities are others."""
        if not self.is_measurable or tensor.shape != self._tensor.shape:
            return
        ours, theirs = _rows(tensor.cpu()), _rows(self._tensor)
        if self._is_finite:
            differences = ours.to(torch.float64, copy=True).sub_(theirs)
        else:
            ours, theirs = _masked(ours), _masked(theirs)
            alike = (ours == theirs) | (ours.isnan() & theirs.isnan())
            differences = (ours - theirs).masked_fill_(alike, 0)
        errors, least = differences.norm(dim=1), EPS[precision] / 4
        if math.isfinite(whole := float(errors.norm()) / self._norm):
            worst = float((errors / self._row_norms).max())
            self.described.rounding[precision] = max(whole, least)
            self.described.worst_row[precision] = max(worst, least)


def _rows(tensor: torch.Tensor) -> torch.Tensor:
    rows = tensor.reshape(-1, row_width(tuple(tensor.shape)))
    if rows.is_complex():
        return torch.view_as_real(rows.resolve_conj()).flatten(1)
    return rows if rows.itemsize > 1 else rows.float()


def _lowest(dtype: torch.dtype) -> float:
    # A float64 run may hold a mask that its code made with float32's minimum.
    return max(torch.finfo(dtype).min, torch.finfo(torch.float32).min)


def _masked(rows: torch.Tensor) -> torch.Tensor:
    return rows.double().masked_fill(rows <= MASKED * _lowest(rows.dtype), -math.inf)
