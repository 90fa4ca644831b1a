import pytest

from ledger import ids
from ledger.core import progress
from ledger.core.book import for_each
from ledger.models import DailyTotal, Message
from ledger.reports import totals
from ledger.reports.spend import Period
from tests.support.caller import stored


def reprice(answer, micros, currency):
    def act(book, message):
        [attempt] = book.attempts(message)
        attempt.cost_micros, attempt.currency = micros, currency
        message.cost_micros, message.currency = None, ""
        book.save(attempt)
        progress.conclude(book, message)

    for_each([stored(answer).id], act)


def figures(sandbox=False):
    totals.refresh()
    return Period(30, sandbox=sandbox).by_day()[1]


def test_currencies_the_sandbox_and_unpriced_texts_are_kept_apart(caller, add_agent):
    caller.send()
    caller.send()
    reprice(caller.send_another(), 50_000, "EUR")
    reprice(caller.send_another(), None, "")
    add_agent(sandbox=True).send()

    live = figures()

    assert (live.sent, live.repeats, live.unpriced, live.cost) == (3, 1, 1, {"USD": 7475, "EUR": 50_000})
    assert figures(sandbox=True).messages == 1


def test_a_price_that_comes_days_later_corrects_its_own_day(caller, monkeypatch):
    now = ids.time.time_ns()
    with monkeypatch.context() as earlier:
        earlier.setattr(ids.time, "time_ns", lambda: now - 5 * 86_400 * 10**9)
        answer = caller.send()
    totals.refresh()

    reprice(answer, 9000, "USD")

    assert figures().cost == {"USD": 9000}
    assert (Message.objects.get().created_at.date() - DailyTotal.objects.get().day).days == 5


def test_neither_a_crash_nor_a_change_during_the_count_is_lost(caller, monkeypatch):
    caller.send()
    count = totals._count
    with monkeypatch.context() as patch:
        patch.setattr(totals, "_count", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            totals.refresh()
        patch.setattr(totals, "_count", lambda *which: [count(*which), caller.send_another()][0])
        assert figures().messages == 1

    assert figures().messages == 2


def test_an_idle_refresh_is_one_query(caller, django_assert_num_queries):
    caller.send()
    totals.refresh()

    with django_assert_num_queries(1):
        totals.refresh()
