"""What Vonage's answer to a send means. Failures come as HTTP 200, and each part of a text has its own fate."""

import re
from typing import Any

from ledger.providers.base import PARTIAL, Answer, Outcome
from ledger.providers.http import Response, unlisted_outcome
from ledger.providers.values import count, mapping, micros, text

PART_ACCEPTED = "0"
BAD_PARAMETER = "3"
# reasons.toml says what each means.
CODES = {
    Outcome.RETRY: ("1", "10"),
    Outcome.PERMANENT: ("2", BAD_PARAMETER, "6", "7", "12", "22", "33"),
    Outcome.FIXABLE: ("15", "29"),
    Outcome.CONFIG: ("4", "8", "9", "11", "14", "23", "32"),
}
CODE_OUTCOMES = {code: outcome for outcome, codes in CODES.items() for code in codes}
# When parts are refused for different reasons, the one that least invites another call decides.
CAUTION = (Outcome.UNKNOWN, Outcome.PERMANENT, Outcome.FIXABLE, Outcome.CONFIG, Outcome.RETRY)
NAMES_THE_SENDER = re.compile(r"\bsender\b|\bfrom['\"`]? (param|field|address)|invalid from\b", re.IGNORECASE)


def interpret(response: Response, currency: str) -> Answer | None:
    """Return what the response means, or None if it makes no sense."""
    body = response.json()
    if not response.ok:
        outcome = unlisted_outcome(response.status)
        return Answer(outcome, f"http_{response.status}", complaint(body), retry_after=response.retry_after)
    parts = _parts(body)
    taken = [part for part in parts if _status(part) == PART_ACCEPTED and _id(part)]
    if taken:
        return _acceptance(taken, parts, currency)
    if not parts or any(_status(part) in ("", PART_ACCEPTED) for part in parts):
        return None
    worst = min(parts, key=lambda part: CAUTION.index(_outcome(part)))
    outcome = _outcome(worst)
    # Both of the statuses that are worth another try ask for fewer calls.
    throttled = outcome is Outcome.RETRY
    return Answer(outcome, _status(worst), _reason(worst), retry_after=response.retry_after, throttled=throttled)


def _acceptance(taken: list[dict[str, Any]], parts: list[dict[str, Any]], currency: str) -> Answer:
    """Count the text as sent even if only one part was taken, since another call would repeat that part."""
    prices = [micros(part.get("message-price")) for part in taken]
    refused = next((part for part in parts if part not in taken), None)
    share = f"{len(taken)} of {len(parts)} parts taken."
    return Answer(
        Outcome.ACCEPTED,
        code="" if refused is None else PARTIAL,
        detail="" if refused is None else f"{share} {_reason(refused)}".strip(),
        message_ids=tuple(map(_id, taken)),
        provider_state="accepted",
        segments=len(taken),
        cost_micros=None if None in prices else sum(filter(None, prices)),
        currency=currency,
    )


def _parts(body: dict[str, Any]) -> list[dict[str, Any]]:
    """List each part's entry, and one empty entry if the answer counts more parts than it describes."""
    entries = body.get("messages")
    parts = [mapping(entry) for entry in entries] if isinstance(entries, list) else []
    return [*parts, {}] if (count(body.get("message-count")) or 0) > len(parts) else parts


def _status(part: dict[str, Any]) -> str:
    return text(part.get("status"))


def _id(part: dict[str, Any]) -> str:
    return text(part.get("message-id"))


def _reason(part: dict[str, Any]) -> str:
    return text(part.get("error-text"))


def _outcome(part: dict[str, Any]) -> Outcome:
    if _status(part) == BAD_PARAMETER and NAMES_THE_SENDER.search(_reason(part)):
        return Outcome.FIXABLE
    return CODE_OUTCOMES.get(_status(part), Outcome.UNKNOWN)


def complaint(body: dict[str, Any]) -> str:
    return text(body.get("detail")) or text(body.get("title")) or text(body.get("error-code-label"))
