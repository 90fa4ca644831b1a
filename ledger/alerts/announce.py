"""Alerts about something that happened once. The alerts job delivers them."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from ledger.models import Alert, Event


def announce(kind: str, key: str, title: str, detail: str, path: str) -> None:
    """Raise an alert, unless this kind and key ever had one. Give no text and no whole number."""
    alert = Alert(kind=kind, key=key, one_off=True, title=title, detail=detail, path=path)
    Alert.objects.bulk_create([alert], ignore_conflicts=True)


def dismiss(alerts: QuerySet[Alert], *, by: str = Event.BY_SMSGUARD) -> int:
    """Close one-off alerts. Any other closes by itself, once its cause is gone."""
    still_open = alerts.filter(one_off=True, resolved_at=None)
    return still_open.update(resolved_at=timezone.now(), dismissed_by=by, has_news=False)


@transaction.atomic
def dismiss_by_hand(alert: Alert, *, by: str) -> bool:
    dismissed = dismiss(Alert.objects.filter(id=alert.id), by=by)
    if dismissed:
        Event.objects.create(kind=Event.Kind.REVIEWED, actor=by, data={"alert dismissed": alert.title})
    return bool(dismissed)
