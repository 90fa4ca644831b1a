"""What a provider can tell us after a send. Test for a capability with isinstance.

Every method that uses the network raises ProviderError when the read fails or makes no sense.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import TextChoices

from ledger.providers.base import Outbound, ProviderError
from ledger.providers.webhooks import Inbound, Webhook

# How far a provider's clock may be from ours when an orphan is looked for.
CLOCK_SKEW = timedelta(minutes=2)


class Delivery(TextChoices):
    """How a message that a provider accepted has ended."""

    # Also any word that we do not know, so that it changes nothing.
    PENDING = "", "On its way"
    DELIVERED = "delivered"
    UNDELIVERED = "undelivered"
    CANCELLED = "cancelled"


# Neither this nor Listed is frozen: that makes each three times as slow to build, and a bill lists millions.
@dataclass(slots=True)
class Receipt:
    """The state of one of the provider's ids.

    Where a text has an id per part, it covers that part alone, unless `segments` counts them all.
    """

    message_id: str
    delivery: Delivery
    provider_state: str
    error_code: str = ""
    opted_out: bool = False
    # None means not yet priced.
    cost_micros: int | None = None
    currency: str = "USD"
    segments: int | None = None
    # Ours, where the provider carried it back.
    attempt_id: UUID | None = None


@dataclass(slots=True)
class Listed:
    """A message that the provider says this account sent."""

    receipt: Receipt
    to: str
    sender: str
    created_at: datetime
    text: str = ""


@dataclass(frozen=True, slots=True)
class Usage:
    """The bill's totals for text messages over the last `days` days."""

    days: int
    calls: int
    failed_calls: int
    cost_micros: int | None
    currency: str = "USD"


class Throttled(ProviderError):
    """The provider wants fewer reads. `seconds` is the wait that it asks for, if it names one."""

    def __init__(self, detail: str, seconds: float | None) -> None:
        super().__init__(detail)
        self.seconds = seconds


def created_between(messages: Iterable[Listed], start: datetime, end: datetime) -> Iterator[Listed]:
    return (listed for listed in messages if start <= listed.created_at < end)


def attempt_id(carried: str) -> UUID | None:
    """Other programs on the account put their own references in the same place."""
    try:
        return UUID(carried)
    except ValueError:
        return None


class ReadsReceipts(ABC):
    # False where the look-up runs behind the sends by an unstated time, so that None is no finding.
    absence_is_final = True
    # The most polls a second, unless an operator sets it. They may share a rate limit with the sends.
    poll_rate: float = 50
    reads_are_charged = False
    prices_come_late = False
    id_per_part = False

    @abstractmethod
    def receipt(self, message_id: str) -> Receipt | None:
        """Return the message's state, or None only when the provider says that this account has no such message."""


class Cancels(ABC):
    @abstractmethod
    def cancel(self, message_id: str) -> bool:
        """Return True only when the provider confirms that the message will not go out."""


class ReadsUsage(ABC):
    @abstractmethod
    def usage(self) -> Usage: ...


class ChecksSuppression(ABC):
    @abstractmethod
    def is_suppressed(self, phone: str) -> bool: ...


class ListsMessages(ABC):
    @abstractmethod
    def list_messages(self, start: datetime, end: datetime) -> Iterator[Listed]:
        """List every outgoing message created from `start` up to but not including `end`, through every page.

        One may come twice. Twilio may omit one that it has not sent yet: ask for its receipt before missing it.
        """


class FindsOrphans(ABC):
    @abstractmethod
    def candidates(self, outbound: Outbound, called_at: datetime) -> list[Listed]:
        """List the messages that a call whose answer was lost may have made. Finding none proves nothing.

        One whose receipt has an `attempt_id` is certainly that call's. Any other only looks the same, so
        the caller must leave out the ids that it already knows.
        """


class ReceivesWebhooks(ABC):
    """Neither method uses the network. Both raise WebhookRefused or WebhookUnreadable."""

    # The content type and body of the answer that the provider expects.
    acknowledgement: tuple[str, bytes] = ("text/plain", b"")
    # Whether each send tells the provider where to post its receipts.
    calls_back = False
    # Whether the provider's own opt-out ends when the person replies START to it.
    start_ends_block = False
    # The settings to make, while there is none with which a webhook could be verified.
    missing_proof = ""

    @abstractmethod
    def read_status(self, webhook: Webhook) -> Receipt: ...

    @abstractmethod
    def read_inbound(self, webhook: Webhook) -> Inbound: ...
