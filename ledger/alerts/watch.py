"""Keeps the alerts in step with what the checks find, and decides when people hear of them.

Every write is conditional on what was read, so that workers which overlap raise and tell each thing once.
"""

import logging
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Least

from ledger.alerts import announce, channels
from ledger.alerts.checks import CHECKS
from ledger.alerts.trouble import Trouble, quoted
from ledger.models import Alert, Notice

logger = logging.getLogger(__name__)

# After each notice an alert keeps quiet for twice as long.
FIRST_QUIET = timedelta(minutes=5)
LONGEST_QUIET = timedelta(hours=1)
ONE_OFF_LASTS = timedelta(days=7)
KEPT_FOR = timedelta(days=90)


def follow(kind: str, now: datetime) -> None:
    """Run one check: raise an alert for each new trouble, update the others, and close those that are gone."""
    found = {_key(trouble): trouble for trouble in CHECKS[kind].find(now)}
    # A trouble that comes straight back takes up its old alert, so that flapping cannot beat the rate limit.
    lately = Q(resolved_at=None) | Q(resolved_at__gt=now - FIRST_QUIET)
    known = {alert.key: alert for alert in Alert.objects.filter(lately, kind=kind, one_off=False).order_by("id")}
    new = []
    for key, trouble in found.items():
        if key in known:
            _update(known[key], trouble)
        else:
            new.append(Alert(kind=kind, key=key, raised_at=now, latest_at=trouble.latest_at, **_described(trouble)))
    Alert.objects.bulk_create(new, ignore_conflicts=True)
    gone = [alert.id for key, alert in known.items() if key not in found and not alert.resolved_at]
    if gone:
        Alert.objects.filter(id__in=gone, resolved_at=None).update(resolved_at=now, has_news=F("owes_all_clear"))


def _key(trouble: Trouble) -> str:
    world = "sandbox" if trouble.sandbox else "live"
    owner = f"agent-{trouble.agent.id}" if trouble.agent else world
    return f"{owner} {trouble.subject}".strip()


def _described(trouble: Trouble) -> dict[str, Any]:
    """Return the fields of an alert that its trouble decides."""
    agent = trouble.agent
    title = f"{trouble.title} ({quoted(agent.name)})" if agent else trouble.title
    sandbox = agent.sandbox if agent else trouble.sandbox
    return {
        "title": Alert.SANDBOX_LABEL + title if sandbox else title,
        "detail": trouble.detail,
        "path": trouble.path,
        "agent_id": agent.id if agent else None,
        "longest_quiet": trouble.longest_quiet,
    }


def _update(alert: Alert, trouble: Trouble) -> None:
    row, fields = Alert.objects.filter(id=alert.id), _described(trouble)
    if any(getattr(alert, name) != value for name, value in fields.items()):
        row.update(**fields)
    news = {"has_news": True, "latest_at": trouble.latest_at}
    if alert.resolved_at:
        row.filter(resolved_at=alert.resolved_at).update(resolved_at=None, times_told=Least("times_told", 1), **news)
    elif alert.latest_at and trouble.latest_at > alert.latest_at:
        row.filter(latest_at=alert.latest_at).update(**news)


def tell(now: datetime) -> None:
    """Queue a notice on every channel for each alert that has news and may speak."""
    for alert in Alert.objects.filter(has_news=True).select_related("agent").order_by("id"):
        if alert.resolved_at or not alert.told_at or alert.told_at + _quiet(alert) <= now:
            _tell(alert, now)


def _quiet(alert: Alert) -> timedelta:
    longest = LONGEST_QUIET if alert.longest_quiet is None else alert.longest_quiet
    return min(FIRST_QUIET * (1 << min(alert.times_told - 1, 10)), longest)


@transaction.atomic
def _tell(alert: Alert, now: datetime) -> None:
    unchanged = Alert.objects.filter(id=alert.id, has_news=True, told_at=alert.told_at, resolved_at=alert.resolved_at)
    owed = not (alert.resolved_at or alert.one_off) and CHECKS[alert.kind].says_all_clear
    if not unchanged.update(has_news=False, told_at=now, times_told=alert.times_told + 1, owes_all_clear=owed):
        return
    for channel in channels.destinations(alert.agent):
        Notice.objects.update_or_create(alert=alert, channel=channel, defaults={"due_at": now})
    event = "alert_resolved" if alert.resolved_at else "alert"
    logger.warning(event, extra={"ids": {"alert": alert.id, "kind": alert.kind, "title": alert.title}})


def tidy(now: datetime) -> None:
    """Close one-off alerts after a week, and delete others long after they closed."""
    stale = Alert.objects.filter(one_off=True, resolved_at=None, raised_at__lt=now - ONE_OFF_LASTS)
    if stale.exists():
        announce.dismiss(stale)
    # A one-off stays, because its key is what stops it being announced again.
    old = Alert.objects.filter(one_off=False, resolved_at__lt=now - KEPT_FOR)
    if old.exists():
        old.delete()
