"""What a check finds, and the helpers that word it without a text or a whole number."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlencode

from ledger.models import Agent
from ledger.states import NEEDS_REVIEW, State
from ledger.values import phones
from ledger.values.plurals import counted

RECENTLY = timedelta(minutes=15)
A_DAY = timedelta(days=1)

HOME = "/admin/"
MESSAGES = "/admin/ledger/message/"


class Trouble(NamedTuple):
    title: str
    detail: str
    path: str
    # When the newest thing behind it happened. If that moves on, the trouble has grown.
    latest_at: datetime
    # The agent's own team hears of it too, so its words must say nothing of any other agent.
    agent: Agent | None = None
    # Whether it is about test agents. An agent's trouble need not say.
    sandbox: bool = False
    # Tells it from others that the same check finds for the same agent.
    subject: str = ""
    # The longest that news of it may wait for the rate limit.
    longest_quiet: timedelta | None = None


def inbox_of(agent: Agent) -> str:
    return f"/admin/inbox/?agent={agent.id}"


def page_of(agent: Agent) -> str:
    return f"/admin/ledger/agent/{agent.id}/change/"


def list_of(state: State, agent: Agent | None) -> str:
    """Return the console's list of the messages that still wait in this state."""
    filters = {"state__exact": state, "review": "waiting" if state in NEEDS_REVIEW else "", "agent": agent and agent.id}
    return f"{MESSAGES}?{urlencode({name: value for name, value in filters.items() if value})}"


def commonest(codes: Iterable[str] | Counter[str]) -> str:
    """Name the three commonest codes, and count the others."""
    ranked = [quoted(code) for code, _ in Counter(codes).most_common()]
    return ", ".join(ranked[:3]) + (f" and {len(ranked) - 3:,} more" if len(ranked) > 3 else "")


def quoted(word: str) -> str:
    """Make a name or a provider's code safe to show: it is other people's text, and can hold a number or a new line."""
    return "".join(c if c.isprintable() else " " for c in phones.scrub(word)) or "no code given"


def span(length: timedelta) -> str:
    minutes = int(length.total_seconds() // 60)
    if minutes < 1:
        return "under a minute"
    return counted(minutes, "minute") if minutes < 120 else counted(minutes // 60, "hour")
