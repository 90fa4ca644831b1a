"""The three ways in which a webhook can prove that it came from Vonage."""

import hashlib
import hmac
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlencode

import orjson

from ledger.providers.configuration import setting
from ledger.providers.values import json_object, text
from ledger.providers.webhooks import Webhook, WebhookRefused, same_secret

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

    def verified_fields(self, webhook: Webhook) -> dict[str, Any]:
        """Return the fields of a webhook that came from Vonage: its body's, or with no body its query's."""
        if not self.is_set:
            raise WebhookRefused("Set VONAGE_SIGNATURE_SECRET or VONAGE_WEBHOOK_TOKEN to receive webhooks.")
        query = dict(webhook.query_fields())
        token = query.pop("token", "")
        fields = _body_fields(webhook) if webhook.body else query
        if self.token and same_secret(token, self.token):
            return fields
        if self.secret and (self._has_signature(fields) or self._has_jwt(webhook)):
            return fields
        raise WebhookRefused(
            "The request has no valid signature or token. Check VONAGE_SIGNATURE_SECRET and "
            "VONAGE_SIGNATURE_METHOD, or that the address ends in ?token= and VONAGE_WEBHOOK_TOKEN."
        )

    def _has_signature(self, fields: dict[str, Any]) -> bool:
        """The SMS API signs a flat list of fields, so a request with anything nested has no such signature."""
        if not all(isinstance(value, str) for value in fields.values()):
            return False
        return same_secret(fields.get("sig", "").lower(), signature(self.secret, self.method, fields))

    def _has_jwt(self, webhook: Webhook) -> bool:
        """The Messages API sends a JWT. Only the hash among its claims ties it to this body."""
        import jwt  # Slow to load, and most processes never see such a webhook.

        scheme, _, token = webhook.header("authorization").partition(" ")
        if scheme.lower() != "bearer" or not webhook.body:
            return False
        try:
            key = jwt.Key.from_secret(self.secret, "HS256")
            # Vonage's clock may be ahead of ours.
            claims = jwt.decode(token.strip(), key, ["HS256"], options={"verify_iat": False})
        except jwt.PyJWTError:
            return False
        claimed = text(claims.get("payload_hash")).lower()
        return any(same_secret(claimed, hashlib.sha256(body).hexdigest()) for body in _spellings(webhook.body))


def _spellings(body: bytes) -> list[bytes]:
    """Vonage's guides hash the body as it was sent, or its JSON without spaces."""
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
        return [body, orjson.dumps(orjson.loads(body))]
    return [body]


def _body_fields(webhook: Webhook) -> dict[str, Any]:
    if not webhook.is_json:
        return dict(webhook.form_fields())
    fields = {name: value for name, value in json_object(webhook.body).items() if value is not None}
    return {name: str(value).lower() if isinstance(value, bool) else value for name, value in fields.items()}
