import pytest

from ledger.models import ConsentRecord, OptOut
from tests.support.caller import NUMBER, stored


def test_an_agent_records_an_opt_out_that_binds_every_agent(caller, add_agent):
    waiting = caller.send(wait=False)
    other = add_agent("helpdesk")

    first = other.post("/v1/opt-outs", {"to": "+1 (415) 555-0142", "note": "Said so in the chat"})
    again = other.post("/v1/opt-outs", {"to": NUMBER})

    assert (first.status_code, again.status_code, first.json()) == (201, 200, {"to": NUMBER, "opted_out": True})
    assert (stored(waiting).code, caller.send(step_id="2")["code"]) == ("opted_out", "opted_out")
    assert ConsentRecord.objects.values_list("actor", "note").earliest("id") == (
        "(agent helpdesk)",
        "Said so in the chat",
    )


def test_a_test_key_writes_only_the_sandboxs_list(caller, add_agent):
    tester = add_agent(sandbox=True)

    tester.post("/v1/opt-outs", {"to": NUMBER})

    assert (tester.send()["code"], caller.send()["status"]) == ("opted_out", "sent")


def test_no_key_can_lift_one(caller):
    caller.post("/v1/opt-outs", {"to": NUMBER})

    answers = [caller.delete("/v1/opt-outs"), caller.post("/v1/opt-outs", {"to": NUMBER, "opted_out": False})]

    assert ([answer.status_code for answer in answers], OptOut.objects.count()) == ([405, 400], 1)


@pytest.mark.parametrize("body", [{}, {"to": 4155550142}, {"to": "415 555 0142"}, {"to": NUMBER, "note": "x" * 1001}])
def test_a_bad_request_records_nothing(caller, body):
    assert (caller.post("/v1/opt-outs", body).status_code, OptOut.objects.count()) == (400, 0)
