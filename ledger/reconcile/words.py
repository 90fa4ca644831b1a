"""Figures as a report writes them."""

from ledger.values.money import as_decimal

SOMETHING_ELSE = "something else is using this key"


def between(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def money(micros: int | None, currency: str) -> str:
    return "not yet priced" if micros is None else f"{as_decimal(micros)} {currency}"
