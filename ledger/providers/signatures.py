"""How Twilio and Vonage prove that a webhook is theirs."""

import hashlib
import hmac
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

import orjson

from ledger.providers.reads import Webhook, WebhookRefused, same_secret
from ledger.providers.values import json_object, setting

# The first is a plain hash with the secret appended, and Vonage's default. The others are HMACs.
VONAGE_METHODS = ("md5hash", "md5", "sha1", "sha256", "sha512")
MIN_TOKEN_LENGTH = 16


def twilio_signature(auth_token: str, url: str, fields: Iterable[tuple[str, str]]) -> str:
    signed = url + "".join(name + value for name, value in sorted(set(fields)))
    return b64encode(hmac.digest(auth_token.encode(), signed.encode(errors="replace"), "sha1")).decode()


def verified_twilio_fields(auth_token: str, webhook: Webhook) -> dict[str, str]:
    """The form of a webhook that Twilio signed. The signature covers the query too."""
    given = webhook.header("x-twilio-signature")
    if not given:
        raise WebhookRefused("The request has no X-Twilio-Signature header.")
    if not urlsplit(webhook.url).netloc:
        raise WebhookRefused("Set SMSGUARD_PUBLIC_URL to the address that Twilio calls: its signature covers that.")
    body_hash = dict(webhook.query_fields()).get("bodySHA256")
    fields = webhook.form_fields() if body_hash is None else []
    query = f"?{webhook.query}" if webhook.query else ""
    expected = (twilio_signature(auth_token, url + query, fields) for url in _spellings(webhook.url))
    body_matches = body_hash is None or same_secret(body_hash, hashlib.sha256(webhook.body).hexdigest())
    if not (body_matches and any(same_secret(given, signature) for signature in expected)):
        raise WebhookRefused(
            "The signature does not match. Check TWILIO_AUTH_TOKEN, "
            "and that SMSGUARD_PUBLIC_URL is the address that Twilio calls."
        )
    return dict(fields)


def _spellings(url: str) -> list[str]:
    """Twilio signs some requests with the port in the address and some without."""
    parts = urlsplit(url)
    host = parts.netloc.removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return [parts._replace(netloc=netloc).geturl() for netloc in (host, f"{host}:{port}")]


def vonage_signature(secret: str, method: str, fields: Mapping[str, str]) -> str:
    signed = "".join(
        f"&{name}={value.replace('&', '_').replace('=', '_')}"
        for name, value in sorted(fields.items())
        if name != "sig"
    ).encode(errors="replace")
    if method == "md5hash":
        return hashlib.md5(signed + secret.encode()).hexdigest()
    return hmac.digest(secret.encode(), signed, method).hex()


@dataclass(frozen=True, slots=True)
class VonageProof:
    """Vonage signs only once its support turns that on, so a secret token in the URL also serves."""

    secret: str = field(repr=False)
    method: str
    token: str = field(repr=False)

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self:
        method = setting(env, "VONAGE_SIGNATURE_METHOD", "md5hash").lower()
        if method not in VONAGE_METHODS:
            raise ValueError(f"VONAGE_SIGNATURE_METHOD must be one of {', '.join(VONAGE_METHODS)}.")
        token = setting(env, "VONAGE_WEBHOOK_TOKEN")
        if token and len(token) < MIN_TOKEN_LENGTH:
            raise ValueError(f"VONAGE_WEBHOOK_TOKEN must have at least {MIN_TOKEN_LENGTH} characters.")
        return cls(setting(env, "VONAGE_SIGNATURE_SECRET"), method, token)

    @property
    def is_set(self) -> bool:
        return bool(self.secret or self.token)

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
        expected = vonage_signature(self.secret, self.method, fields)
        return bool(self.secret) and same_secret(fields.get("sig", "").lower(), expected)


def _body_fields(webhook: Webhook) -> dict[str, str]:
    if not webhook.is_json:
        return dict(webhook.form_fields())
    return {
        name: value if isinstance(value, str) else orjson.dumps(value).decode()
        for name, value in json_object(webhook.body).items()
        if isinstance(value, str | bool)
    }
