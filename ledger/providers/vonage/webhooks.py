"""Vonage's receipts and replies, and the signature or token that proves them."""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlencode

import orjson

from ledger.providers.configuration import setting
from ledger.providers.reads import Receipt
from ledger.providers.values import iso_date, json_object
from ledger.providers.vonage.reports import e164, receipt_of
from ledger.providers.webhooks import Inbound, Webhook, WebhookRefused, WebhookUnreadable, require, same_secret

# The first is a plain hash with the secret appended, and Vonage's default. The others are HMACs.
METHODS = ("md5hash", "md5", "sha1", "sha256", "sha512")
MIN_TOKEN_LENGTH = 16


def signature(secret: str, method: str, fields: Mapping[str, str]) -> str:
    signed = "".join(
        f"&{name}={value.replace('&', '_').replace('=', '_')}"
        for name, value in sorted(fields.items())
        if name != "sig"
    ).encode(errors="replace")
    if method == "md5hash":
        return hashlib.md5(signed + secret.encode()).hexdigest()
    return hmac.digest(secret.encode(), signed, method).hex()


@dataclass(frozen=True, slots=True)
class Proof:
    """Vonage signs only once its support turns that on, so a secret token in the URL also serves."""

    secret: str = field(repr=False)
    method: str
    token: str = field(repr=False)

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self:
        method = setting(env, "VONAGE_SIGNATURE_METHOD", "md5hash").lower()
        if method not in METHODS:
            raise ValueError(f"VONAGE_SIGNATURE_METHOD must be one of {', '.join(METHODS)}.")
        token = setting(env, "VONAGE_WEBHOOK_TOKEN")
        if token and len(token) < MIN_TOKEN_LENGTH:
            raise ValueError(f"VONAGE_WEBHOOK_TOKEN must have at least {MIN_TOKEN_LENGTH} characters.")
        return cls(setting(env, "VONAGE_SIGNATURE_SECRET"), method, token)

    @property
    def is_set(self) -> bool:
        return bool(self.secret or self.token)

    def callback(self, public_url: str) -> str:
        """Where receipts should go. Nowhere, if they could only be refused."""
        if not (public_url and self.is_set):
            return ""
        query = f"?{urlencode({'token': self.token})}" if self.token else ""
        return f"{public_url.rstrip('/')}/webhooks/vonage/status{query}"

    def verified_fields(self, webhook: Webhook) -> dict[str, str]:
        """The fields of a webhook that came from Vonage: its body's, or with no body its query's."""
        if not self.is_set:
            raise WebhookRefused("Set VONAGE_SIGNATURE_SECRET or VONAGE_WEBHOOK_TOKEN to receive webhooks.")
        query = dict(webhook.query_fields())
        token = query.pop("token", "")
        fields = _body_fields(webhook) if webhook.body else query
        if (self.token and same_secret(token, self.token)) or self._is_signed(fields):
            return fields
        raise WebhookRefused(
            "The request has no valid signature or token. Check VONAGE_SIGNATURE_SECRET and "
            "VONAGE_SIGNATURE_METHOD, or that the address ends in ?token= and VONAGE_WEBHOOK_TOKEN."
        )

    def _is_signed(self, fields: dict[str, str]) -> bool:
        expected = signature(self.secret, self.method, fields)
        return bool(self.secret) and same_secret(fields.get("sig", "").lower(), expected)


def _body_fields(webhook: Webhook) -> dict[str, str]:
    if not webhook.is_json:
        return dict(webhook.form_fields())
    return {
        name: value if isinstance(value, str) else orjson.dumps(value).decode()
        for name, value in json_object(webhook.body).items()
        if isinstance(value, str | bool)
    }


def read_status(proof: Proof, webhook: Webhook, currency: str) -> Receipt:
    fields = require(proof.verified_fields(webhook), "messageId", "status")
    record = {
        "message_id": fields["messageId"],
        "status": fields["status"],
        "error_code": fields.get("err-code"),
        "total_price": fields.get("price"),
        "client_ref": fields.get("client-ref"),
    }
    return receipt_of(record, currency)


def read_inbound(proof: Proof, webhook: Webhook) -> Inbound:
    fields = require(proof.verified_fields(webhook), "messageId", "msisdn")
    if "status" in fields:
        raise WebhookUnreadable("This is a delivery receipt, and belongs at /webhooks/vonage/status.")
    phone = e164(fields["msisdn"])
    fragment = fields.get("concat", "").lower() == "true"
    sent_at = iso_date(fields.get("message-timestamp"))
    to = e164(fields.get("to", ""))
    return Inbound(fields["messageId"], phone, fields.get("text", ""), fragment=fragment, sent_at=sent_at, to=to)
