"""Reading many column parts of one draw without passing through its words once for each.

Neighbouring parts are made together, as a band of columns, and held until they have been read.
"""

from bisect import bisect_right
from collections.abc import Sequence

from torch import Tensor

from tensorwell_app.engine.blocks import Span
from tensorwell_app.engine.encoding import WORDS
from tensorwell_app.engine.sources import Source, gather
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.patches import Patch

_FEW_PARTS = 8
# A kernel only steps over the other parts' words, where torch would draw their numbers.
_FEW_PARTS_FOR_A_KERNEL = 32
_BAND_BYTES = 16 * 2**20
_BANDS = 64
MOST_PASSES = 2 * _BANDS
"""The most bands that a draw can have, and so the most passes over its words.

A band may be at least 1/`_BANDS` of a row wide, and any two neighbours together exceed that limit,
or they would have been joined.
"""


def bands_of(spans: Sequence[Span], width: int, by_kernel: bool = False) -> list[Patch]:
    """Group one spec's column parts into bands, or give none if bands would save no time.

    `width` is the bytes of an element.
    """
    whole = [s.part.patch for s in interruptible(spans) if s.size == s.part.patch.size]
    if len(whole) <= (_FEW_PARTS_FOR_A_KERNEL if by_kernel else _FEW_PARTS) or whole[0].rows == 1:
        return []
    rows, stride = whole[0].rows, whole[0].stride
    most_columns = max(_BAND_BYTES // (rows * width), stride // _BANDS)
    bands = [whole[0]]
    for patch in interruptible(whole[1:]):
        if (joined := bands[-1].run + patch.run) <= most_columns:
            bands[-1] = bands[-1]._replace(run=joined)
        else:
            bands.append(patch)
    return [band for band in bands if band.run <= most_columns]


def band_holding(bands: Sequence[Patch], patch: Patch) -> Patch | None:
    column = patch.first % patch.stride
    place = bisect_right(bands, column, key=lambda band: band.first) - 1
    return bands[place] if place >= 0 and column < bands[place].first + bands[place].run else None


def from_bands(source: Source, bands: Sequence[Patch], width: int) -> Source:
    held: dict[Patch, Tensor] = {}
    word = WORDS[min(width, 8)]

    def fill(patch: Patch, out: Tensor) -> None:
        if (band := band_holding(bands, patch)) is None:
            source(patch, out)
            return
        if band not in held:
            held.clear()
            held[band] = out.new_empty(band.size * width)
            source(Patch.whole(band.size) if band.run == band.stride else band, held[band])
        row, column = divmod(patch.first - band.first, band.stride)
        within = Patch(row * band.run + column, patch.rows, patch.run, band.run)
        out.view(word).copy_(gather(held[band].view(word), within, width // word.itemsize))

    return fill
