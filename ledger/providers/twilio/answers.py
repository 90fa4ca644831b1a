"""What Twilio's errors and message resources mean."""

import re
from typing import Any

from ledger.providers.base import Answer, Outcome
from ledger.providers.http import STATUS_OUTCOMES, Reply
from ledger.providers.reads import Delivery, Listed, Receipt
from ledger.providers.values import count, mail_date, micros, text

OPTED_OUT = "21610"
SENDER_QUEUE_FULL = "21611"
CODE_OUTCOMES = {
    "20429": Outcome.RETRY,  # too many requests
    SENDER_QUEUE_FULL: Outcome.RETRY,
    OPTED_OUT: Outcome.PERMANENT,
    "21211": Outcome.PERMANENT,  # invalid number
    "21266": Outcome.PERMANENT,  # To equals From
    "21268": Outcome.PERMANENT,  # premium number
    "21602": Outcome.PERMANENT,  # no body
    "21604": Outcome.PERMANENT,  # no To
    "21614": Outcome.PERMANENT,  # not a mobile
    "21617": Outcome.PERMANENT,  # body too long
    "21212": Outcome.FIXABLE,  # invalid sender
    "21267": Outcome.FIXABLE,  # a name as sender on a trial account
    "21408": Outcome.FIXABLE,  # region not enabled
    "21603": Outcome.FIXABLE,  # no sender
    "21606": Outcome.FIXABLE,  # sender cannot send texts
    "21608": Outcome.FIXABLE,  # unverified recipient on a trial account
    "21612": Outcome.FIXABLE,  # no route from this sender to this recipient
    "21659": Outcome.FIXABLE,  # sender is not a Twilio number
    "21660": Outcome.FIXABLE,  # sender belongs to another account
    "21661": Outcome.FIXABLE,  # sender is not SMS-capable
    "21701": Outcome.FIXABLE,  # no such Messaging Service
    "21703": Outcome.FIXABLE,  # no sender in the service for this recipient
    "21704": Outcome.FIXABLE,  # no senders in the service
    "21705": Outcome.FIXABLE,  # invalid Messaging Service SID
    "10001": Outcome.CONFIG,  # account not active
    "20003": Outcome.CONFIG,  # bad credentials
    "20005": Outcome.CONFIG,  # account not active
    "21609": Outcome.CONFIG,  # our callback URL is refused
}
DELIVERIES = {
    "delivered": Delivery.DELIVERED,
    "read": Delivery.DELIVERED,
    "undelivered": Delivery.UNDELIVERED,
    "failed": Delivery.UNDELIVERED,
    "canceled": Delivery.CANCELLED,
}


def refusal(reply: Reply) -> Answer:
    error = reply.json()
    code = text(error.get("code"))
    outcome = STATUS_OUTCOMES.get(reply.status, Outcome.UNKNOWN)
    # After a server error the text may have gone out, whatever code comes with it.
    if 400 <= reply.status < 500:
        outcome = CODE_OUTCOMES.get(code, outcome)
    return Answer(
        outcome,
        code or f"http_{reply.status}",
        complaint(error) or f"Twilio answered {reply.status}.",
        request_id=reply.headers.get("twilio-request-id", ""),
        retry_after=reply.retry_after,
        isolated=outcome is Outcome.RETRY and code == SENDER_QUEUE_FULL,
        opted_out=outcome is Outcome.PERMANENT and code == OPTED_OUT,
    )


def complaint(error: dict[str, Any]) -> str:
    """Twilio's own error shape, or RFC 9457's."""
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
        cost_micros=micros(text(resource.get("price")).removeprefix("-")),
        currency=text(resource.get("price_unit")).upper() or "USD",
        # Through a Messaging Service it is "0" until a sender is picked.
        segments=count(resource.get("num_segments")) or None,
    )


def without_channel(address: str) -> str:
    """Return the number in an address such as "rcs:+1…" or "whatsapp:+1…". Any other address is left alone."""
    return re.sub(r"^[A-Za-z]+:(?=\+)", "", address)


def listed_of(row: dict[str, Any]) -> Listed | None:
    receipt, created_at = receipt_of(row), mail_date(row.get("date_created"))
    if not (receipt.message_id and created_at):
        return None
    return Listed(receipt, text(row.get("to")), text(row.get("from")), created_at, text(row.get("body")))
