"""What will become of a message. Cards, notices and a message's page all take their words from here."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.utils import timezone
from django.utils.html import format_html

from ledger.actions.pause import everything_paused
from ledger.core import progress
from ledger.jobs import periodic
from ledger.models import Agent, Device, Message
from ledger.sending import guards
from ledger.states import IN_LINE, Channel, Hold, State
from ledger.templatetags.console import moment, state_tone
from ledger.values import phones


class Outlook(NamedTuple):
    # Follows a count, as in "3 queued".
    brief: str
    sentence: str
    tone: str


LEAVING = Outlook("queued", "It is queued to go out now.", "good")
_NO_WORKER = Outlook("queued", "It is queued, and goes out once a worker runs.", "warn")
_IN_LINE = Outlook("queued", "It leaves as soon as an earlier text to this recipient has.", "good")
_SETTLED = {
    State.SENDING: "It is leaving now.",
    State.ACCEPTED: "It has gone out.",
    State.DELIVERED: "It has been delivered.",
    State.UNDELIVERED: "It went out, but was not delivered.",
    State.UNKNOWN: "It may have gone out, and waits for review.",
    State.DEAD: "It did not go out, and is a dead letter.",
    State.REJECTED: "It was rejected, and will not go out.",
    State.DENIED: "It will not go out.",
    State.EXPIRED: "It has expired, and will not go out.",
    State.CANCELLED: "It will not go out.",
}


class Forecast:
    """The outlook for some messages. Each fact is read once for all of them, on first use."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages
        self._now = timezone.now()

    def of(self, message: Message) -> Outlook:
        if message.state == State.QUEUED:
            outlook = self.once_queued(message)
            return _NO_WORKER if outlook is LEAVING and not self._has_worker else outlook
        if message.state == State.HELD:
            reasons = " ".join(f"{Hold(hold).label}." for hold in message.holds or ())
            return Outlook("held for approval", f"It is held for approval. {reasons}", "warn")
        sentence = "It counts as sent." if message.code == progress.MARKED_SENT else _SETTLED[State(message.state)]
        return Outlook(f"now {message.state}", sentence, state_tone(message.state))

    def once_queued(self, message: Message) -> Outlook:
        """Say when a queued message leaves, or when a held one would if it were approved now."""
        expiry = message.expires_at
        if expiry <= self._now:
            return _saying("past the expiry", "It expired on {}, so it will not go out.", "bad", expiry)
        # The due time of a message in line is only a fallback.
        due = self._now if message.code == IN_LINE else max(message.due_at or message.send_at or self._now, self._now)
        awake = self._end_of_quiet_hours(message, due)
        if due >= expiry and message.code != Hold.QUIET_HOURS:
            return _saying(
                "going to expire", "It will not go out: it expires on {}, before its next try.", "bad", expiry
            )
        if awake is None or awake >= expiry:
            words = "It will not go out: it expires on {}, before the recipient's quiet hours end."
            return _saying("going to expire in quiet hours", words, "bad", expiry)
        if self._all_paused or self.agent_of(message).paused_at:
            words = "Sending is paused, so it waits. It expires on {}."
            return _saying("waiting while sending is paused", words, "warn", expiry)
        if awake > due or (due > self._now and message.code == Hold.QUIET_HOURS):
            return _saying("waiting for quiet hours to end", "It waits for quiet hours to end, on {}.", "info", awake)
        if message.send_at and message.send_at > self._now:
            return _saying("scheduled", "It is scheduled for {}.", "info", message.send_at)
        if due > self._now:
            return _saying("queued", "It is queued, and the next try is on {}.", "info", due)
        return _IN_LINE if message.code == IN_LINE else LEAVING

    def local_time(self, message: Message) -> str:
        """Return the recipient's time of day, as a range if they could be in several zones, or nothing."""
        clocks = sorted(self._now.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for zone in self._zones(message))
        return " to ".join(dict.fromkeys(f"{clock:%a %H:%M}" for clock in clocks[:1] + clocks[-1:]))

    def agent_of(self, message: Message) -> Agent:
        return self._agents[message.agent_id]

    def _end_of_quiet_hours(self, message: Message, due: datetime) -> datetime | None:
        agent = self.agent_of(message)
        # An approval lifts the hold on a recipient for whom it is always quiet.
        if agent.quiet_start is None or Hold.QUIET_HOURS in (message.holds or ()):
            return due
        return guards.quiet_until(message, agent, self._zones(message), due)

    def _zones(self, message: Message) -> Sequence[str]:
        if message.channel == Channel.SMS:
            return phones.time_zones(message.recipient) if message.recipient else ()
        return [
            device.time_zone
            for device in self._devices[message.agent_id, message.recipient]
            if message.platform in ("", device.platform) and message.device_id in ("", device.device_id)
        ]

    @cached_property
    def _agents(self) -> dict[int, Agent]:
        return Agent.objects.in_bulk({message.agent_id for message in self._messages})

    @cached_property
    def _devices(self) -> dict[tuple[int, str], list[Device]]:
        users = {message.recipient for message in self._messages if message.channel == Channel.PUSH}
        by_user = defaultdict(list)
        for device in Device.objects.filter(user_id__in=users, status=Device.Status.LIVE).exclude(time_zone=""):
            by_user[device.agent_id, device.user_id].append(device)
        return by_user

    @cached_property
    def _all_paused(self) -> bool:
        return everything_paused()

    @cached_property
    def _has_worker(self) -> bool:
        return bool(periodic.live_workers())


def _saying(brief: str, words: str, tone: str, at: datetime) -> Outlook:
    return Outlook(brief, format_html(words, moment(at)), tone)
