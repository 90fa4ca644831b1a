"""What Vonage's answer to a send means. Failures come as HTTP 200, and each part of a text has its own fate."""

import re
from typing import Any

from ledger.providers.base import PARTIAL, Answer, Outcome
from ledger.providers.http import STATUS_OUTCOMES, Reply
from ledger.providers.values import count, mapping, micros, text

PART_ACCEPTED = "0"
BAD_PARAMETER = "3"
CODE_OUTCOMES = {
    "1": Outcome.RETRY,  # throttled
    "10": Outcome.RETRY,  # too many connections
    "2": Outcome.PERMANENT,  # missing parameter
    BAD_PARAMETER: Outcome.PERMANENT,
    "6": Outcome.PERMANENT,  # unprocessable
    "7": Outcome.PERMANENT,  # number barred
    "12": Outcome.PERMANENT,  # too long
    "22": Outcome.PERMANENT,  # bad network code
    "33": Outcome.PERMANENT,  # number deactivated
    "15": Outcome.FIXABLE,  # sender not allowed
    "29": Outcome.FIXABLE,  # destination not on a demo account's list
    "4": Outcome.CONFIG,  # bad credentials
    "8": Outcome.CONFIG,  # account barred
    "9": Outcome.CONFIG,  # no credit
    "11": Outcome.CONFIG,  # API not enabled
    "14": Outcome.CONFIG,  # bad signature
    "23": Outcome.CONFIG,  # our callback URL is refused
    "32": Outcome.CONFIG,  # both a signature and a secret
}
# When parts are refused for different reasons, the one that least invites another call decides.
CAUTION = (Outcome.UNKNOWN, Outcome.PERMANENT, Outcome.FIXABLE, Outcome.CONFIG, Outcome.RETRY)
NAMES_THE_SENDER = re.compile(r"\bsender\b|\bfrom['\"`]? (param|field|address)|invalid from\b", re.IGNORECASE)


def interpret(reply: Reply, currency: str) -> Answer | None:
    """None if it makes no sense."""
    body = reply.json()
    if not reply.ok:
        outcome = STATUS_OUTCOMES.get(reply.status, Outcome.UNKNOWN)
        detail = complaint(body) or f"Vonage answered {reply.status}."
        return Answer(outcome, f"http_{reply.status}", detail, retry_after=reply.retry_after)
    parts = _parts(body)
    if taken := [part for part in parts if _status(part) == PART_ACCEPTED and _id(part)]:
        return _acceptance(taken, parts, currency)
    if not parts or any(_status(part) in ("", PART_ACCEPTED) for part in parts):
        return None
    worst = min(parts, key=lambda part: CAUTION.index(_outcome(part)))
    outcome = _outcome(worst)
    # Both of the statuses that are worth another try ask for fewer calls.
    throttled = outcome is Outcome.RETRY
    return Answer(outcome, _status(worst), _reason(worst), retry_after=reply.retry_after, throttled=throttled)


def _acceptance(taken: list[dict[str, Any]], parts: list[dict[str, Any]], currency: str) -> Answer:
    """Even one part counts as sent: another call would repeat it."""
    prices = [price for part in taken if (price := micros(part.get("message-price"))) is not None]
    refused = next((part for part in parts if part not in taken), None)
    share = f"Vonage took {len(taken)} of {len(parts)} parts."
    return Answer(
        Outcome.ACCEPTED,
        code="" if refused is None else PARTIAL,
        detail="" if refused is None else f"{share} {_reason(refused)}",
        message_ids=tuple(map(_id, taken)),
        provider_state="accepted",
        segments=len(taken),
        cost_micros=sum(prices) if len(prices) == len(taken) else None,
        currency=currency,
    )


def _parts(body: dict[str, Any]) -> list[dict[str, Any]]:
    """Each part's entry, and one empty entry if the answer counts more parts than it describes."""
    entries = body.get("messages")
    parts = [mapping(entry) for entry in entries] if isinstance(entries, list) else []
    return [*parts, {}] if (count(body.get("message-count")) or 0) > len(parts) else parts


def _status(part: dict[str, Any]) -> str:
    return text(part.get("status"))


def _id(part: dict[str, Any]) -> str:
    return text(part.get("message-id"))


def _reason(part: dict[str, Any]) -> str:
    return text(part.get("error-text")) or "Vonage gave no reason."


def _outcome(part: dict[str, Any]) -> Outcome:
    if _status(part) == BAD_PARAMETER and NAMES_THE_SENDER.search(_reason(part)):
        return Outcome.FIXABLE
    return CODE_OUTCOMES.get(_status(part), Outcome.UNKNOWN)


def complaint(body: dict[str, Any]) -> str:
    return text(body.get("detail")) or text(body.get("title")) or text(body.get("error-code-label"))
