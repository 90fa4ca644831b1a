"""`not_sent` is said only when no try of the call can have been taken."""

import time
from email.utils import formatdate

import pytest
from smsguard_client import CallFailed

from ledger.models import Message, Reply
from tests.clients.gate import BAD_GATEWAY, CUT_ANSWER, HANG_UP, LOSE_ANSWER, LOSE_ANSWER_AND_DIE, STALL, Respond
from tests.support.caller import NUMBER

TEXT = {"purpose": "escalation", "to": NUMBER, "text": "Ticket 8842 is escalated."}
OVERLOADED = Respond(503, "overloaded")


@pytest.mark.parametrize(
    ("fault", "status"),
    [(LOSE_ANSWER, "already_sent"), (CUT_ANSWER, "already_sent")]
    + [(fault, "sent") for fault in (HANG_UP, BAD_GATEWAY, OVERLOADED, Respond(429), Respond(408, "timeout"))],
)
def test_a_passing_fault_is_tried_again_and_sends_once(run, gate, live, fault, status):
    gate.faults.append(fault)

    assert (run.send(**TEXT)["status"], live.texts) == (status, [TEXT["text"]])


@pytest.mark.parametrize(
    ("faults", "status", "code"),
    [
        ([Respond(401, "unauthorized")], "not_sent", "unauthorized"),
        ([Respond(404)], "not_sent", "http_404"),
        ([Respond(308, headers={"Location": "/v1/sms/send"})], "not_sent", "http_308"),
        ([Respond(503, "no_provider")], "not_sent", "no_provider"),
        ([OVERLOADED, Respond(429)], "not_sent", "http_429"),
        ([Respond(200)], "unconfirmed", "http_200"),
        ([Respond(200, body='{"status": "ok"}')], "unconfirmed", "http_200"),
        ([HANG_UP, HANG_UP], "unconfirmed", "no_answer"),
        ([Respond(503), OVERLOADED], "unconfirmed", "overloaded"),
        ([OVERLOADED, Respond(503, "database_unavailable")], "unconfirmed", "database_unavailable"),
        ([Respond(500, "internal_error"), Respond(400, "invalid_request")], "unconfirmed", "invalid_request"),
        ([LOSE_ANSWER, Respond(401, "unauthorized")], "unconfirmed", "unauthorized"),
    ],
)
def test_a_failed_send_says_whether_any_try_may_have_arrived(run, gate, faults, status, code):
    gate.faults.extend(faults)
    answer = run.send(**TEXT)

    assert (answer["status"], answer["code"], len(gate.seen)) == (status, code, len(faults))
    assert ("may or may not" in answer["hint"]) == (status == "unconfirmed")


def test_a_refused_connection_is_certainly_not_sent(run, gate):
    gate.refuse_connections()
    answer = run.send(**TEXT)

    assert (answer["status"], answer["code"]) == ("not_sent", "unreachable")


def test_a_refused_connection_after_a_lost_answer_is_unconfirmed(run, gate, live):
    gate.faults.append(LOSE_ANSWER_AND_DIE)
    answer = run.send(**TEXT)

    assert (answer["status"], answer["code"], live.texts) == ("unconfirmed", "unreachable", [TEXT["text"]])


def test_a_timeout_is_unconfirmed(library, gate, live):
    gate.faults.append(STALL)
    answer = library.client(gate.url, live.caller.key, timeout=1, retries=0).run("ticket").send(**TEXT)

    assert (answer["status"], answer["code"]) == ("unconfirmed", "no_answer")


def test_a_bad_field_is_named(run):
    answer = run.send(**TEXT | {"to": "555-0142"})

    assert (answer["status"], answer["code"], answer["field"]) == ("not_sent", "invalid_request", "to")


def test_a_time_that_is_no_time_does_not_send_now(run):
    # In Node this is an invalid Date, which JSON.stringify would write as null.
    answer = run.send(**TEXT, send_at={"$date": "tomorrow"})

    assert (answer["status"], answer["field"], Message.objects.count()) == ("not_sent", "send_at", 0)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_respected(run, gate, as_date):
    not_before = int(time.time()) + 2 if as_date else time.time() + 1
    gate.faults.append(Respond(503, headers={"Retry-After": formatdate(not_before, usegmt=True) if as_date else "1"}))

    assert run.send(**TEXT)["status"] == "sent"
    assert gate.seen[1].at > not_before - 0.05


def test_a_long_retry_after_ends_the_call(run, gate):
    gate.faults.append(Respond(429, headers={"Retry-After": "3600"}))

    assert (run.send(**TEXT)["status"], len(gate.seen)) == ("not_sent", 1)


@pytest.mark.parametrize(
    ("faults", "statuses"),
    [([], ["queued", "not_sent"]), ([LOSE_ANSWER], ["queued", "unconfirmed"]), ([Respond(413)], ["not_sent"] * 2)],
)
def test_each_item_of_a_batch_is_judged_as_a_send_is(run, gate, faults, statuses):
    gate.faults.extend(faults)

    assert [answer["status"] for answer in run.send_batch([TEXT, TEXT | {"to": "1"}])] == statuses


def test_other_calls_raise(run):
    with pytest.raises(CallFailed) as raised:
        run.totals()

    assert (raised.value.code, raised.value.unconfirmed) == ("not_found", False)


def test_a_sandbox_reply_whose_answer_is_lost_is_not_made_twice(in_sandbox, gate):
    gate.faults.append(LOSE_ANSWER)
    with pytest.raises(CallFailed) as raised:
        in_sandbox.sandbox_reply(NUMBER, "YES")

    assert (raised.value.unconfirmed, Reply.objects.count()) == (True, 1)


@pytest.mark.parametrize("ending", ["/", "/v1", "/v1/\n"])
def test_an_address_and_key_work_as_people_paste_them(library, live, ending):
    assert library.client(live.url + ending, f"{live.caller.key}\n").run(8842).send(**TEXT)["status"] == "sent"


@pytest.mark.parametrize(
    ("url", "key", "named"),
    [("127.0.0.1:1", "key", "URL"), ("http://", "key", "URL"), *(("http://127.0.0.1:1", k, "KEY") for k in " “")],
)
def test_a_bad_address_or_key_is_refused_at_once(library, url, key, named):
    with pytest.raises(ValueError, match=f"SMSGUARD_{named}"):
        library.client(url, key)
