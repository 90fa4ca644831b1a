import gc
import weakref
from datetime import time
from uuid import UUID

import pytest
from django.db import IntegrityError, transaction
from django.forms import model_to_dict

from ledger.core import progress, store
from ledger.core.book import IllegalMove, for_each, open_book
from ledger.models import Agent, Attempt, Message, Run, Tally, Template
from ledger.sending import guards
from ledger.states import Hold, State
from tests.support.caller import stored


def test_the_store_and_the_orm_read_the_same_rows(caller):
    caller.change(quiet_start=time(3), quiet_end=time(3, 0, 1), purposes=["notify", "é"])
    caller.send(text='"quoted" \\u0000 é😀')
    caller.send(text="Other words")

    for model in (Agent, Run, Message, Attempt):
        by_orm = model.objects.get()
        [by_store] = store.connect().select(model, "id", [by_orm.id])
        assert model_to_dict(by_store) == model_to_dict(by_orm)


def test_a_stale_copy_cannot_undo_a_move(caller):
    stale = stored(caller.send(wait=False))
    caller.post(f"/v1/messages/{stale.id}/cancel")

    with pytest.raises(store.StaleWrite), open_book(caller.agent.id) as book:
        book.move(stale, State.SENDING)
    assert Message.objects.get().state == "cancelled"


def test_a_move_off_the_table_is_refused(caller):
    message_id = stored(caller.send()).id

    with pytest.raises(IllegalMove), open_book(caller.agent.id) as book:
        book.move(book.messages([message_id])[0], State.HELD)


@pytest.mark.parametrize(
    "violate",
    [
        lambda: Message.objects.update(dedupe_key="same"),
        lambda: Run.objects.update(used=6),
        lambda: Message.objects.update(state="queued"),
        lambda: Attempt.objects.update(outcome="pending"),
    ],
)
def test_the_database_holds_the_invariants(caller, violate):
    caller.send_another()
    caller.send_another()

    with pytest.raises(IntegrityError), transaction.atomic():
        violate()


def test_a_row_that_is_changed_in_a_book_is_stored_without_being_saved(caller):
    message_id = stored(caller.send()).id
    with open_book(caller.agent.id) as book:
        [message] = book.messages([message_id])
        message.detail, book.run(message).limit, book.attempts(message)[0].polls = "Changed", 9, 3
        book.tally.stale_days["1"] = 5

    assert (Message.objects.get().detail, Run.objects.get().limit, Attempt.objects.get().polls) == ("Changed", 9, 3)
    assert Tally.objects.get().stale_days["1"] == 5


def test_a_row_that_was_only_read_is_not_written(caller):
    message = stored(caller.send())
    with open_book(caller.agent.id) as book:
        book.messages([message.id])

    assert Message.objects.get().revision == message.revision


def test_attempts_that_lead_off_the_table_are_not_ignored(caller):
    message_id = stored(caller.send()).id
    Message.objects.update(state=State.DELIVERED)

    with pytest.raises(IllegalMove), open_book(caller.agent.id) as book:
        progress.conclude(book, book.messages([message_id])[0])


def test_a_dry_run_keeps_nothing_even_of_what_a_guard_writes(caller, monkeypatch):
    def writes(book, message, facts):
        book.write()
        return not Template.objects.create(name="left-behind")

    monkeypatch.setitem(guards.HOLDS, Hold.APPROVAL_REQUIRED, writes)

    assert caller.send(dry_run=True)["would"] == "send"
    assert (Template.objects.count(), Message.objects.count()) == (0, 0)


def test_a_transactions_rows_are_freed_as_it_ends_without_the_garbage_collector(caller):
    message_id = UUID(caller.send()["id"])
    gc.disable()
    try:
        [row] = for_each([message_id], lambda book, message: weakref.ref(message))
        assert row() is None
    finally:
        gc.enable()
