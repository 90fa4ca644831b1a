"""Checks a webhook's post, as https://www.standardwebhooks.com specifies."""

import base64
import hmac
import json
import time
from collections.abc import Mapping

from smsguard_client.answers import Event, read_event

# Seconds by which a post's time may differ from this machine's.
TOLERANCE = 300


class BadWebhook(Exception):
    """A post is forged, altered or stale. Answer it with a 400, and do nothing else."""


def verify_webhook(secret: str, body: bytes | str, headers: Mapping[str, str]) -> Event:
    """Return the event of a post, or raise BadWebhook. `body` must be exactly as it arrived."""
    key = base64.b64decode(secret.strip().removeprefix("whsec_"), validate=True)
    if not key:
        raise ValueError("The webhook's secret is empty, so anyone could sign a post.")
    given = {name.lower(): value for name, value in headers.items()}
    event_id, sent_at, signatures = (given.get(f"webhook-{part}", "") for part in ("id", "timestamp", "signature"))
    if not (event_id + sent_at + signatures).isascii():
        raise BadWebhook("The post's headers are not smsguard's.")
    signed = f"{event_id}.{sent_at}.".encode() + (body.encode() if isinstance(body, str) else body)
    expected = "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    if not any(hmac.compare_digest(expected, signature) for signature in signatures.split()):
        raise BadWebhook("The signature does not match. Check the secret, and pass the body as it arrived.")
    if abs(time.time() - int(sent_at)) > TOLERANCE:
        raise BadWebhook("The post was signed more than five minutes from now, by this machine's clock.")
    return read_event(json.loads(body))
