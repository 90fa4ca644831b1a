"""Finds the ledger's side of the ids that a provider gave."""

from collections.abc import Collection

from django.db.models import QuerySet

from ledger.models import Attempt, Part


def attempts(ids: Collection[str]) -> QuerySet[Attempt]:
    """Find the attempts with these ids at any provider: naming one would put the planner on a far larger index."""
    # The second condition is the partial index's own, without which SQLite would not use it.
    return Attempt.objects.filter(provider_message_id__in=ids, provider_message_id__gt="")


def known(provider: str, ids: set[str]) -> set[str]:
    whole = {key for key, name in attempts(ids).values_list("provider_message_id", "provider") if name == provider}
    parts = Part.objects.filter(provider_message_id__in=ids - whole)
    return whole | set(parts.values_list("provider_message_id", flat=True))
