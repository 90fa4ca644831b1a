"""Turns a TOML file's tables into what a person would have typed into the console's forms."""

import json
import re
import sys
import tomllib
from collections.abc import Collection, Mapping
from datetime import time
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from django import forms

from ledger.admin.fields import ListField
from ledger.errors import Invalid
from smsguard.config.export import DEFAULT

LARGEST_FILE = 5_000_000
SECTIONS = ("agents", "templates")
# Keys that people will try, and that no file can set.
_ELSEWHERE = {
    "name": "The name is in the table's heading.",
    "test": "Write sandbox = true for a test agent.",
    "paused": "Use `smsguard pause`.",
    "webhook": "Use `smsguard agent webhook`, which prints the signing secret.",
    "allowed_recipients": "Write allowed_numbers and allowed_users.",
}

type Table = dict[str, Any]


def read(path: str) -> dict[str, dict[str, Table]]:
    """Return each section's tables by name. "-" is the standard input."""
    document = _parse(path)
    if not document:
        raise Invalid("file", f"{path} is empty: it has no [agents.NAME] or [templates.NAME].")
    for section, tables in document.items():
        if section not in SECTIONS or not isinstance(tables, dict):
            raise Invalid(section, f"{key(section)}: Every setting goes under [agents.NAME] or [templates.NAME].")
        for name, table in tables.items():
            if not isinstance(table, dict):
                raise Invalid(name, f"{key(section, name)}: Settings go under a heading such as [{section}.NAME].")
            if name != name.strip() or not name.isprintable():
                raise Invalid(name, f"{key(section, name)}: A name must be printable, with no space at either end.")
    return {section: document.get(section, {}) for section in SECTIONS}


def _parse(path: str) -> dict[str, Any]:
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise Invalid("file", f"{path} is larger than {LARGEST_FILE:,} bytes.")
        return tomllib.loads(content.decode("utf-8-sig"), parse_float=Decimal)
    except OSError as error:
        raise Invalid("file", f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid("file", f"Line {line} of {path} is not UTF-8, which TOML must be. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise Invalid("file", f"{path} is not valid TOML: {error}.") from None


def key(*parts: str) -> str:
    """Write a key as it stands in the file, such as agents."night shift".run_budget."""
    return ".".join(part if re.fullmatch(r"[\w-]+", part, re.ASCII) else json.dumps(part) for part in parts)


def check_keys(table: Table, known: Collection[str]) -> None:
    for name in table:
        if name not in known:
            guesses = [f"Did you mean {guess}?" for guess in get_close_matches(name, known, n=1)]
            advice = _ELSEWHERE.get(name) or (guesses[0] if guesses else f"The settings are {', '.join(known)}.")
            raise Invalid(name, f"There is no such setting. {advice}")


def form_data(table: Table, fields: Mapping[str, forms.Field]) -> dict[str, Any]:
    return {name: _typed(name, value, fields[name]) for name, value in table.items()}


def _typed(name: str, value: object, field: forms.Field) -> str | bool:
    """Refuse a value of the wrong kind. A form would read "no" as a tick, and an unquoted number has lost its +."""
    match field, value:
        case forms.BooleanField(), bool():
            return value
        case forms.BooleanField(), _:
            raise Invalid(name, "Write true or false, without quotes.")
        case ListField(), list() if all(isinstance(entry, str) for entry in value):
            return "\n".join(value)
        case forms.IntegerField(), str() | int() | Decimal():
            return "" if value == DEFAULT else str(value)
        case (forms.TimeField(), time()) | (_, str()):
            return str(value)
        case ListField(), _:
            raise Invalid(name, 'Write a list with each entry in quotes, such as ["one", "two"].')
        case forms.IntegerField(), _:
            raise Invalid(name, f'Write a number, or "{DEFAULT}".')
    raise Invalid(name, "Write this in quotes.")
