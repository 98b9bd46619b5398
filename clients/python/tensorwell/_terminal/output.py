"""Output for people. Text from a file or a server is escaped, so it cannot drive the terminal."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from tensorwell._errors import LOGGER
from tensorwell._requests.makers import Progress


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def complain(*lines: str) -> None:
    for line in lines:
        print(f"tensorwell: {printable(line)}", file=sys.stderr)


class _Complaints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain("warning: " * (record.levelno >= logging.WARNING) + record.getMessage())


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger(LOGGER), _Complaints()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Integers are grouped and set to the right."""
    values = list(rows)
    numeric = [isinstance(value, int) for value in values[0]] if values else [False] * len(headings)
    cells = [[f"{v:,}" if isinstance(v, int) else printable(str(v)) for v in row] for row in values]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    for row in (headings, *cells):
        columns = zip(row, widths, numeric, strict=True)
        print("  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in columns).rstrip())


def report_written(path: str, size: int, remark: str = "", part: str | None = None) -> None:
    what = f"{path} ({human_size(size)}"
    line = f"wrote part {part} of {what} in all)" if part else f"wrote {what})"
    print(printable(line + remark), file=sys.stderr)


def human_size(size: int) -> str:
    from tqdm import tqdm

    return str(tqdm.format_sizeof(size, "B")) if size >= 1000 else f"{size} bytes"


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """Shown only on a terminal, and only once the work has taken a moment."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm  # Importing it would be a tenth of the time of a small check.

    with tqdm(unit="B", unit_scale=True, delay=0.5, leave=False) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance
