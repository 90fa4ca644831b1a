"""Checks on how each agent is getting on."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from ledger.actions import pause
from ledger.alerts.trouble import RECENTLY, Trouble, inbox_of, list_of, page_of, span
from ledger.feed import webhooks
from ledger.models import Tally
from ledger.reports import backlog
from ledger.states import State
from ledger.values.plurals import counted

OLD_BACKLOG = timedelta(minutes=5)


def old_backlog(now: datetime) -> Iterator[Trouble]:
    for agent, due_at in backlog.oldest_due(now).items():
        if due_at < now - OLD_BACKLOG:
            paused = pause.is_paused(agent)
            why = "Sending is paused." if paused else "Look at the providers, their send rates and the workers."
            detail = f"{why} Messages expire if they wait too long."
            yield Trouble(f"Sending is {span(now - due_at)} behind", detail, list_of(State.QUEUED, agent), now, agent)


def runaways(now: datetime) -> Iterator[Trouble]:
    for tally in Tally.objects.filter(last_overflow_at__gt=now - RECENTLY).select_related("agent"):
        detail = (
            f"It has more held or refused messages than smsguard keeps. {counted(tally.overflow, 'call')} in all "
            "had no record and sent nothing. Stop the agent, then deny what is held."
        )
        latest_at = tally.last_overflow_at or now
        yield Trouble("An agent is running away", detail, inbox_of(tally.agent), latest_at, tally.agent)


def dead_webhooks(now: datetime) -> Iterator[Trouble]:
    for webhook in webhooks.in_trouble(now):
        title = "The event webhook is failing" if webhook.failing_since else "The event webhook has missed events"
        detail = f"{webhook.error} Each event is retried for three days. Mend the endpoint, then press Replay."
        latest_at = max(filter(None, (webhook.failing_since, webhook.gave_up_at)), default=now)
        yield Trouble(title, detail.strip(), page_of(webhook.agent), latest_at, webhook.agent)
