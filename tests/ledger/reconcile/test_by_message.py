import pytest

from ledger.models import Attempt, Discrepancy, Message, Reconciliation
from ledger.providers import registry
from ledger.reconcile import by_message, discrepancies
from ledger.reconcile.explain import explain
from ledger.reconcile.pace import Pace
from ledger.reconcile.run import reconcile as reconcile_one
from tests.fakes.script import Call, drop, refuse, respond
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage
from tests.ledger.reconcile.helpers import alerts, forget, reconcile, said, send
from tests.support.caller import NUMBER

DAY = 86400
only_twilio = pytest.mark.parametrize("fake", [FakeTwilio], indirect=True)
only_vonage = pytest.mark.parametrize("fake", [FakeVonage], indirect=True)


@pytest.fixture(params=[FakeTwilio, FakeVonage])
def fake(request, configure, clock, settings, monkeypatch):
    settings.SMSGUARD_BILL_LAG = 0
    monkeypatch.setattr(discrepancies, "BATCH", 3)
    with request.param(clock=lambda: clock.now().timestamp()) as fake:
        fake.page_size = 2
        configure(fake.env)
        yield fake


@pytest.fixture
def caller(add_agent, fake):
    return add_agent(run_budget=100)


def named(report):
    return {(row.kind, row.provider_message_id) for row in report.discrepancies}


def test_each_message_that_only_one_side_has_is_named_through_every_page(caller, fake, clock):
    send(caller, 7)
    assert (reconcile().status, reconcile().billed) == ("clean", 7)
    outside = [*fake.send_outside(4), *fake.send_outside(at=clock.now().timestamp() - 29 * DAY)]
    fake.send_outside(at=clock.now().timestamp() - 31 * DAY)
    forget(fake, lost := fake.accepted[2])

    report = reconcile()

    assert named(report) == {("missing", lost.id), *(("extra", sent.id) for sent in outside)}
    assert (report.status, report.billed, report.expected_low, report.extra, report.missing) == ("gap", 11, 7, 5, 1)
    kept = str([*Discrepancy.objects.values(), *Reconciliation.objects.values()])
    assert not any(secret in kept for sent in (lost, outside[0]) for secret in (sent.to[2:], sent.text))


def test_a_named_gap_alerts_once_and_an_explanation_covers_only_its_ids(caller, fake, clock):
    [first] = fake.send_outside(at=clock.now().timestamp() - 29 * DAY)
    old = reconcile()
    assert (reconcile().status, alerts()) == ("gap", 1)
    explain(old, by="ann", note="A test by hand.")
    assert reconcile().status == "explained"

    clock.advance(days=2)
    [second] = fake.send_outside()
    report = reconcile()

    assert (report.status, alerts()) == ("gap", 2)
    assert (named(old), named(report)) == ({("extra", first.id)}, {("extra", second.id)})


def test_a_later_report_says_who_explained_each_part_of_its_gap(caller, fake):
    for operator in ("ann", "bob"):
        fake.send_outside()
        first, second = reconcile(), reconcile()
        explain(first, by=operator, note=f"A test by {operator}")
        second.refresh_from_db()
        assert second.status == "explained"

    assert [event.note for event in reconcile().explanations] == ["A test by ann", "A test by bob"]


@only_twilio
@pytest.mark.parametrize(("sensitive", "extra"), [(True, 0), (False, 1)])
def test_a_row_without_its_text_can_be_only_a_sensitive_unknown(caller, fake, sensitive, extra):
    fake.queue(drop(accepted=True))
    caller.send()
    Message.objects.update(sensitive=sensitive)
    fake.accepted[0].text = ""

    assert reconcile().extra == extra


def test_a_lost_answer_is_evidence_and_hides_no_other_send_to_that_number(caller, fake):
    fake.queue(drop(accepted=True))
    caller.send()
    report = reconcile()
    assert (report.status, Message.objects.get().state) == ("clean", "unknown")
    assert "Of 1 call with no answer, the list holds" in report.evidence

    [outside] = fake.send_outside(to=NUMBER)
    assert named(reconcile()) == {("extra", outside.id)}


def test_an_unknown_that_never_went_out_hides_nothing(caller, fake):
    fake.queue(drop())
    caller.send()
    fake.send_outside(to=NUMBER)

    assert reconcile().extra == 1


def test_a_young_send_is_not_missed(caller, fake, settings, clock):
    settings.SMSGUARD_BILL_LAG = 900
    caller.send()
    forget(fake, fake.accepted[0])
    assert reconcile().status == "clean"

    clock.advance(901)
    assert reconcile().missing == 1


def test_a_list_that_breaks_off_is_a_failure_and_what_it_held_still_alerts_later(caller, fake, monkeypatch):
    fake.send_outside(4)
    adapter = type(registry.for_sms()[0])
    whole = adapter.list_messages

    def broken(*arguments):
        yield from whole(*arguments)
        raise RuntimeError

    with monkeypatch.context() as patch:
        patch.setattr(adapter, "list_messages", broken)
        assert (reconcile().status, alerts()) == ("failed", 0)

    assert (reconcile().extra, alerts()) == (4, 1)


@pytest.mark.parametrize(("refusals", "wait", "billed"), [(3, 0, 5), (4, 0, None), (1, 600, None)])
def test_a_list_waits_out_a_brief_429_and_no_other(caller, fake, refusals, wait, billed):
    send(caller, 5)
    fake.read_script.extend([None, *[respond(429, headers={"Retry-After": str(wait)})] * refusals])

    assert reconcile().billed == billed


@only_twilio
def test_a_429_ends_the_look_ups_and_not_the_report(caller, fake):
    fake.new_state = "queued"
    send(caller, 3)
    fake.read_script.extend([None, None, respond(429)])

    report = reconcile()

    assert (report.status, report.expected_low, report.expected_high) == ("clean", 0, 2)
    assert "Neither listed nor looked up yet: 2 sends" in said(report)


def test_the_daily_job_reads_only_the_news_of_a_large_account_and_keeps_older_gaps(caller, fake, clock, monkeypatch):
    monkeypatch.setattr(by_message, "MOST_LISTED_DAILY", 1)
    send(caller, 2)
    [old] = fake.send_outside(at=clock.now().timestamp() - 10 * DAY)
    clock.advance(days=2)
    reconcile()
    clock.advance(days=1)
    [new] = fake.send_outside()

    report = reconcile_one(registry.for_sms()[0], Pace(60))

    assert (report.billed, named(report)) == (1, {("extra", old.id), ("extra", new.id)})
    assert "Only the latest days" in said(report)


@only_twilio
def test_a_queued_text_that_the_list_omits_is_fetched_and_not_missed(caller, fake):
    fake.new_state = "queued"
    caller.send()

    report = reconcile()

    assert report.status == "clean"
    assert "not listed yet: 1 send" in said(report)


@only_twilio
def test_one_unknown_accounts_for_one_look_alike_only(caller, fake):
    fake.queue(drop(accepted=True))
    caller.send()
    sent = fake.accepted[0]
    fake.record(Call(sent.to, sent.text, time=sent.time))

    assert reconcile().extra == 1


@only_twilio
@pytest.mark.parametrize(("state", "status"), [("failed", "clean"), ("delivered", "gap")])
def test_a_refused_call_may_be_listed_as_failed_only(caller, fake, state, status):
    fake.queue(refuse(21211))
    caller.send()
    fake.record(fake.calls[0]).state = state

    assert reconcile().status == status


@only_vonage
def test_each_part_has_its_own_id_and_price(caller, fake):
    caller.send(text="a" * 400)
    report = reconcile()
    assert (report.status, report.billed, report.cost_micros, report.currency) == ("clean", 3, 99_900, "EUR")

    lost = fake.parts[fake.accepted[0].id].pop()
    assert named(reconcile()) == {("missing", lost)}


@only_vonage
def test_every_part_of_an_unanswered_text_is_known_by_our_reference(caller, fake):
    fake.queue(drop(accepted=True))
    caller.send(text="a" * 400)

    assert (reconcile().status, Attempt.objects.get().outcome) == ("clean", "unknown")


@only_vonage
def test_a_late_price_is_not_yet_priced(caller, fake):
    price, fake.price = fake.price, None
    fake.send_outside()
    report = reconcile()
    assert (report.cost_micros, report.discrepancies.get().cost_micros) == (None, None)
    assert "Not yet priced: 1 send" in said(report)

    fake.price = price
    assert reconcile().discrepancies.get().cost_micros == 33_300


@only_vonage
def test_the_daily_job_does_not_pay_for_the_same_records_every_day(caller, fake, clock):
    fake.send_outside(at=clock.now().timestamp() - 10 * DAY)

    first, second = (reconcile_one(registry.for_sms()[0], Pace(60)) for _ in range(2))

    assert (first.billed, second.billed, second.extra, alerts()) == (1, 0, 1, 1)
