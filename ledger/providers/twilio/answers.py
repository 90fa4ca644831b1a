"""What Twilio's errors and message resources mean."""

import re
from datetime import datetime
from functools import lru_cache
from typing import Any

from ledger.providers.base import Answer, Outcome
from ledger.providers.http import Response, unlisted_outcome
from ledger.providers.reads import Delivery, Listed, Receipt
from ledger.providers.values import count, mail_date, micros, text

RCS = "rcs:"
OPTED_OUT = "21610"
SENDER_QUEUE_FULL = "21611"
CALLBACK_REFUSED = "21609"
DISCARD_REFUSED = "30029"
# reasons.toml says what each means.
CODES = {
    Outcome.RETRY: ("20429", SENDER_QUEUE_FULL, "21702"),
    Outcome.PERMANENT: (OPTED_OUT, "21211", "21266", "21268", "21602", "21604", "21614", "21617"),
    Outcome.FIXABLE: (
        # The sender.
        *("21212", "21267", "21603", "21606", "21607", "21616", "21657", "21659", "21660", "21661"),
        # The Messaging Service.
        *("21701", "21703", "21704", "21705"),
        # The destination.
        *("21408", "21608", "21612", "572002"),
    ),
    Outcome.CONFIG: ("10001", "20003", "20005", "21472", CALLBACK_REFUSED, "572006"),
}
CODE_OUTCOMES = {code: outcome for outcome, codes in CODES.items() for code in codes}
DELIVERIES = {
    "delivered": Delivery.DELIVERED,
    "read": Delivery.DELIVERED,
    "undelivered": Delivery.UNDELIVERED,
    "failed": Delivery.UNDELIVERED,
    "canceled": Delivery.CANCELLED,
}

# A list of a million messages has few prices and sizes, so each is parsed once.
_micros, _count = lru_cache(micros), lru_cache(count)


def refusal(response: Response) -> Answer:
    error = response.json()
    code = text(error.get("code"))
    outcome = unlisted_outcome(response.status)
    # After a server error the text may have gone out, whatever code comes with it.
    if 400 <= response.status < 500:
        outcome = CODE_OUTCOMES.get(code, outcome)
    return Answer(
        outcome,
        code or f"http_{response.status}",
        complaint(error),
        request_id=response.headers.get("twilio-request-id", ""),
        retry_after=response.retry_after,
        isolated=outcome is Outcome.RETRY and code == SENDER_QUEUE_FULL,
        opted_out=outcome is Outcome.PERMANENT and code == OPTED_OUT,
    )


def complaint(error: dict[str, Any]) -> str:
    """Return the words of an error, in Twilio's own shape or in RFC 9457's."""
    return text(error.get("message")) or text(error.get("detail")) or text(error.get("title"))


def receipt_of(resource: dict[str, Any]) -> Receipt:
    state, code = text(resource.get("status")), text(resource.get("error_code"))
    return Receipt(
        text(resource.get("sid")),
        DELIVERIES.get(state.lower(), Delivery.PENDING),
        state,
        error_code=code,
        opted_out=code == OPTED_OUT,
        # A price is a debit, so it comes negative.
        cost_micros=_micros(text(resource.get("price")).removeprefix("-")),
        currency=text(resource.get("price_unit")).upper() or "USD",
        # Through a Messaging Service it is "0" until a sender is picked.
        segments=_count(text(resource.get("num_segments"))) or None,
    )


def without_channel(address: str) -> str:
    """Return the number in an address such as "rcs:+1…" or "whatsapp:+1…". Any other address is left alone."""
    return re.sub(r"^[A-Za-z]+:(?=\+)", "", address)


def listed_of(row: dict[str, Any]) -> Listed | None:
    receipt, created_at = receipt_of(row), _date(text(row.get("date_created")))
    if not (receipt.message_id and created_at):
        return None
    # A Messaging Service tries RCS first, and the text is ours all the same.
    to = text(row.get("to")).removeprefix(RCS)
    return Listed(receipt, to, text(row.get("from")), created_at, text(row.get("body")))


def _date(written: str) -> datetime | None:
    """Read "Thu, 30 Jul 2015 20:12:31 +0000" ten times as fast as mail_date, which takes any other form."""
    try:
        moment = datetime.fromisoformat(f"{_day(written[:16])}T{written[17:25]}{written[26:]}")
    except ValueError:
        return mail_date(written)
    return moment if moment.tzinfo else mail_date(written)


@lru_cache
def _day(written: str) -> str:
    midnight = mail_date(f"{written} 00:00:00 +0000")
    return midnight.date().isoformat() if midnight else ""
