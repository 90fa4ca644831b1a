"""What is worth telling a person. Each check reads through an index, and only as far as it must."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from django.db.models import Count, Max, QuerySet

from ledger.actions import pause
from ledger.models import Agent, Attempt, Breaker, Device, Event, Job, Message, Tally
from ledger.providers import registry
from ledger.reports import backlog, waiting
from ledger.states import NEEDS_REVIEW, Channel, State
from ledger.values import phones
from ledger.values.plurals import counted

# A queue is described from its newest messages.
SAMPLE = 1000
RECENTLY = timedelta(minutes=15)
A_DAY = timedelta(days=1)
OLD_BACKLOG = timedelta(minutes=5)
KEEPS_FAILING = timedelta(minutes=1)
# A failure is widespread when it has hit this many, and at least one call in this many.
FEWEST_UNDELIVERED = 5
FEWEST_SUSPENDED = 3
ONE_IN = 10

HOME = "/admin/"
INBOX = "/admin/inbox/"
MESSAGES = "/admin/ledger/message/"


class Trouble(NamedTuple):
    title: str
    detail: str
    path: str
    # When the newest thing behind it happened. If that moves on, the trouble has grown.
    latest_at: datetime
    sandbox: bool = False
    # Tells it from others that the same check finds.
    subject: str = ""


class Check(NamedTuple):
    find: Callable[[datetime], Iterable[Trouble]]
    # For troubles that can end without anybody's doing, so that nobody goes looking for nothing.
    says_all_clear: bool = False


_QUEUES = {
    State.HELD: ("waiting for approval", "Nothing is sent until a person decides."),
    State.DEAD: ("in the dead letters", "Fix the cause, then replay."),
    State.UNKNOWN: ("with an unknown outcome", "Each may have gone out, so none is sent again unless you say so."),
    State.EXPIRED: ("expired unsent", "Resend any that still matter."),
}


def queue(state: State, now: datetime) -> Iterator[Trouble]:
    what, advice = _QUEUES[state]
    path = INBOX if state == State.HELD else _list_of(state)
    for sandbox in _worlds():
        newest = _unreviewed(state, sandbox).order_by("-changed_at")
        if rows := list(newest.values_list("changed_at", "code", "agent_id")[: SAMPLE + 1]):
            count = f"More than {SAMPLE:,} messages" if len(rows) > SAMPLE else counted(len(rows), "message")
            names = dict(Agent.objects.values_list("id", "name"))
            causes, agents = _commonest(row[1] for row in rows), _commonest(names[row[2]] for row in rows)
            yield Trouble(f"{count} {what}", f"Why: {causes}. From: {agents}. {advice}", path, rows[0][0], sandbox)


def undelivered(now: datetime) -> Iterator[Trouble]:
    for sandbox in _worlds():
        failed = _unreviewed(State.UNDELIVERED, sandbox).filter(changed_at__gt=now - RECENTLY)
        found = failed.aggregate(count=Count("*"), latest=Max("changed_at"))
        providers = [registry.SANDBOX] if sandbox else [adapter.name for adapter in registry.SMS_ADAPTERS]
        sent = _calls(providers, Channel.SMS, now - RECENTLY).filter(outcome=Attempt.Outcome.ACCEPTED)
        if found["count"] >= FEWEST_UNDELIVERED and _is_widespread(found["count"], sent):
            title = f"{found['count']:,} texts undelivered in {_span(RECENTLY)}"
            causes = _commonest(failed.values_list("code", flat=True)[:SAMPLE])
            detail = f"That is at least 1 for every {ONE_IN} sent. Why: {causes}."
            yield Trouble(title, detail, _list_of(State.UNDELIVERED), found["latest"], sandbox)


def open_breakers(now: datetime) -> Iterator[Trouble]:
    for breaker in Breaker.objects.filter(provider__in=registry.configured()):
        if breaker.opened_at:
            title = f"Calls to {registry.configured()[breaker.provider].label} are stopped"
            detail = f"Why: {_quoted(breaker.cause)}. Messages wait or fail over, and smsguard keeps probing it."
            yield Trouble(title, detail, HOME, breaker.opened_at, subject=breaker.provider)


def old_backlog(now: datetime) -> Iterator[Trouble]:
    behind = {agent: due for agent, due in backlog.oldest_due(now).items() if due < now - OLD_BACKLOG}
    for sandbox in {agent.sandbox for agent in behind}:
        agents = [agent for agent in behind if agent.sandbox == sandbox]
        oldest = min(behind[agent] for agent in agents)
        paused = any(map(pause.is_paused, agents))
        why = "Sending is paused." if paused else "Look at the providers, their send rates and the workers."
        detail = f"From: {_commonest(agent.name for agent in agents)}. {why} Messages expire if they wait too long."
        yield Trouble(f"Sending is {_span(now - oldest)} behind", detail, _list_of(State.QUEUED), now, sandbox)


def suspended_tokens(now: datetime) -> Iterator[Trouble]:
    suspended = Device.objects.filter(status=Device.Status.SUSPENDED, changed_at__gt=now - A_DAY)
    groups = suspended.values_list("platform", "agent__sandbox").annotate(Count("id"), Max("changed_at"))
    for platform, sandbox, count, latest in groups:
        calls = _calls([registry.SANDBOX if sandbox else platform], Channel.PUSH, now - A_DAY)
        if count >= FEWEST_SUSPENDED and _is_widespread(count, calls):
            causes = suspended.filter(platform=platform, agent__sandbox=sandbox).values_list("cause", flat=True)
            detail = (
                f"Why: {_commonest(causes[:SAMPLE])}. So many at once points to a wrong app, project or environment "
                "in the push settings. Fix those, then restore the devices."
            )
            title = f"{count:,} {platform} push tokens suspended in a day"
            yield Trouble(title, detail, "/admin/ledger/device/?status__exact=suspended", latest, sandbox, platform)


def denied_ids(now: datetime) -> Iterator[Trouble]:
    recent = [event.message_id for event in _findings("missing", now)]
    denied = Attempt.objects.filter(message__in=recent, missing_at__isnull=False).order_by("-missing_at")
    rows = list(denied.values_list("provider", "missing_at", "message_id"))
    for provider in {row[0] for row in rows}:
        own = [row for row in rows if row[0] == provider]
        title = f"{provider} denies knowing {counted(len(own), 'message id')} that it gave us"
        detail = "It accepted those messages, but may have lost them, or its key now belongs to another account."
        path = f"{MESSAGES}{own[0][2]}/change/"
        yield Trouble(title, detail, path, own[0][1] or now, provider == registry.SANDBOX, provider)


def doubled_sends(now: datetime) -> Iterator[Trouble]:
    if events := _findings("second_id", now):
        title = f"{counted(len(events), 'text')} may have gone out twice"
        detail = "The provider reported two messages for one call. Ask it why."
        yield Trouble(title, detail, f"{MESSAGES}{events[0].message_id}/change/", events[0].at)


def runaways(now: datetime) -> Iterator[Trouble]:
    for tally in Tally.objects.filter(last_overflow_at__gt=now - RECENTLY).select_related("agent"):
        title = f"Agent {_quoted(tally.agent.name)} is running away"
        detail = (
            f"It has more held or refused messages than smsguard keeps. {counted(tally.overflow, 'call')} in all "
            "had no record and sent nothing. Stop the agent, then deny what is held."
        )
        yield Trouble(title, detail, INBOX, tally.last_overflow_at or now, tally.agent.sandbox, str(tally.agent_id))


def failing_jobs(now: datetime) -> Iterator[Trouble]:
    for job in Job.objects.filter(failing_since__lt=now - KEEPS_FAILING):
        detail = 'Its runs fail. The worker\'s log has the cause, in lines with "event":"job_failed".'
        yield Trouble(f"The {job.name} job keeps failing", detail, HOME, job.failing_since or now, subject=job.name)


CHECKS = {
    "breaker": Check(open_breakers, says_all_clear=True),
    "approvals": Check(partial(queue, State.HELD)),
    "dead_letters": Check(partial(queue, State.DEAD)),
    "unknowns": Check(partial(queue, State.UNKNOWN)),
    "expired": Check(partial(queue, State.EXPIRED)),
    "undelivered": Check(undelivered),
    "backlog": Check(old_backlog, says_all_clear=True),
    "suspended_tokens": Check(suspended_tokens),
    "denied_ids": Check(denied_ids),
    "doubled": Check(doubled_sends),
    "runaway": Check(runaways),
    "failing_job": Check(failing_jobs, says_all_clear=True),
}


def _worlds() -> set[bool]:
    """Test agents are watched apart, so that their noise never hides or delays news of real messages."""
    return set(Agent.objects.values_list("sandbox", flat=True).distinct())


def _unreviewed(state: State, sandbox: bool) -> QuerySet[Message]:
    return waiting.to_review(state).filter(sandbox=sandbox)


def _findings(finding: str, now: datetime) -> list[Event]:
    newest = Event.objects.filter(kind=Event.Kind.FINDING).order_by("-id").values("id")[:SAMPLE]
    return list(Event.objects.filter(id__in=newest, at__gt=now - A_DAY, data__finding=finding).order_by("-id"))


def _calls(providers: list[str], channel: Channel, since: datetime) -> QuerySet[Attempt]:
    return Attempt.objects.filter(provider__in=providers, started_at__gt=since, channel=channel)


def _is_widespread(failures: int, calls: QuerySet[Attempt]) -> bool:
    return calls[: failures * ONE_IN + 1].count() <= failures * ONE_IN


def _list_of(state: State) -> str:
    return f"{MESSAGES}?state__exact={state}{'&review=waiting' if state in NEEDS_REVIEW else ''}"


def _commonest(words: Iterable[str]) -> str:
    ranked = [_quoted(word) for word, _ in Counter(words).most_common()]
    return ", ".join(ranked[:3]) + (f" and {len(ranked) - 3:,} more" if len(ranked) > 3 else "")


def _quoted(word: str) -> str:
    """Names and providers' codes are other people's text, and can hold a number or a line break."""
    return "".join(c if c.isprintable() else " " for c in phones.scrub(word)) or "no code given"


def _span(length: timedelta) -> str:
    minutes = int(length.total_seconds() // 60)
    return counted(minutes, "minute") if minutes < 120 else counted(minutes // 60, "hour")
