"""Keeps the ids that only the bill or only the ledger has."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import batched

from django.db.models import Value
from django.db.models.functions import Greatest, Least

from ledger.core.content import storable
from ledger.models import Attempt, Discrepancy, Reconciliation
from ledger.providers.reads import Listed
from ledger.values import phones

BATCH = 500


def batches[T](items: Iterable[T]) -> Iterator[list[T]]:
    return map(list, batched(items, BATCH, strict=False))


def extra(listed: Listed) -> Discrepancy:
    return Discrepancy(
        kind=Discrepancy.Kind.EXTRA,
        provider_message_id=listed.receipt.message_id,
        sent_at=listed.created_at,
        masked_recipient=_masked(listed.to),
        cost_micros=listed.receipt.cost_micros,
        currency=storable(listed.receipt.currency, 3),
    )


def missing(attempt: Attempt, provider_message_id: str) -> Discrepancy:
    return Discrepancy(
        kind=Discrepancy.Kind.MISSING,
        provider_message_id=provider_message_id,
        sent_at=attempt.started_at,
        masked_recipient=_masked(attempt.message.recipient),
        message_id=attempt.message_id,
    )


def _masked(recipient: str) -> str:
    return storable(phones.mask(recipient), 40) if recipient else ""


def record(report: Reconciliation, found: Iterable[Discrepancy]) -> None:
    """Name these in the report. One that an earlier report named stays explained, or announced."""
    seen_at: Value = Value(report.created_at)
    for batch in batches(found):
        for row in batch:
            row.provider, row.first_seen_at, row.last_seen_at = report.provider, report.created_at, report.created_at
        # A price may have come since.
        Discrepancy.objects.bulk_create(
            {(row.provider_message_id, row.kind): row for row in batch}.values(),
            update_conflicts=True,
            unique_fields=["provider_message_id", "provider", "kind"],
            update_fields=["cost_micros", "currency"],
        )
        Discrepancy.objects.filter(id__in=[row.id for row in batch if row.id]).update(
            first_seen_at=Least("first_seen_at", seen_at), last_seen_at=Greatest("last_seen_at", seen_at)
        )


def carry_over(earlier: Reconciliation, report: Reconciliation, sent: tuple[datetime, datetime]) -> None:
    """Keep naming those from a period that this report did not read again."""
    standing = earlier.discrepancies.filter(sent_at__gte=sent[0], sent_at__lt=sent[1])
    standing.update(last_seen_at=Greatest("last_seen_at", Value(report.created_at)))
