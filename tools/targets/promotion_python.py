"""The table behind `promote` and `can_cast` in Python, and behind /v1/promotion."""

import textwrap

from tensorwell_schemas.dtypes import DType
from tools.promotion import CASTS, LEGEND, PROMOTIONS


def _table(name: str, rows: list[str]) -> str:
    lines = (f'    "{row}",  # {dtype}\n' for row, dtype in zip(rows, DType, strict=True))
    return f"{name} = (\n{''.join(lines)})\n"


def render() -> dict[str, str]:
    summary = "torch's dtype rules. `make generate` writes this file."
    head = f'"""{summary}\n\n{textwrap.fill(LEGEND, 100)}\n"""\n\n'
    text = head + _table("PROMOTIONS", PROMOTIONS) + _table("CASTS", CASTS)
    return {"schemas/tensorwell_schemas/promotion_table.py": text}
