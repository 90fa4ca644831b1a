"""The switches that stop new calls to providers. Messages are still admitted, and wait."""

from django.db import transaction
from django.utils import timezone

from ledger.core.book import open_book
from ledger.core.changes import check_note
from ledger.models import Agent, Event, Installation


def set_paused(agent: Agent | None, *, paused: bool, by: str, note: str = "") -> bool:
    """Pause or resume one agent, or everything. Returns whether that changed anything."""
    check_note(note)
    Installation.objects.get_or_create(id=Installation.ID)
    agents = Agent.objects.filter(id=agent.id) if agent else Agent.objects.all()
    switch = agents if agent else Installation.objects.all()
    with transaction.atomic():
        changed = switch.filter(paused_at__isnull=paused).update(paused_at=timezone.now() if paused else None)
        if changed:
            kind = Event.Kind.PAUSED if paused else Event.Kind.RESUMED
            Event.objects.create(kind=kind, agent=agent, actor=by, note=note)
    if paused:
        for agent_id in agents.values_list("id", flat=True):
            # Waits for any book that was opened before the switch, so that none starts a call after we return.
            with open_book(agent_id):
                pass
    return bool(changed)


def everything_paused() -> bool:
    return Installation.objects.filter(paused_at__isnull=False).exists()


def is_paused(agent: Agent) -> bool:
    return agent.paused_at is not None or everything_paused()
