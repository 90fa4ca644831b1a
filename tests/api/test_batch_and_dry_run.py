import pytest

from ledger.models import Event, Message, Run
from tests.support.caller import number, request, stored, work


def batch(caller, *items):
    return caller.post("/v1/sms/batch", {"messages": items}).json()["results"]


def test_a_batch_is_answered_in_order_without_waiting_for_the_provider(caller, infrai):
    caller.change(run_budget=2)
    items = [request(), request(to="nobody"), request(text="Reworded"), 7, request(to=number(1)), request(to=number(2))]
    results = batch(caller, *items)

    assert [r["status"] for r in results] == ["queued", "error", "queued", "error", "queued", "budget_exhausted"]
    assert (results[1]["field"], results[2]["id"], results[2]["text_differs"]) == ("to", results[0]["id"], True)
    assert infrai.calls == []
    work(2)
    assert sorted(sent.to for sent in infrai.accepted) == sorted([items[0]["to"], number(1)])


def test_a_repeated_batch_of_a_hundred_sends_each_text_once(caller, infrai):
    items = [request(run_id=index, to=number(index)) for index in range(100)]
    first, second = batch(caller, *items), batch(caller, *items)

    assert [r["id"] for r in first] == [r["id"] for r in second]
    assert ([r["to"] for r in first], Message.objects.count()) == ([item["to"] for item in items], 100)


def test_a_batch_shares_its_keys_with_single_sends(caller):
    caller.send()

    assert batch(caller, request())[0]["status"] == "already_sent"


@pytest.mark.parametrize("item", [{"dry_run": True}, {"purpose": "unlisted"}, {"text": "\ud800"}], ids=ascii)
def test_a_bad_item_is_named_and_claims_nothing(caller, item):
    caller.change(purposes=["notify"])
    [result] = batch(caller, request(**item))

    assert (result["status"], [result["field"]], Run.objects.exists()) == ("error", list(item), False)


@pytest.mark.parametrize(
    "body",
    [[request()], {}, {"messages": []}, {"messages": [request()] * 101}, {"messages": [request()], "dry_run": True}],
)
def test_a_bad_envelope_claims_nothing(caller, body):
    response = caller.post("/v1/sms/batch", body)

    assert (response.status_code, response.json()["field"], Run.objects.exists()) == (400, "messages", False)


def test_a_dry_run_measures_the_text_and_claims_nothing(caller, infrai):
    events = Event.objects.count()
    answer = caller.send(dry_run=True, text="It’s “done”. " * 6)

    assert (answer["status"], answer["would"], answer["id"], answer["budget"]["used"]) == ("dry_run", "send", None, 0)
    assert (answer["encoding"], answer["segments"], answer["non_gsm_characters"]) == ("UCS-2", 2, ["’", "“", "”"])
    assert (Run.objects.exists(), Event.objects.count(), infrai.calls) == (False, events, [])
    assert caller.send()["status"] == "sent"


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ({"run_budget": 0}, "budget_exhausted"),
        ({"daily_limit": 0}, "held"),
        ({"allowed_countries": ["GB"]}, "rejected"),
    ],
)
def test_a_dry_run_foretells_the_guards_decision(caller, limits, status):
    caller.change(**limits)

    assert (caller.send(dry_run=True)["would"], Message.objects.exists()) == (status, False)
    assert caller.send()["status"] == status


def test_a_dry_run_of_a_repeat_is_not_counted_as_one(caller):
    sent = caller.send()
    answer = caller.send(dry_run=True, text="Other words")

    assert (answer["would"], answer["id"], stored(sent).repeats) == ("already_sent", sent["id"], 0)


def test_each_item_shows_the_budget_as_it_left_it(caller):
    results = batch(caller, *(request(to=number(index)) for index in range(3)))

    assert [result["budget"]["used"] for result in results] == [1, 2, 3]
