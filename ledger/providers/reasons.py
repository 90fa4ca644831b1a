"""Says in our own words what a provider's error code means, and what to do next. reasons.toml has the words."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

# The table's name for codes that mean the same at every provider.
ANY_PROVIDER = "any"


class Reason(NamedTuple):
    """Neither field holds outside text, and neither tells an agent to send again."""

    sentence: str
    next_step: str
    # The next step is to wait for smsguard's own retry, so it does not hold for a message that has run out of them.
    passing: bool = False


NOT_DELIVERED = Reason(
    "The carrier did not deliver the text, and gave no reason that smsguard knows.",
    "Reach the person another way. An operator can ask the provider why, quoting its message id.",
)


def lookup(provider: str, code: str, *, undelivered: bool = False) -> Reason | None:
    """Return the reason for a code, or None for a refusal whose code is not listed.

    Set `undelivered` where the code came in a receipt. There is always a reason then, and it may be another one:
    Vonage numbers the errors of receipts and of sends separately.
    """
    for name in (provider, ANY_PROVIDER):
        codes = _table().get(name, {})
        if undelivered:
            codes = _table().get(f"{name}_receipts", codes)
        if code in codes:
            return codes[code]
    return NOT_DELIVERED if undelivered else None


@cache
def _table() -> dict[str, dict[str, Reason]]:
    table: dict[str, dict[str, Reason]] = {}
    for row in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["reason"]:
        reason = Reason(row["sentence"], row["next_step"], row.get("passing", False))
        for provider, codes in row["codes"].items():
            table.setdefault(provider, {}).update({str(code): reason for code in codes})
    return table
