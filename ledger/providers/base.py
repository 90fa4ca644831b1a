"""What the ledger hands to a provider, and the one vocabulary that every provider answers in."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import ClassVar, Self
from uuid import UUID

from django.db.models import TextChoices

# The code of an acceptance that covers only the first parts of a long text.
PARTIAL = "partial"


class Outcome(TextChoices):
    """What became of a call. An adapter answers with any of these but the first and the last."""

    PENDING = "pending", "In flight"
    ACCEPTED = "accepted", "Accepted"
    # Certainly not accepted, and worth another try.
    RETRY = "retry", "Refused for now"
    # The recipient or the request is at fault.
    PERMANENT = "permanent", "Rejected"
    # Certainly not accepted, and an operator may be able to mend the cause: often this sender or destination.
    FIXABLE = "fixable", "Not enabled on the account"
    # It would hit every message.
    CONFIG = "config", "Refused for credentials or credit"
    # It may have gone out.
    UNKNOWN = "unknown", "No usable answer"
    SKIPPED = "skipped", "Never made"


class TokenVerdict(StrEnum):
    DEAD = "dead"  # the provider says that the app is gone
    SUSPECT = "suspect"  # the provider names the token, but our own settings could be the cause


@dataclass(frozen=True, slots=True)
class Outbound:
    """One call's content. `to` is an E.164 number, or a device token for push."""

    message_id: UUID
    attempt_id: UUID
    to: str
    text: str
    expires_at: datetime
    sender: str = ""
    title: str = ""
    # How many calls for this message and target came before this one.
    earlier_calls: int = 0
    # The provider should keep no copy of the text, if it can be asked not to.
    sensitive: bool = False


@dataclass(frozen=True, slots=True)
class Answer:
    outcome: Outcome
    code: str = ""
    detail: str = ""
    # One id, or one per accepted part where the provider splits long texts.
    message_ids: tuple[str, ...] = ()
    request_id: str = ""
    provider_state: str = ""
    segments: int | None = None
    cost_micros: int | None = None
    currency: str = "USD"
    idempotent_replay: bool = False
    # The least number of seconds to wait before calling this provider again for this message.
    retry_after: float | None = None
    # A retry is safe only at this provider, under the same idempotency key.
    pinned: bool = False
    # The refusal concerns this message or device alone, so it says nothing of the provider's health.
    isolated: bool = False
    # No request left this machine, so the provider cannot have counted it.
    unreached: bool = False
    # The provider is well, and asks for fewer calls a second or at once.
    throttled: bool = False
    opted_out: bool = False
    token: TokenVerdict | None = None
    token_dead_since: datetime | None = None


@dataclass(frozen=True, slots=True)
class Context:
    """The settings that an adapter may read."""

    env: Mapping[str, str]
    timeout: float
    public_url: str = ""


class ProviderError(Exception):
    """A read from a provider failed. The message is fit to show to an operator and holds no secret."""


class Provider(ABC):
    """An adapter knows one provider's HTTP and nothing of the database. It is shared by threads."""

    name: ClassVar[str]
    label: ClassVar[str]
    # The adapter is in use once any of these is set, and complete when all are.
    required_settings: ClassVar[tuple[str, ...]]

    default_sender: str = ""
    # Seconds for which repeating a call under the same key is known not to send again.
    replay_window: float = 0

    @classmethod
    @abstractmethod
    def configure(cls, context: Context) -> Self:
        """Build the adapter without touching the network. Raises ValueError naming a bad setting."""

    @abstractmethod
    def send(self, outbound: Outbound) -> Answer:
        """Make at most one request that could send, and return within the timeout whatever the provider does."""

    @abstractmethod
    def ping(self) -> None:
        """Make a free read that needs our credentials. Raises ProviderError if it fails."""

    def problems(self) -> list[str]:
        """List what would stop a first send, found without sending."""
        try:
            self.ping()
        except ProviderError as error:
            return [str(error)]
        return []
