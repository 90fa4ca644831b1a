"""Twilio's receipts and replies, and the signature that proves them."""

import hashlib
import hmac
import re
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import urlsplit

from ledger.providers.reads import Receipt, attempt_id
from ledger.providers.twilio.answers import receipt_of, without_channel
from ledger.providers.webhooks import Inbound, Webhook, WebhookRefused, WebhookUnreadable, require, same_secret

MESSAGE_SID = re.compile(r"[SM]M[0-9a-fA-F]{32}")
# Toll-free carriers keep their own block, which YES does not end.
TOLL_FREE = re.compile(r"\+18(00|33|44|55|66|77|88)")


def read_status(auth_token: str, webhook: Webhook) -> Receipt:
    fields = require(verified_fields(auth_token, webhook), "MessageSid", "MessageStatus")
    resource = {"sid": fields["MessageSid"], "status": fields["MessageStatus"], "error_code": fields.get("ErrorCode")}
    carried = dict(webhook.query_fields()).get("attempt", "")
    return replace(receipt_of(resource), attempt_id=attempt_id(carried))


def read_inbound(auth_token: str, webhook: Webhook) -> Inbound:
    fields = require(verified_fields(auth_token, webhook), "MessageSid", "From")
    if "Body" not in fields:
        raise WebhookUnreadable("The request has no Body. Is it a status callback?")
    # The signature has no separators, so a replay could pass as new by moving the next field into this one.
    if not MESSAGE_SID.fullmatch(fields["MessageSid"]):
        raise WebhookRefused("The request's MessageSid is not one of Twilio's.")
    phone, to = without_channel(fields["From"]), without_channel(fields.get("To", ""))
    opt_out_type = fields.get("OptOutType", "").upper()
    if not opt_out_type and fields["Body"].strip().upper() == "YES" and not TOLL_FREE.match(to):
        opt_out_type = "YES"
    return Inbound(fields["MessageSid"], phone, fields["Body"], opt_out_type, to=to)


def _signature(auth_token: str, url: str, fields: Iterable[tuple[str, str]]) -> str:
    signed = url + "".join(name + value for name, value in sorted(set(fields)))
    return b64encode(hmac.digest(auth_token.encode(), signed.encode(errors="replace"), "sha1")).decode()


def verified_fields(auth_token: str, webhook: Webhook) -> dict[str, str]:
    """Return the fields of a webhook that Twilio signed: its form's, or for a GET its query's."""
    given = webhook.header("x-twilio-signature")
    if not given:
        raise WebhookRefused("The request has no X-Twilio-Signature header.")
    if not urlsplit(webhook.url).netloc:
        raise WebhookRefused("Set SMSGUARD_PUBLIC_URL to the address that Twilio calls: its signature covers that.")
    body_hash = dict(webhook.query_fields()).get("bodySHA256")
    fields = webhook.form_fields() if body_hash is None else []
    query = f"?{webhook.query}" if webhook.query else ""
    expected = (_signature(auth_token, url + query, fields) for url in _spellings(webhook.url))
    body_matches = body_hash is None or same_secret(body_hash, hashlib.sha256(webhook.body).hexdigest())
    if not (body_matches and any(same_secret(given, signature) for signature in expected)):
        raise WebhookRefused(
            "The signature does not match. Check TWILIO_AUTH_TOKEN, "
            "and that SMSGUARD_PUBLIC_URL is the address that Twilio calls."
        )
    return dict(fields if webhook.body else webhook.query_fields())


def _spellings(url: str) -> list[str]:
    """Twilio signs some requests with the port in the address and some without."""
    parts = urlsplit(url)
    host = parts.netloc.removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return [parts._replace(netloc=netloc).geturl() for netloc in (host, f"{host}:{port}")]
