import pytest

from ledger.models import Run
from tests.support.caller import request

PLACEHOLDERS = [
    *("${RUN_ID}", "${env:RUN_ID}", "ticket-${id}", "$RUN_ID", "ticket-$ticketId", "$json.id", "$(RUN_ID)", "%RUN_ID%"),
    *("{{ $json.id }}", "={{ $execution.id }}", "{{1.id}}", "{% id %}", "<%= id %>", "#{ticket.id}", "ticket-%s"),
    *("{run_id}", "ticket-{ticket.id}", "{}", "%(id)s", "<run_id>", "<nil>", "<no value>"),
    *("None", " null ", "undefined", "[object Object]", "ticket-[object Promise]"),
]
NO_VALUE = ["none", "Null", "nil", "NaN", "ticket-undefined", "ticket:None"]
REAL = [
    *(
        "0",
        "8842",
        "nullable-column-7",
        "None of the above",
        "user-42-None",
        "priority-none",
        "100%",
        "a%20b",
        "$5 off",
    ),
    *(
        "{3F2504E0-4F89-11D3-9A0C-0305E82C3301}",
        "<CAF1x@mail.example.com>",
        "$Rqnc-F-dvnEYJTyHq_iKxU2bZ1CI92-kuZq3a5lr5Zg",
    ),
    *('{"ticket": 1}', "org/repo#12", "caf%C3%A9%EF%BB%BF"),
]


def test_an_unfilled_id_is_refused_and_claims_nothing(add_agent):
    caller = add_agent(sandbox=True)
    for value in PLACEHOLDERS + NO_VALUE:
        for field in ("run_id", "step_id"):
            response = caller.post("/v1/sms/send", request(**{field: value}))
            error = response.json()

            assert (response.status_code, error.get("field")) == (400, field), value
            assert "unfilled" in error["detail"]
    assert not Run.objects.exists()


def test_an_id_that_only_resembles_one_is_taken(add_agent):
    caller = add_agent(sandbox=True)

    assert [caller.send(run_id=value, dry_run=True)["run_id"] for value in REAL] == REAL


@pytest.mark.parametrize(("user_id", "refused"), [("undefined", True), ("{{ user.id }}", True), ("nan", False)])
def test_no_device_or_push_is_for_an_unfilled_user(add_agent, user_id, refused):
    caller = add_agent(sandbox=True)
    device = caller.post("/v1/devices", {"user_id": user_id, "device_id": "phone", "platform": "fcm", "token": "t"})
    push = caller.post("/v1/push/send", {"run_id": "1", "purpose": "notify", "user_id": user_id, "text": "Hello"})

    assert [response.json().get("field") == "user_id" for response in (device, push)] == [refused] * 2


def test_a_run_that_was_stored_under_such_an_id_can_still_be_read(caller):
    assert caller.get("/v1/messages", run_id="None").status_code == 200
