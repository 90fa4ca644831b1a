"""Checks on what all agents share: the providers and the periodic jobs."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Count, Max, QuerySet

from ledger.alerts.trouble import A_DAY, HOME, MESSAGES, RECENTLY, Trouble, commonest, list_of, quoted, span
from ledger.models import Agent, Attempt, Breaker, Device, Event, Job
from ledger.providers import registry
from ledger.reports import waiting
from ledger.states import Channel, State
from ledger.values.plurals import counted

# Causes and findings are read from this many rows at most.
SAMPLE = 1000
KEEPS_FAILING = timedelta(minutes=1)
# A failure is widespread when it has hit this many, and at least one call in this many.
FEWEST_UNDELIVERED = 5
FEWEST_SUSPENDED = 3
ONE_IN = 10


class _Outbreak(NamedTuple):
    # None where it is spread over several agents.
    agent: Agent | None
    failures: QuerySet[Any]
    size: int
    latest_at: datetime


def open_breakers(now: datetime) -> Iterator[Trouble]:
    for breaker in Breaker.objects.filter(provider__in=registry.configured()):
        if breaker.opened_at:
            title = f"Calls to {registry.configured()[breaker.provider].label} are stopped"
            detail = f"Why: {quoted(breaker.cause)}. Messages wait or fail over, and smsguard keeps probing it."
            yield Trouble(title, detail, HOME, breaker.opened_at, subject=breaker.provider)


def undelivered(now: datetime) -> Iterator[Trouble]:
    for sandbox in (False, True):
        failed = waiting.to_review(State.UNDELIVERED).filter(sandbox=sandbox, changed_at__gt=now - RECENTLY)
        providers = [registry.SANDBOX] if sandbox else [adapter.name for adapter in registry.SMS_ADAPTERS]
        sent = _calls(providers, Channel.SMS, now - RECENTLY).filter(outcome=Attempt.Outcome.ACCEPTED)
        for agent, messages, size, latest_at in _outbreaks(failed, sent, FEWEST_UNDELIVERED):
            causes = commonest(messages.values_list("code", flat=True)[:SAMPLE])
            title = f"{size:,} texts undelivered in {span(RECENTLY)}"
            detail = f"That is at least 1 for every {ONE_IN} sent. Why: {causes}."
            yield Trouble(title, detail, list_of(State.UNDELIVERED, agent), latest_at, agent, sandbox)


def suspended_tokens(now: datetime) -> Iterator[Trouble]:
    recent = Device.objects.filter(status=Device.Status.SUSPENDED, changed_at__gt=now - A_DAY)
    for platform, sandbox in recent.values_list("platform", "agent__sandbox").distinct():
        suspended = recent.filter(platform=platform, agent__sandbox=sandbox)
        calls = _calls([registry.SANDBOX if sandbox else platform], Channel.PUSH, now - A_DAY)
        for agent, devices, size, latest_at in _outbreaks(suspended, calls, FEWEST_SUSPENDED):
            title = f"{size:,} {platform} push tokens suspended in a day"
            detail = (
                f"Why: {commonest(devices.values_list('cause', flat=True)[:SAMPLE])}. So many at once points to a "
                "wrong app, project or environment in the push settings. Fix those, then restore the devices."
            )
            path = "/admin/ledger/device/?status__exact=suspended"
            yield Trouble(title, detail, path, latest_at, agent, sandbox, subject=platform)


def denied_ids(now: datetime) -> Iterator[Trouble]:
    recent = [event.message_id for event in _findings("missing", now)]
    denied = Attempt.objects.filter(message__in=recent, missing_at__isnull=False).order_by("-missing_at")
    for provider in {attempt.provider for attempt in denied}:
        own = [attempt for attempt in denied if attempt.provider == provider]
        title = f"{provider} denies knowing {counted(len(own), 'message id')} that it gave us"
        detail = "It accepted those messages, but may have lost them, or its key now belongs to another account."
        path = f"{MESSAGES}{own[0].message_id}/change/"
        sandbox = provider == registry.SANDBOX
        yield Trouble(title, detail, path, own[0].missing_at or now, sandbox=sandbox, subject=provider)


def doubled_sends(now: datetime) -> Iterator[Trouble]:
    findings = _findings("second_id", now)
    for agent in {event.agent for event in findings}:
        own = [event for event in findings if event.agent == agent]
        title = f"{counted(len(own), 'text')} may have gone out twice"
        detail = "The provider reported two messages for one call. Ask it why."
        yield Trouble(title, detail, f"{MESSAGES}{own[0].message_id}/change/", own[0].at, agent)


def failing_jobs(now: datetime) -> Iterator[Trouble]:
    for job in Job.objects.filter(failing_since__lt=now - KEEPS_FAILING):
        detail = 'Its runs fail. The worker\'s log has the cause, in lines with "event":"job_failed".'
        yield Trouble(f"The {job.name} job keeps failing", detail, HOME, job.failing_since or now, subject=job.name)


def _findings(finding: str, now: datetime) -> list[Event]:
    """Return the last day's findings of one kind, newest first."""
    newest = Event.objects.filter(kind=Event.Kind.FINDING).order_by("-id").values("id")[:SAMPLE]
    found = Event.objects.filter(id__in=newest, at__gt=now - A_DAY, data__finding=finding)
    return list(found.select_related("agent").order_by("-id"))


def _calls(providers: list[str], channel: Channel, since: datetime) -> QuerySet[Attempt]:
    return Attempt.objects.filter(provider__in=providers, started_at__gt=since, channel=channel)


def _outbreaks(failures: QuerySet[Any], calls: QuerySet[Attempt], fewest: int) -> Iterator[_Outbreak]:
    """Yield each agent whose failures are widespread, and then the other agents' together, if those are."""

    def is_widespread(size: int, among: QuerySet[Attempt]) -> bool:
        return size >= fewest and among[: size * ONE_IN + 1].count() <= size * ONE_IN

    scattered = {}
    for agent_id, size, latest_at in failures.values_list("agent_id").annotate(Count("id"), Max("changed_at")):
        if is_widespread(size, calls.filter(message__agent=agent_id)):
            yield _Outbreak(Agent.objects.get(id=agent_id), failures.filter(agent=agent_id), size, latest_at)
        else:
            scattered[agent_id] = (size, latest_at)
    size = sum(size for size, _ in scattered.values())
    if is_widespread(size, calls):
        latest_at = max(latest_at for _, latest_at in scattered.values())
        yield _Outbreak(None, failures.filter(agent__in=scattered), size, latest_at)
