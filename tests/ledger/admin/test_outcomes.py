"""A click acts only on what was shown, and its answer says what became of which message, and who decided."""

import re
from datetime import UTC, datetime, time

import pytest

from ledger.actions import approve, review
from ledger.actions.pause import set_paused
from ledger.admin import inbox
from ledger.core.book import open_book
from ledger.models import Event, Message, Run, Template
from ledger.providers import sandbox
from ledger.providers.reads import Delivery, Receipt
from ledger.receipts.apply import apply_receipt
from tests.fakes.script import drop
from tests.ledger.admin.console import DECIDE, INBOX, LIST, Person, hidden_fields, page_of, plain, text_of
from tests.support.caller import NUMBER, stored, work

# 23:00 in San Francisco.
NIGHT = datetime(2031, 1, 8, 7, tzinfo=UTC)


def decide(person, answer, verdict, **typed):
    shown = f"{answer['id']}:{','.join(stored(answer).holds or ())}"
    return plain(text_of(person.post(DECIDE, {"shown": shown, "verdict": verdict, **typed})))


def test_a_grant_releases_only_what_its_page_listed_and_says_why_the_rest_stay(caller):
    caller.change(run_budget=1)
    caller.send(text="The first")
    listed, approver = caller.send_another(), Person("approver")
    look_alike = caller.send(purpose="other", text="The first")
    path = f"/admin/ledger/run/{Run.objects.get().pk}/grant/"
    form = hidden_fields(approver.read(path))
    approve.deny([stored(listed).id], by="bo", reason="")
    unseen = caller.send_another()

    said = plain(text_of(approver.post(path, form | {"extra": 1})))

    assert (stored(unseen).state, stored(look_alike).state) == ("held", "held")
    assert "approver granted 1 extra send to the run run-1." in said
    assert f"The text to {listed['to']} was already denied by bo." in said
    assert f"The text to {unseen['to']} was not approved. It was not on the page that you saw" in said
    assert f"The text to {NUMBER} was not approved. A grant lifts only the budget." in said


def test_a_grant_too_small_for_all_says_that_the_budget_holds_the_rest(caller):
    caller.change(run_budget=0)
    first, second = caller.send_another(), caller.send_another()

    said = plain(Person("approver").submit(f"/admin/ledger/run/{Run.objects.get().pk}/grant/", extra=1))

    assert f"The text to {first['to']} was approved by approver." in said
    assert f"{second['to']} was not approved. It is held for approval. The run has spent its budget." in said


@pytest.mark.parametrize("action", ["edit", "delete"])
def test_a_stale_template_form_changes_nothing_until_it_is_sent_again(db, action):
    template, operator = Template.objects.create(name="ready", text="Ready."), Person("operator")
    path = f"/admin/ledger/template/{template.pk}/{action}/"
    form = hidden_fields(operator.read(path)) | {"text": "Mine."}
    Template.objects.update(text="A colleague's.")

    refused = text_of(operator.post(path, form))

    assert "text is now “A colleague's.”" in plain(refused)
    assert Template.objects.get().text == "A colleague's."
    operator.post(path, form | hidden_fields(refused))
    assert [template.text for template in Template.objects.all()] == (["Mine."] if action == "edit" else [])


def test_a_decision_after_the_session_ended_says_so_and_keeps_what_was_typed(caller):
    caller.change(run_budget=0)
    answer, approver = caller.send(), Person("approver")
    form = hidden_fields(approver.read(INBOX)) | {"verdict": "deny", "note": "Wrong <date>"}
    approver.logout()

    response = approver.post(DECIDE, form, headers={"Referer": f"http://testserver{INBOX}?agent=1"})

    assert (response.status_code, stored(answer).state) == (403, "held")
    assert "Nothing was changed. Your session had ended" in plain(response.text)
    assert "Wrong &lt;date&gt;" in response.text
    assert "/admin/login/?next=/admin/inbox/%3Fagent%3D1" in response.text


@pytest.mark.parametrize(
    "path",
    [
        *(f"{INBOX}?{name}=zzz" for name in ("run", "agent", "code", "after", "traffic")),
        *(f"{LIST}?{name}=zzz" for name in ("run", "agent", "since", "state__exact", "other")),
        *("/admin/spend/?agent=zzz", "/admin/review/?traffic=zzz", "/admin/ledger/device/?status__exact=zzz"),
    ],
)
def test_a_filter_that_names_nothing_shows_nothing(caller, path):
    caller.change(run_budget=0)
    caller.send()

    page = Person("support").get(path).text

    assert "names nothing here" in page or "Nothing matches" in page
    assert NUMBER not in page


def test_the_card_and_the_answer_both_warn_of_a_text_that_will_expire_in_quiet_hours(caller, clock):
    clock.set(NIGHT)
    caller.change(require_approval=True, quiet_start=time(21), quiet_end=time(8))
    doomed, patient, approver = caller.send(expires_in=3600), caller.send_another(), Person("approver")
    warning = "It will not go out: it expires on 8 Jan 2031, 08:00"

    cards = plain(approver.read(INBOX))

    assert f"If you approve: {warning}" in cards
    assert "Their time Tue 23:00" in cards
    assert warning in decide(approver, doomed, "approve")
    assert "It waits for quiet hours to end, on 8 Jan 2031, 16:00:00 UTC" in decide(approver, patient, "approve")


def test_a_late_decision_names_whoever_decided_first(caller):
    caller.change(run_budget=0)
    answer = caller.send()
    approve.approve({stored(answer).id: ["budget"]}, by="bo")
    work()

    said = decide(Person("approver"), answer, "deny")

    assert f"The text to {NUMBER} was already approved by bo. It has gone out." in said


def test_a_replay_says_which_messages_came_back_held(add_agent):
    caller = add_agent(sandbox=True, hold_look_alikes=False)
    for purpose in ("one", "two"):
        caller.send(to=sandbox.FIXABLE_NUMBER, purpose=purpose)
    caller.change(hold_look_alikes=True)

    said = plain(Person("operator").submit(f"{LIST}replay/?state__exact=dead"))

    assert sorted(Message.objects.values_list("state", flat=True)) == ["held", "queued"]
    assert "2 messages of agent-1 replayed by operator." in said
    assert ("1 held for approval" in said, "1 queued" in said) == (True, True)


@pytest.mark.parametrize("everything", [False, True])
def test_a_paused_message_is_never_said_to_be_due(caller, everything):
    set_paused(None if everything else caller.agent, paused=True, by="tests")

    page = plain(Person("support").read(page_of(caller.send())))

    assert "Sending is paused, so it waits." in page
    assert "go out now" not in page


def test_deny_all_names_whose_texts_before_and_after(add_agent, infrai):
    for name, count in (("billing", 2), ("support", 1)):
        caller = add_agent(name, run_budget=0)
        for _ in range(count):
            caller.send_another()
    approver, path = Person("approver"), f"{LIST}deny/?code=budget"

    assert path in approver.read(INBOX, code="budget")
    assert "3 messages of billing (2), support (1)" in approver.read(path)
    assert "3 messages of billing (2), support (1) denied by approver." in approver.submit(path)


def test_the_timeline_says_that_a_receipt_overturned_a_finding(caller, infrai):
    infrai.queue(drop())
    answer = caller.send()
    review.settle_unknown([stored(answer).id], sent=False, by="olga", note="Not in the log")
    assert "overturned" not in Person("approver").read(page_of(answer))
    with open_book(caller.agent.id) as book:
        [message] = book.messages([stored(answer).id])
        apply_receipt(book, message, book.attempts(message)[0], Receipt("late", Delivery.DELIVERED, "delivered"))

    page = Person("support").read(page_of(answer))

    assert page.index("Receipt: delivered") < page.index("Infrai overturned the finding of olga")


def test_urgent_holds_come_first_then_those_that_expire_soonest_and_no_page_skips_one(caller, monkeypatch):
    monkeypatch.setattr(inbox, "PER_PAGE", 2)
    caller.change(run_budget=0, urgent_purposes=["page"])
    late, soon = caller.send_another(), caller.send_another(expires_in=600)
    middle, urgent = caller.send_another(expires_in=3600), caller.send_another(purpose="page")
    approver = Person("approver")

    first = approver.read(INBOX)
    decide(approver, urgent, "deny")
    second = approver.read(INBOX, after=re.search(r"after=([\w-]+)", first)[1])

    order = re.findall(r'id="outcome-(\w+-[\w-]+)"', first + second)
    assert order == [answer["id"] for answer in (urgent, soon, middle, late)]


def test_an_edit_is_sent_in_place_of_the_held_text_and_both_pages_explain_it(caller, infrai):
    caller.change(require_approval=True)
    answer, approver = caller.send(text="See you Tuesday"), Person("approver")

    said = decide(approver, answer, "edit", text="See you\r\nThursday")
    again = decide(approver, answer, "edit", text="See you Friday")
    work()

    assert [sent.text for sent in infrai.accepted] == ["See you\nThursday"]
    assert "was edited and approved by approver." in said
    assert "was already edited and approved by you." in again
    assert "An approver edited it into a new message (accepted)" in plain(approver.read(page_of(answer)))
    assert "Made as an edit of a held text by approver" in approver.read(page_of({"id": stored(answer).successor_id}))


def test_an_edit_that_cannot_be_sent_is_refused_beside_the_card(caller):
    caller.change(require_approval=True)
    answer, approver = caller.send(), Person("approver")
    form = hidden_fields(approver.read(INBOX)) | {"verdict": "edit", "text": "x" * 1601}

    said = text_of(approver.post(DECIDE, form, headers={"X-In-Place": "outcome-1"}))

    assert "Nothing was changed. Text has 1,601 characters" in plain(said)
    assert (stored(answer).state, "final" in said) == ("held", False)


def test_a_resend_can_mend_the_sender(add_agent):
    caller, operator = add_agent(sandbox=True), Person("operator")
    answer = caller.send(to=sandbox.FIXABLE_NUMBER, sender="ACEM")
    typed = {"to": sandbox.FIXABLE_NUMBER, "text": stored(answer).text, "note": "Typo"}

    assert 'value="ACEM"' in operator.read(f"{LIST}{answer['id']}/resend/")
    operator.submit(f"{LIST}{answer['id']}/resend/", sender="ACME", **typed)

    assert stored(answer).successor.sender == "ACME"


def test_a_resend_warns_where_the_corrected_number_already_has_the_text(add_agent):
    caller, operator = add_agent(sandbox=True), Person("operator")
    mistyped, corrected = caller.send(to=sandbox.PERMANENT_NUMBER), caller.send(text="The agent's own correction")
    path, typed = f"{LIST}{mistyped['id']}/resend/", {"to": NUMBER, "text": "Again", "note": "Wrong digit"}

    warned = operator.submit(path, **typed)

    assert "already has a message" in warned
    assert "own correction" in warned
    assert Message.objects.count() == 2
    assert "was resent by operator" in operator.submit(path, **typed, despite=corrected["id"])


def test_mark_sent_can_be_undone_and_only_where_a_person_marked_it(caller, infrai):
    infrai.queue(drop())
    unknown, accepted, operator = caller.send(), caller.send_another(), Person("operator")
    operator.submit(f"{LIST}mark_sent/?id={unknown['id']}", note="I saw it")

    assert "Undo Mark sent" in operator.read(page_of(unknown))
    assert "Undo Mark sent" not in operator.read(page_of(accepted))
    operator.submit(f"{LIST}unmark/?id={unknown['id']}", note="That was another text")

    assert (stored(unknown).state, Event.objects.get(kind="unmarked").actor) == ("unknown", "operator")
    assert "operator took back the finding" in operator.read(page_of(unknown))
