"""Vonage's receipts and replies. An account posts them in the SMS API's format or in the Messages API's."""

from dataclasses import replace
from typing import Any

from ledger.providers.reads import Receipt
from ledger.providers.values import count, iso_date, mapping, text
from ledger.providers.vonage.proof import Proof
from ledger.providers.vonage.reports import e164, receipt_of
from ledger.providers.webhooks import Inbound, InboundPart, Webhook, WebhookUnreadable, require

# A part's header has one byte for the count.
MOST_PARTS = 255


def read_status(proof: Proof, webhook: Webhook, currency: str) -> Receipt:
    fields = proof.verified_fields(webhook)
    if "message_uuid" in fields:
        return _messages_api_receipt(require(fields, "message_uuid", "status"), currency)
    require(fields, "messageId", "status")
    record = {
        "message_id": fields["messageId"],
        "status": fields["status"],
        "error_code": fields.get("err-code"),
        "total_price": fields.get("price"),
        "client_ref": fields.get("client-ref"),
    }
    return receipt_of(record, currency)


def _messages_api_receipt(fields: dict[str, Any], currency: str) -> Receipt:
    usage = mapping(fields.get("usage"))
    record = {
        "message_id": fields["message_uuid"],
        "status": fields["status"],
        "error_code": _error_code(mapping(fields.get("error"))),
        "total_price": usage.get("price"),
        "currency": usage.get("currency"),
        "client_ref": fields.get("client_ref"),
    }
    segments = count(mapping(fields.get("sms")).get("count_total"))
    return replace(receipt_of(record, currency), segments=segments or None)


def _error_code(error: dict[str, Any]) -> str:
    """Find the error's number, which is its title, its code, or the end of the link to its description."""
    places = (text(error.get("title")), text(error.get("code")), text(error.get("type")).partition("#")[2])
    return next(filter(str.isdigit, places), "")


def read_inbound(proof: Proof, webhook: Webhook) -> Inbound:
    fields = proof.verified_fields(webhook)
    if "status" in fields:
        raise WebhookUnreadable("This is a delivery receipt, and belongs at /webhooks/vonage/status.")
    is_messages_api = "message_uuid" in fields
    id_field, phone_field = ("message_uuid", "from") if is_messages_api else ("messageId", "msisdn")
    require(fields, id_field, phone_field)
    return Inbound(
        fields[id_field],
        e164(fields[phone_field]),
        _words(fields),
        sent_at=iso_date(fields.get("timestamp" if is_messages_api else "message-timestamp")),
        to=e164(text(fields.get("to"))),
        part=_part(fields, fields[id_field]),
    )


def _words(fields: dict[str, Any]) -> str:
    """Return what the person wrote, spaces included, or the label of the button that they pressed."""
    written = fields.get("text")
    if isinstance(written, str):
        return written
    return text(mapping(fields.get("reply")).get("title")) or text(mapping(fields.get("button")).get("text"))


def _part(fields: dict[str, Any], message_id: str) -> InboundPart | None:
    """Return the place of one part of a long reply. A part that names no place is one of a reply that never ends."""
    if text(fields.get("concat")).lower() != "true":
        return None
    number, total = count(fields.get("concat-part")), count(fields.get("concat-total"))
    if number and total and number <= total <= MOST_PARTS:
        return InboundPart(text(fields.get("concat-ref")), number, total)
    return InboundPart(message_id, 1, 2)
