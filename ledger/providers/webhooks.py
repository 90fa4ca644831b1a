"""A request that claims to come from a provider, and the reply that it may carry."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from ledger.providers.values import text

MAX_WEBHOOK_FIELDS = 200


class InboundPart(NamedTuple):
    """Where one part belongs in a long reply. The handset picks `reference`, and soon uses it again."""

    reference: str
    number: int
    total: int


@dataclass(frozen=True, slots=True)
class Inbound:
    """A reply from the person at `phone`."""

    message_id: str
    phone: str
    text: str
    # "STOP", "START" or "HELP" where the provider itself has acted on the reply.
    # "YES" where that word has ended the provider's own block, if there was one, and may mean anything else too.
    opt_out_type: str = ""
    # When the provider received it, where it says.
    sent_at: datetime | None = None
    # Which of our senders got it: a number with its plus, a short code, or a name. Empty if the provider does not say.
    to: str = ""
    # Set where the provider posts each part of a long reply by itself.
    part: InboundPart | None = None


@dataclass(frozen=True, slots=True)
class Webhook:
    """A request as it arrived. `url` is the public address with the path and no query."""

    url: str
    query: str = ""
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers.items() if key.lower() == name), "")

    @property
    def is_json(self) -> bool:
        return "json" in self.header("content-type").lower()

    def query_fields(self) -> list[tuple[str, str]]:
        return _fields(self.query)

    def form_fields(self) -> list[tuple[str, str]]:
        return [] if self.is_json else _fields(self.body.decode(errors="replace"))


class WebhookRefused(Exception):
    """The request did not prove that it came from the provider. The message is fit for an operator."""


class WebhookUnreadable(Exception):
    """The request came from the provider, but is not what this route receives."""


def _fields(encoded: str) -> list[tuple[str, str]]:
    try:
        return parse_qsl(encoded, keep_blank_values=True, max_num_fields=MAX_WEBHOOK_FIELDS)
    except ValueError:
        raise WebhookRefused(f"The request has over {MAX_WEBHOOK_FIELDS} fields.") from None


def require(fields: dict[str, Any], *needed: str) -> dict[str, Any]:
    """Return the fields, or raise WebhookUnreadable unless each of those needed holds some text."""
    for name in needed:
        if not text(fields.get(name)):
            raise WebhookUnreadable(f"The request has no {name}. Is it meant for this address?")
    return fields


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
