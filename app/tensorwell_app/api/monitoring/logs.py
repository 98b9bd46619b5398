"""Logs as one JSON object a line, in which no text can forge another line."""

import logging
import sys
import time
from collections.abc import Mapping

from pydantic_core import to_json

log = logging.getLogger("tensorwell")


def _line(level: int, message: str, fields: Mapping[str, object]) -> str:
    name = logging.getLevelName(level).lower()
    entry = {"time": round(time.time(), 3), "level": name, "message": message, **fields}
    return to_json(entry, ensure_ascii=True).decode()


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return _line(record.levelno, record.getMessage(), fields)


def log_request(level: int, fields: Mapping[str, object]) -> None:
    """Write a request's line directly: a log record takes a tenth of a small request's time."""
    if log.isEnabledFor(level):
        sys.stderr.write(_line(level, "request", fields) + "\n")


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("tensorwell", "uvicorn"):
        logging.getLogger(name).setLevel(level.upper())
