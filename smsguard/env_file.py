"""Reads the `.env` file into the environment, and refuses a line that it cannot read."""

import io
import logging
import os
import re
from logging.handlers import BufferingHandler
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from dotenv import dotenv_values


def load() -> None:
    """The environment wins over the file, and a later line over an earlier one."""
    named = os.environ.get("SMSGUARD_ENV_FILE", "").strip()
    path = Path(named or ".env")
    # The default may be missing, or a virtual environment's folder. A file that was named must be read.
    if named or path.is_file():
        os.environ.update(_assignments(path) | os.environ)
        # Our child processes inherit the values, and a pipe can be read only once.
        os.environ["SMSGUARD_ENV_FILE"] = os.devnull


def _assignments(path: Path) -> dict[str, str]:
    try:
        content = path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
        raise ImproperlyConfigured(f"cannot read the settings in {path} (SMSGUARD_ENV_FILE): {cause}.") from None
    values, skipped = _parse(content)
    assignments = {name: value for name, value in values.items() if name.isidentifier() and value is not None}
    lines = content.split("\n")
    faults = [_first_with(r"\S", lines, start) for start in skipped]
    faults += [
        _first_with(rf"^\s*(export\s+)?'?{re.escape(name)}(?!\w)", lines) for name in values.keys() - assignments
    ]
    if faults:
        # Skipping a mistyped DATABASE_URL would start an empty ledger. The line is not quoted: it may hold a secret.
        raise ImproperlyConfigured(f"line {min(faults)} of {path} must look like NAME=value.")
    return assignments


def _parse(content: str) -> tuple[dict[str, str | None], list[int]]:
    """Return the values, and the number of each line that python-dotenv skipped, which it tells only to its log."""
    log, warnings = logging.getLogger("dotenv"), BufferingHandler(capacity=len(content) + 1)
    log.addHandler(warnings)
    try:
        values = dotenv_values(stream=io.StringIO(content), interpolate=False)
    finally:
        log.removeHandler(warnings)
    return values, [int(number) for record in warnings.buffer for number in re.findall(r"\d+", record.getMessage())]


def _first_with(pattern: str, lines: list[str], start: int = 1) -> int:
    return next((number for number, line in enumerate(lines[start - 1 :], start) if re.search(pattern, line)), start)
