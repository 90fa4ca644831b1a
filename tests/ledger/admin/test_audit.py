from datetime import timedelta

import pytest
from django.utils import timezone

from ledger.actions import approve, review
from ledger.core import book
from ledger.models import Run
from ledger.recipients import privacy
from tests.ledger.admin.console import Person, plain
from tests.support.caller import NUMBER, stored

AUDIT = "/admin/ledger/event/"


def rows(person, **query):
    """Each row's kind and actor, leaving out the set-up."""
    listed = person.get(AUDIT, query).context["cl"].result_list
    return [(event.kind, event.actor) for event in listed if event.actor != "tests"]


@pytest.fixture
def history(add_agent, infrai, monkeypatch):
    monkeypatch.setattr(book, "MESSAGES_PER_BOOK", 2)
    billing, other = add_agent("billing", run_budget=0), add_agent("other", run_budget=0)
    denied = [billing.send(), billing.send_another(), billing.send_another(), other.send_another(run_id="loop")]
    approve.deny([stored(answer).id for answer in denied], by="ada", reason="A loop")
    held = [stored(other.send_another(run_id="loop")).id for _ in range(2)]
    approve.grant(Run.objects.get(name="loop"), 2, seen_limit=0, shown=held, by="bo")
    review.resend(stored(denied[1]), by="cy", note="Asked for")
    return denied


def test_one_action_is_one_row_however_many_messages_and_agents_it_took(history):
    privacy.erase(NUMBER, channel="sms", by="di")
    support = Person("support")

    assert rows(support) == [("erased", "di"), ("resent", "cy"), ("granted", "bo"), ("denied", "ada")]
    assert "ada 4 messages" in plain(support.read(AUDIT))
    denial = support.get(AUDIT, {"actor": "ada"}).context["cl"].result_list[0]
    assert all(answer["id"] in support.read(f"{AUDIT}{denial.pk}/change/") for answer in history)


def test_the_log_is_filtered_by_person_subject_and_days(history):
    support, today = Person("support"), timezone.now().date()
    denial, resend = ("denied", "ada"), ("resent", "cy")

    assert rows(support, actor="bo") == [("granted", "bo")]
    assert rows(support, q="(415) 555-0142") == rows(support, q=history[2]["id"]) == [denial]
    assert rows(support, q="Billing") == [resend, denial]
    assert rows(support, q="loop") == [("granted", "bo"), denial]
    assert "The user support" in support.read(AUDIT, q="support")
    assert rows(support, until=today - timedelta(days=1)) == []
    assert len(rows(support, since=today - timedelta(days=1))) == 3
