"""Compares the ledger with a provider's list of messages, id by id, in bounded memory."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.db.models import TextField
from django.db.models.functions import Cast, Coalesce

from ledger import deadlines
from ledger.core.content import storable
from ledger.models import Discrepancy, Reconciliation
from ledger.providers.reads import CLOCK_SKEW, Listed, ListsMessages, ReadsReceipts, Receipt, Throttled
from ledger.receipts import provider_ids
from ledger.reconcile import discrepancies
from ledger.reconcile.look_ups import MOST_LOOK_UPS
from ledger.reconcile.lots import UNANSWERED, reached
from ledger.reconcile.pace import Pace
from ledger.reconcile.strangers import Strangers
from ledger.reconcile.windows import DAY, bill_lag
from ledger.reconcile.words import money
from ledger.values.plurals import counted

PERIOD = 30 * DAY
# The daily job cannot page through more than this in its time, so it then reads only what is new.
MOST_LISTED_DAILY = 50_000
OVERLAP = DAY
# Gives a row only the first time that an id is listed.
_TICK_OFF = """
    INSERT INTO ids VALUES (?, NULL, TRUE)
    ON CONFLICT (id) DO UPDATE SET listed = TRUE WHERE NOT listed RETURNING attempt"""


def compare(provider: ListsMessages, report: Reconciliation, pace: Pace) -> None:
    report.since = since = _start(provider, report, pace)
    # A database with no name lives in a temporary file, which holds the ids that memory should not.
    with closing(sqlite3.connect("")) as scratch:
        comparison = _Comparison(provider, report, since, scratch, pace)
        discrepancies.record(report, comparison.extras())
        discrepancies.record(report, comparison.missing())
    comparison.fill_in()


def _start(provider: ListsMessages, report: Reconciliation, pace: Pace) -> datetime:
    start = report.created_at - PERIOD
    if not pace.limited:
        return start
    last = Reconciliation.objects.filter(provider=report.provider, billed__isnull=False).order_by("created_at").last()
    ours = reached(report.provider).filter(started_at__gte=start).count()
    paid_for_already = last and isinstance(provider, ReadsReceipts) and provider.reads_are_charged
    if max(ours, (last and last.billed) or 0) <= MOST_LISTED_DAILY and not paid_for_already:
        return start
    resumed = max((last or report).created_at - OVERLAP - bill_lag(), start)
    if last:
        discrepancies.carry_over(last, report, (start, resumed + CLOCK_SKEW))
    return resumed


class _Comparison:
    def __init__(
        self, provider: ListsMessages, report: Reconciliation, since: datetime, scratch: sqlite3.Connection, pace: Pace
    ) -> None:
        self.provider, self.report, self.since, self.scratch, self.pace = provider, report, since, scratch, pace
        self.attempts = reached(report.provider)
        self.strangers = Strangers(report.provider)
        self.look_ups_left = MOST_LOOK_UPS
        self.counts: Counter[str] = Counter()
        self.costs: Counter[str] = Counter()
        scratch.execute("CREATE TABLE ids (id TEXT PRIMARY KEY, attempt TEXT, listed BOOLEAN) WITHOUT ROWID")
        scratch.executemany("INSERT OR IGNORE INTO ids VALUES (?, ?, FALSE)", self._due())

    def _due(self) -> Iterator[tuple[str, str]]:
        """The ids that the list should hold by now, each with its attempt's."""
        period = (self.since + CLOCK_SKEW, self.report.created_at - bill_lag())
        due = self.attempts.filter(started_at__range=period, provider_message_id__gt="")
        provider_id = Coalesce("parts__provider_message_id", "provider_message_id")
        return due.values_list(provider_id, Cast("id", TextField())).iterator()

    def extras(self) -> Iterator[Discrepancy]:
        listing = self.provider.list_messages(self.since, self.report.created_at + CLOCK_SKEW)
        for batch in discrepancies.batches(self._unexpected(listing)):
            known = provider_ids.known(self.report.provider, {row.receipt.message_id for row in batch})
            extras = self.strangers.not_ours([row for row in batch if row.receipt.message_id not in known])
            self.counts["extra"] += len(extras)
            yield from map(discrepancies.extra, extras)

    def _unexpected(self, listing: Iterable[Listed]) -> Iterator[Listed]:
        """Tick off and count the whole list. New sends shift its pages, so a message can come twice."""
        for row in listing:
            self.pace.check()
            provider_id = storable(row.receipt.message_id, 255)
            for (attempt,) in self.scratch.execute(_TICK_OFF, [provider_id]).fetchall():
                self._count(row.receipt)
                if attempt is None:
                    yield replace(row, receipt=replace(row.receipt, message_id=provider_id))

    def _count(self, receipt: Receipt) -> None:
        self.counts["listed"] += 1
        if receipt.cost_micros is None:
            self.counts["unpriced"] += 1
        else:
            self.costs[storable(receipt.currency, 3)] += receipt.cost_micros

    def missing(self) -> Iterator[Discrepancy]:
        # At random, so that the look-ups of successive reports reach them all.
        unlisted = self.scratch.execute("SELECT id, attempt FROM ids WHERE NOT listed ORDER BY random()")
        for batch in discrepancies.batches((provider_id, UUID(key)) for provider_id, key in unlisted):
            self.pace.check()
            by_key = self.attempts.select_related("message").in_bulk([key for _, key in batch])
            denied = self._denied_before([provider_id for provider_id, _ in batch])
            for provider_id, key in batch:
                if self._is_missing(provider_id, denied=provider_id in denied or bool(by_key[key].missing_at)):
                    self.counts["missing"] += 1
                    yield discrepancies.missing(by_key[key], provider_id)

    def _denied_before(self, ids: list[str]) -> set[str]:
        rows = Discrepancy.objects.filter(
            provider_message_id__in=ids, provider=self.report.provider, kind=Discrepancy.Kind.MISSING
        )
        return set(rows.values_list("provider_message_id", flat=True))

    def _is_missing(self, provider_id: str, *, denied: bool) -> bool:
        """A list can leave out a text that is still queued, so only a look-up makes one missing."""
        if not isinstance(self.provider, ReadsReceipts):
            return True
        if self.look_ups_left:
            self.pace.check()
            self.look_ups_left -= 1
            try:
                found = self.provider.receipt(provider_id) is not None
            except Throttled:
                self.look_ups_left = 0
            else:
                self.counts["unlisted"] += found
                return not found
        self.counts["unchecked"] += not denied
        return denied

    def fill_in(self) -> None:
        report, counts = self.report, self.counts
        report.billed, report.extra, report.missing = counts["listed"], 0, 0
        report.expected_low = counts["listed"] - counts["extra"] + counts["missing"]
        report.expected_high = report.expected_low + counts["unchecked"]
        report.could_hide = len(self.strangers.by_likeness)
        if len(self.costs) == 1:
            [(report.currency, report.cost_micros)] = self.costs.items()
        elif not counts["listed"]:
            report.cost_micros = 0
        report.summary = f"The bill agrees with the ledger: it lists {counted(counts['listed'], 'send')}."
        report.notes, report.evidence = list(self._notes()), self._evidence()

    def _notes(self) -> Iterator[str]:
        counts = self.counts
        cost = " and ".join(money(micros, currency) for currency, micros in sorted(self.costs.items()))
        yield (
            f"Compared id by id since {self.since:%Y-%m-%d %H:%M} UTC: "
            f"{counted(counts['listed'], 'send')} listed{f', for {cost}' if cost else ''}."
        )
        if self.since > self.report.created_at - PERIOD:
            yield "Only the latest days were listed, to save time or charges; `smsguard reconcile` lists all 30."
        if counts["unpriced"]:
            yield f"Not yet priced: {counted(counts['unpriced'], 'send')}."
        if counts["unlisted"]:
            yield f"Known to the provider, but not listed yet: {counted(counts['unlisted'], 'send')}."
        if counts["unchecked"]:
            yield f"Neither listed nor looked up yet: {counted(counts['unchecked'], 'send')}."
        if settings.SMSGUARD_BILL_LAG:
            yield f"A send of the last {settings.SMSGUARD_BILL_LAG:,g} s may not be listed yet, and is not missed."

    def _evidence(self) -> str:
        period = (self.since - deadlines.lease() - CLOCK_SKEW, self.report.created_at + CLOCK_SKEW)
        certain, alike = len(self.strangers.by_reference), len(self.strangers.by_likeness)
        if not (calls := self.attempts.filter(UNANSWERED, started_at__range=period).count()):
            return ""
        return (
            f"Of {counted(max(calls, certain + alike), 'call')} with no answer, the list holds {certain:,} by our "
            f"reference and {alike:,} by number, time and words. This is evidence only; nothing was settled."
        )
