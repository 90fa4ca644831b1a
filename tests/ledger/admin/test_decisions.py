from datetime import timedelta

from django.utils import timezone

from ledger.models import Event, Message, Run
from ledger.reports import waiting
from tests.fakes.script import drop, respond
from tests.ledger.admin.console import DECIDE, LIST, Person, hidden_fields, text_of
from tests.support.caller import stored, work


def test_a_double_click_approves_once_and_says_why_the_second_did_nothing(caller, infrai):
    caller.change(run_budget=1)
    caller.send(text="The first")
    caller.send(purpose="other", text="The second")
    approver = Person("approver")
    page = approver.read("/admin/inbox/")

    answers = [approver.post(DECIDE, hidden_fields(page) | {"verdict": "approve"}, follow=True) for _ in range(2)]
    work()

    assert "The first" in page
    assert "about 0.007475 USD" in page
    assert "The text to +14155550142 was approved by approver." in text_of(answers[0])
    assert "The text to +14155550142 was already approved by you." in text_of(answers[1])
    assert [sent.text for sent in infrai.accepted] == ["The first", "The second"]
    assert Event.objects.get(kind="approved").actor == "approver"


def test_several_are_approved_at_once_and_one_that_has_expired_is_not(caller, clock):
    caller.change(run_budget=0)
    answers = [caller.send_another(), caller.send_another(), caller.send_another(expires_in=60)]
    form = {"verdict": "approve", "shown": [f"{answer['id']}:budget" for answer in answers]}
    clock.advance(minutes=2)

    page = text_of(Person("approver").post(DECIDE, form, follow=True))

    assert "2 messages of agent-1 approved by approver." in page
    assert "1 not approved: It expired" in page
    assert [stored(answer).state for answer in answers] == ["queued", "queued", "expired"]


def test_a_hold_that_the_page_did_not_show_is_not_lifted(caller):
    caller.change(run_budget=0)
    answer, approver = caller.send(), Person("approver")
    shown = hidden_fields(approver.read("/admin/inbox/"))
    caller.change(daily_limit=0)

    assert "not shown" in text_of(approver.post(DECIDE, shown | {"verdict": "approve"}, follow=True))
    assert stored(answer).state == "held"


def test_a_grant_from_a_stale_page_is_refused_and_keeps_the_note(caller):
    caller.change(run_budget=0)
    answer, approver = caller.send(), Person("approver")
    path = f"/admin/ledger/run/{Run.objects.get().pk}/grant/"
    form = hidden_fields(approver.read(path)) | {"extra": 3, "note": "Known outage"}

    approver.post(path, form)
    again = text_of(approver.post(path, form))

    assert "nothing more was granted" in again
    assert "Known outage" in again
    assert (Run.objects.get().limit, stored(answer).state) == (3, "queued")


def test_a_runaway_is_one_line_and_deny_all_leaves_other_runs_alone(caller):
    caller.change(run_budget=0)
    for _ in range(22):
        caller.send_another(run_id="loop")
    other, approver = caller.send(), Person("approver")

    page = approver.read("/admin/inbox/")
    approver.submit(f"{LIST}deny/?run={waiting.runaways()[1][0].pk}", note="A loop")

    assert (page.count("sg-runaway"), page.count("<article")) == (1, 1)
    assert Message.objects.filter(state="denied", detail="A loop").count() == 20
    assert stored(other).state == "held"


def test_a_queue_is_replayed_only_as_it_was_seen_and_only_with_a_renewed_expiry(add_agent, clock):
    caller = add_agent(sandbox=True)
    seen = caller.send(to="+12025550194")
    clock.advance(days=2)
    operator = Person("operator")
    path = f"{LIST}replay/?state__exact=dead&review=waiting"

    assert "past its expiry" in operator.submit(path)
    form = hidden_fields(operator.read(path))
    later = caller.send(to="+12025550194", run_id="later")
    operator.post(path, form | {"renew_expiry": "on"})

    assert (stored(seen).state, stored(later).state) == ("queued", "dead")


def test_ticking_nothing_acts_on_nothing(caller):
    answer = caller.send(wait=False)

    assert "No message was cancelled" in Person("operator").submit(
        f"{LIST}cancel/?state__exact=queued&id=", seen_at="2100-01-01"
    )
    assert stored(answer).state == "queued"


def test_an_action_on_one_cause_leaves_the_others(add_agent):
    caller, operator = add_agent(sandbox=True), Person("operator")
    invalid, opted_out = caller.send(to="+12025550191"), caller.send(to="+12025550197")
    path = f"{LIST}mark_reviewed/?state__exact=rejected&review=waiting&code="

    operator.submit(path, seen_at="2100-01-01")
    operator.submit(f"{path}opted_out")

    assert not stored(invalid).reviewed_at
    assert stored(opted_out).reviewed_at


def test_resending_an_unknown_needs_the_risk_accepted_and_keeps_line_breaks_short(caller, infrai):
    infrai.queue(drop())
    answer, operator = caller.send(), Person("operator")
    path, typed = f"{LIST}{answer['id']}/resend/", {"to": "+1 415 555 0143", "text": "One\r\nTwo", "note": "Asked"}

    assert "may get a second text" in operator.submit(path, **typed)
    assert "One\r\nTwo" in operator.submit(path, **typed | {"to": "12", "accept_duplicate": "on"})
    assert Message.objects.count() == 1
    operator.submit(path, **typed, accept_duplicate="on")

    copy = stored(answer).successor
    assert (copy.recipient, copy.text) == ("+14155550143", "One\nTwo")


def test_the_resend_of_a_cancelled_booking_says_when_it_will_leave_until_that_time_has_passed(caller, clock):
    booked = caller.send(send_at=(timezone.now() + timedelta(hours=2)).isoformat())
    caller.post(f"/v1/messages/{booked['id']}/cancel")
    path = f"{LIST}{booked['id']}/resend/"

    assert "at the time that the first was booked for" in Person("operator").read(path)
    clock.advance(hours=3)
    assert "booked for" not in Person("operator", "later").read(path)


def test_a_resend_after_a_failure_at_the_providers_carrier_needs_the_risk_accepted(caller, infrai, settings):
    settings.SMSGUARD_MAX_ATTEMPTS = 1
    infrai.queue(respond(503, {"ok": False, "error": {"code": "VENDOR_DOWN"}}))
    answer = caller.send()

    page = Person("operator").submit(f"{LIST}{answer['id']}/resend/", to=answer["to"], text="Again", note="Asked")

    assert (answer["state"], Message.objects.count()) == ("dead", 1)
    assert "may get a second text" in page


def test_a_grant_shows_the_title_of_a_push_that_it_would_release(add_agent):
    caller = add_agent(sandbox=True, run_budget=0)
    caller.register("phone", "fine-token")
    caller.push(title="You have won")

    assert "You have won" in Person("approver").read(f"/admin/ledger/run/{Run.objects.get().pk}/grant/")


def test_cancel_all_stops_a_message_that_was_retried_after_the_page_opened(caller, infrai, clock):
    infrai.queue(respond(429), respond(429))
    seen, operator, path = caller.send(), Person("operator"), f"{LIST}cancel/?state__exact=queued"
    form = hidden_fields(operator.read(path))
    clock.advance(seconds=5)
    work()
    later = caller.send_another(wait=False)

    operator.post(path, form)

    assert (stored(seen).attempts.count(), stored(seen).state, stored(later).state) == (2, "cancelled", "queued")


def test_one_approval_is_enough_when_the_run_spent_its_budget_after_the_hold(caller):
    caller.change(run_budget=2)
    caller.send()
    look_alike, approver = caller.send(purpose="other"), Person("approver")
    caller.send_another()

    page = approver.read("/admin/inbox/")
    approver.post(DECIDE, hidden_fields(page) | {"verdict": "approve"})

    assert "The run has spent its budget" in page
    assert (look_alike["reason"], stored(look_alike).state) == ("look_alike", "queued")


def test_a_grant_offers_only_what_it_would_release(caller):
    caller.change(run_budget=1)
    caller.send(text="The first")
    caller.send(purpose="look-alike", text="The first")
    caller.send(purpose="other", text="Only over budget")

    page = Person("approver").get(f"/admin/ledger/run/{Run.objects.get().pk}/grant/")

    assert page.context["form"].initial["extra"] == 1
    assert ("Only over budget" in page.text, "The first" in page.text) == (True, False)


def test_a_card_shows_what_went_to_the_handsets_other_number(caller):
    caller.send(to="+5491123456789", text="The first")
    caller.change(require_approval=True)
    caller.send(to="+541123456789", run_id="other", text="The second")

    page = Person("approver").read("/admin/inbox/")

    assert "The first" in page
    assert "Nothing has been sent" not in page
