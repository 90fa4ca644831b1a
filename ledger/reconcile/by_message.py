"""Compares the ledger with a provider's list of messages, id by id, in bounded memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from operator import attrgetter

from django.conf import settings
from django.db.models.functions import Coalesce

from ledger import deadlines
from ledger.core.content import storable
from ledger.models import Attempt, Discrepancy, Part, Reconciliation
from ledger.providers.reads import CLOCK_SKEW, Listed, ListsMessages, ReadsReceipts, Receipt, Throttled
from ledger.receipts import provider_ids
from ledger.reconcile import discrepancies
from ledger.reconcile.call_groups import UNANSWERED, reached
from ledger.reconcile.checklist import Checklist
from ledger.reconcile.look_ups import MOST_LOOK_UPS
from ledger.reconcile.pace import Pace
from ledger.reconcile.unmatched import Unmatched
from ledger.reconcile.windows import DAY, bill_lag
from ledger.reconcile.words import money, no_gap
from ledger.values.plurals import counted

PERIOD = 30 * DAY
# The daily job cannot page through more than this in its time, so it then reads only what is new.
MOST_LISTED_DAILY = 50_000
OVERLAP = DAY


def compare(provider: ListsMessages, report: Reconciliation, pace: Pace) -> None:
    """Fill in the report, and record each id that only one side has."""
    report.since = since = _start(provider, report, pace)
    with closing(Checklist(_due(report, since))) as checklist:
        comparison = _Comparison(provider, report, since, checklist, pace)
        discrepancies.record(report, comparison.extras())
        discrepancies.record(report, comparison.missing())
    comparison.fill_in()


def _due(report: Reconciliation, since: datetime) -> Iterator[str]:
    """Yield the ids that the list should hold by now."""
    period = (since + CLOCK_SKEW, report.created_at - bill_lag())
    due = reached(report.provider).filter(started_at__range=period, provider_message_id__gt="")
    return due.values_list(Coalesce("parts__provider_message_id", "provider_message_id"), flat=True).iterator()


def _start(provider: ListsMessages, report: Reconciliation, pace: Pace) -> datetime:
    """Return where the listing begins: 30 days ago, unless the daily job cannot afford that."""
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
        self, provider: ListsMessages, report: Reconciliation, since: datetime, checklist: Checklist, pace: Pace
    ) -> None:
        self.provider, self.report, self.since, self.pace = provider, report, since, pace
        self.checklist = checklist
        self.attempts = reached(report.provider)
        self.unmatched = Unmatched(report.provider)
        self.look_ups_left = MOST_LOOK_UPS
        self.counts: Counter[str] = Counter()
        self.costs: Counter[str] = Counter()

    def extras(self) -> Iterator[Discrepancy]:
        """Read the whole list, and yield the messages that are not ours."""
        listing = self.provider.list_messages(self.since, self.report.created_at + CLOCK_SKEW)
        for batch in discrepancies.batches(self._unexpected(listing)):
            known = provider_ids.known(self.report.provider, {row.receipt.message_id for row in batch})
            extras = self.unmatched.not_ours([row for row in batch if row.receipt.message_id not in known])
            self.counts["extra"] += len(extras)
            yield from map(discrepancies.extra, extras)

    def _unexpected(self, listing: Iterable[Listed]) -> Iterator[Listed]:
        """Tick off and count the list. New sends shift its pages, so a message can come twice."""
        for batch in discrepancies.batches(listing):
            self.pace.check()
            by_id = {storable(row.receipt.message_id, 255): row for row in batch}
            unexpected, listed_before = self.checklist.tick_off(list(by_id))
            self._count([row.receipt for key, row in by_id.items() if key not in listed_before])
            for key, row in by_id.items():
                if key in unexpected:
                    yield replace(row, receipt=replace(row.receipt, message_id=key))

    def _count(self, receipts: list[Receipt]) -> None:
        self.counts["listed"] += len(receipts)
        for (price, currency), sends in Counter(map(attrgetter("cost_micros", "currency"), receipts)).items():
            if price is None:
                self.counts["unpriced"] += sends
            else:
                self.costs[storable(currency, 3)] += price * sends

    def missing(self) -> Iterator[Discrepancy]:
        """Yield the sends of ours that the provider neither lists nor knows."""
        for batch in discrepancies.batches(self.checklist.unlisted()):
            self.pace.check()
            denied = self._denied_before(batch)
            for provider_id, attempt in self._attempts_behind(batch).items():
                if self._is_missing(provider_id, denied=provider_id in denied or bool(attempt.missing_at)):
                    self.counts["missing"] += 1
                    yield discrepancies.missing(attempt, provider_id)

    def _attempts_behind(self, ids: list[str]) -> dict[str, Attempt]:
        whole = provider_ids.attempts(ids).select_related("message")
        parts = Part.objects.filter(provider_message_id__in=ids).select_related("attempt__message")
        found = [(attempt.provider_message_id, attempt) for attempt in whole]
        found += [(part.provider_message_id, part.attempt) for part in parts]
        return {key: attempt for key, attempt in found if attempt.provider == self.report.provider}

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
        report.could_hide = len(self.unmatched.by_likeness)
        if len(self.costs) == 1:
            [(report.currency, report.cost_micros)] = self.costs.items()
        elif not counts["listed"]:
            report.cost_micros = 0
        report.summary = f"{no_gap(report.could_hide)} It lists {counted(counts['listed'], 'send')}."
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
        certain, alike = len(self.unmatched.by_reference), len(self.unmatched.by_likeness)
        calls = self.attempts.filter(UNANSWERED, started_at__range=period).count()
        if not calls:
            return ""
        return (
            f"Of {counted(max(calls, certain + alike), 'call')} with no answer, the list holds {certain:,} by our "
            f"reference and {alike:,} by number, time and words. This is evidence only; nothing was settled."
        )
