"""One JSON object a line. Fields come from `extra={"ids": {...}}`."""

import logging
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

from ledger import phones


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "logger": record.name,
            "event": _describe(record),
            **getattr(record, "ids", {}),
        }
        if record.exc_info and record.exc_info[0]:
            # An exception's own words can quote a row, with its text and number, so only its place is kept.
            line["exception"] = record.exc_info[0].__name__
            line["stack"] = [
                f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(record.exc_info[2])
            ]
        return orjson.dumps(line, default=str).decode()


def _describe(record: logging.LogRecord) -> str:
    if hasattr(record, "ids"):
        return record.getMessage()
    # Libraries put paths and queries into their lines, and those can hold a number.
    return phones.scrub(record.getMessage()).encode(errors="replace").decode()
