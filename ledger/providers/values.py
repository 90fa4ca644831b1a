"""Reading values that a provider wrote. A value of the wrong kind reads as absent."""

import json
import re
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation
from email.utils import parsedate_to_datetime
from typing import Any

LARGEST_NUMBER = Decimal(10**9)

# Numbers stay as written: money never passes through a float, and no absurd one spoils the rest.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False)


def json_object(body: bytes) -> dict[str, Any]:
    """Return the JSON object in `body`, with its numbers as strings. It is empty if there is none."""
    try:
        return mapping(_DECODER.decode(body.decode("utf-8-sig", "replace")))
    except ValueError, RecursionError:
        return {}


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""


def number(value: object) -> Decimal | None:
    """Read a finite number of a believable size, not below zero."""
    try:
        parsed = Decimal(text(value))
    except InvalidOperation:
        return None
    return parsed if parsed.is_finite() and 0 <= parsed <= LARGEST_NUMBER else None


def is_spent(balance: object) -> bool:
    """Say whether a balance is readable, and zero or less."""
    owed = number(text(balance).removeprefix("-"))
    return owed is not None and (owed == 0 or text(balance).startswith("-"))


def count(value: object) -> int | None:
    parsed = number(value)
    return int(parsed) if parsed is not None and parsed == int(parsed) else None


def micros(value: object) -> int | None:
    """Read an amount of money as whole millionths."""
    parsed = number(value)
    return None if parsed is None else int(parsed.scaleb(6).to_integral_value(ROUND_HALF_UP))


def mail_date(value: object) -> datetime | None:
    """Read a date as HTTP and e-mail write it."""
    try:
        return _aware(parsedate_to_datetime(text(value)))
    except ValueError, OverflowError:
        return None


def iso_date(value: object) -> datetime | None:
    try:
        return _aware(datetime.fromisoformat(text(value)))
    except ValueError:
        return None


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def tidy_sender(sender: str) -> str:
    """A number typed as "+1 (202) 555-0100" loses its punctuation. A name is left alone."""
    return re.sub(r"[^+0-9]", "", sender) if re.fullmatch(r"\+[0-9\s().-]+", sender) else sender


def seconds_until(moment: datetime) -> float:
    return (moment - datetime.now(UTC)).total_seconds()


def iso_stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
