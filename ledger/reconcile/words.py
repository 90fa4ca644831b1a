"""Figures as a report writes them."""

from ledger.values.money import as_decimal
from ledger.values.plurals import counted

SOMETHING_ELSE = "something else is using this key"


def no_gap(could_hide: int) -> str:
    """Return the headline of a report that found no gap."""
    if could_hide:
        return f"The bill fits the ledger, but up to {counted(could_hide, 'outside send')} could be hiding in it."
    return "The bill agrees with the ledger."


def between(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def money(micros: int | None, currency: str) -> str:
    return "not yet priced" if micros is None else f"{as_decimal(micros)} {currency}"
