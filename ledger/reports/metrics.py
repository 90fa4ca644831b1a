"""Prometheus metrics. All are read from the database, so every process on every machine gives the same."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import product
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeHistogramMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ledger import ids
from ledger.models import Agent, Alert, Attempt, Job, Message, Notice
from ledger.providers import registry
from ledger.reports import backlog, health
from ledger.states import NEEDS_REVIEW, Channel, State

# A total since the start would have to count every row, so traffic is reported over this window.
WINDOW = timedelta(minutes=5)
LATENCY_BOUNDS_MS = (50, 100, 250, 500, 750, 1000, 2500, 5000, 10_000)
WORLDS = (False, True)


class Ledger(Collector):
    def collect(self) -> Iterator[Metric]:
        now = timezone.now()
        yield _messages(now - WINDOW)
        yield from _attempts(now - WINDOW)
        yield from _queues(now)
        yield from _service()
        yield from _agents()


def _messages(since: datetime) -> Metric:
    recent = Message.objects.filter(id__gte=ids.first_at(since))
    counts = _counts(recent, channel=Channel.values, state=State.values, sandbox=WORLDS)
    return _gauge("recent_messages", "Messages asked for in the last 5 minutes.", "channel state sandbox", counts)


def _attempts(since: datetime) -> Iterator[Metric]:
    providers = [*registry.configured(), registry.SANDBOX]
    recent = Attempt.objects.filter(provider__in=providers, started_at__gt=since)
    counts = _counts(recent, provider=providers, outcome=Attempt.Outcome.values)
    yield _gauge("recent_attempts", "Provider calls begun in the last 5 minutes.", "provider outcome", counts)
    latency = GaugeHistogramMetricFamily(
        "smsguard_recent_latency_seconds", "How long those calls took.", labels=["provider"]
    )
    buckets = {str(ms / 1000): Count("latency_ms", filter=Q(latency_ms__lte=ms)) for ms in LATENCY_BOUNDS_MS}
    buckets["+Inf"] = Count("latency_ms")
    rows = recent.values_list("provider").annotate(total=Sum("latency_ms", default=0), **buckets)
    for provider, total_ms, *within in rows:
        latency.add_metric([provider], list(zip(buckets, within, strict=True)), total_ms / 1000)
    yield latency


def _queues(now: datetime) -> Iterator[Metric]:
    def depths(states: list[State], **only: None) -> dict[tuple[Any, ...], int]:
        return _counts(Message.objects.filter(state__in=states, **only), state=states, sandbox=WORLDS)

    for_people = depths([State.HELD]) | depths(sorted(NEEDS_REVIEW), reviewed_at=None)
    yield _gauge("review_queue_messages", "Messages that wait for a person.", "queue sandbox", for_people)
    # By agent, which the index of due messages can answer without reading a row.
    waiting = _counts(Message.objects.filter(due_at__isnull=False), agent_id=[])
    unsent = dict.fromkeys(product(WORLDS), 0)
    for agent_id, sandbox in Agent.objects.values_list("id", "sandbox"):
        unsent[sandbox,] += waiting.get((agent_id,), 0)
    yield _gauge("backlog_messages", "Messages that wait for a call to a provider.", "sandbox", unsent)
    due = backlog.oldest_due(now)
    oldest = {world: min((at for agent, at in due.items() if agent.sandbox == world), default=now) for world in WORLDS}
    ages = {(world,): (now - at).total_seconds() for world, at in oldest.items()}
    yield _gauge("backlog_age_seconds", "How long the oldest due message has been due.", "sandbox", ages)


def _service() -> Iterator[Metric]:
    state = health.read()
    yield _gauge("workers", "Worker clusters with a recent heartbeat.", "", {(): state.workers})
    yield _gauge("paused", "1 while everything is paused.", "", {(): state.paused})
    breakers = {(name,): is_open for name, is_open in state.breaker_is_open.items()}
    yield _gauge("breaker_open", "1 while calls to the provider are stopped.", "provider", breakers)
    failing = {(job.name,): job.failing_since is not None for job in Job.objects.all()}
    # Prometheus keeps the label `job` for itself.
    yield _gauge("job_failing", "1 if the periodic job's last run failed.", "name", failing)
    yield _gauge("open_alerts", "Alerts that are open.", "", {(): Alert.objects.filter(resolved_at=None).count()})
    stuck = _counts(Notice.objects.filter(due_at__isnull=False, failures__gt=0), channel=Notice.Channel.values)
    yield _gauge("undelivered_alerts", "Alerts that a channel has failed to take.", "channel", stuck)


def _agents() -> Iterator[Metric]:
    agents = list(Agent.objects.values_list("name", "paused_at", "tally__overflow"))
    paused = {(name,): paused_at is not None for name, paused_at, _ in agents}
    yield _gauge("agent_paused", "1 while the agent is paused.", "agent", paused)
    overflow = CounterMetricFamily(
        "smsguard_overflow_calls", "Calls past the bounds on held and refused messages.", labels=["agent"]
    )
    for name, _, calls in agents:
        overflow.add_metric([name], calls or 0)
    yield overflow


def _counts(rows: QuerySet[Any], **columns: Any) -> dict[tuple[Any, ...], int]:
    """With a zero for every combination of the given values, so that no series comes and goes."""
    found = {tuple(key): count for *key, count in rows.values_list(*columns).annotate(count=Count("*"))}
    return dict.fromkeys(product(*columns.values()), 0) | found


def _gauge(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> Metric:
    gauge = GaugeMetricFamily(f"smsguard_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        gauge.add_metric([str(part).lower() if isinstance(part, bool) else str(part) for part in key], value)
    return gauge
