"""A ledger of 0.1.0 is taken to the latest migration, as a server does when it starts, and then used."""

from datetime import datetime
from decimal import Decimal
from html import escape
from uuid import UUID

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client

from ledger.actions import approve, pause, review, users
from ledger.models import Agent, Attempt, Discrepancy, Message, Reconciliation
from ledger.reconcile.run import reconcile_all
from ledger.states import State, Succession
from smsguard import startup
from tests.support.caller import Caller, number, work
from tests.upgrade import old_ledger
from tests.upgrade.old_ledger import RECORDED

CALLS, TABLES = RECORDED["calls"], RECORDED["tables"]
# A migration that moves a stored value names its new column here.
RENAMED = {
    ("ledger_message", "resend_of_id"): "predecessor_id",
    ("ledger_message", "resent_as_id"): "successor_id",
}
REWRITTEN = {
    # assert_explained_gaps_stay_explained checks these two.
    ("ledger_reconciliation", "explanation_id"),
    ("ledger_discrepancy", "explained"),
    # It only lists the days whose totals must be counted again.
    ("ledger_tally", "stale_days"),
}


@pytest.fixture
def callers(db, infrai, clock):
    """Upgrade the recorded ledger, and give its agents by name, each with its old key."""
    old_ledger.install()
    clock.set(datetime.fromisoformat(RECORDED["stopped_at"]))
    startup.prepare()
    return {name: Caller(Agent.objects.get(name=name), key) for name, key in RECORDED["keys"].items()}


def message(name):
    return Message.objects.get(id=CALLS[name]["id"])


def test_everything_that_was_stored_is_read_whole(callers, infrai):
    """One test, because each upgrade takes seconds."""
    assert {row["state"] for row in TABLES["ledger_message"]} == set(State)
    assert_every_value_is_kept()
    assert_the_api_answers_as_before(callers)
    assert_users_keep_their_passwords_and_roles()
    assert_the_console_shows_every_row()
    assert_explained_gaps_stay_explained(infrai)


def assert_every_value_is_kept():
    models = old_ledger.by_table(apps)
    for table, rows in TABLES.items():
        meta = models[table]._meta
        for row in rows:
            upgraded = models[table].objects.values().get(pk=row[meta.pk.attname])
            if table == "ledger_tally":
                upgraded |= {f"{name}_today": n for name, n in upgraded["days"][row["day"]].items()}
            for old_column, value in row.items():
                if (table, old_column) in REWRITTEN:
                    continue
                column = RENAMED.get((table, old_column), old_column)
                expected = value if column.endswith("_today") else meta.get_field(column).to_python(value)
                assert upgraded[column] == expected, (table, column, row)


def assert_the_api_answers_as_before(callers):
    for message_id, before in RECORDED["answers"].items():
        now = callers[Message.objects.get(id=message_id).agent.name].look(before)
        # The hint is prose, and a detail that 0.1.0 left empty may have been given words.
        kept = {name: value for name, value in before.items() if name != "hint" and (name, value) != ("detail", "")}
        assert_includes(now, kept)
    devices = callers["app"].get("/v1/devices", user_id="user-1").json()["results"]
    assert [device["device_id"] for device in devices] == ["phone"]
    assert Caller(None, RECORDED["revoked_key"]).get("/v1/messages").status_code == 401


def assert_includes(now, before):
    """An answer may gain fields, and must keep those that it had."""
    if isinstance(before, dict):
        for name, value in before.items():
            assert_includes(now[name], value)
    elif isinstance(before, list):
        for pair in zip(now, before, strict=True):
            assert_includes(*pair)
    else:
        assert now == before


def log_in(name):
    person = Client()
    person.post("/admin/login/", {"username": name, "password": RECORDED["passwords"][name], "next": "/admin/"})
    return person


def assert_users_keep_their_passwords_and_roles():
    roles = {user.username: users.role_of(user) for user in User.objects.all()}
    assert roles == {"olga": "operator", "abe": "approver", "sue": "support", "Sue": "approver", "gone": None}
    for name in ("sue", "Sue"):
        assert log_in(name).get("/admin/").context["user"].username == name
    assert log_in("gone").get("/admin/").status_code == 302


def assert_the_console_shows_every_row():
    operator = log_in("olga")

    def read(path):
        response = operator.get(f"/admin/{path}", follow=True)
        assert (response.status_code, "login" in response.request["PATH_INFO"]) == (200, False), path
        return response.content.decode()

    shown_by = {
        "message": "text",
        "run": "name",
        "agent": "name",
        "template": "text",
        "optout": "number",
        "device": "device_id",
        "alert": "title",
        "reconciliation": "summary",
    }
    for model, column in shown_by.items():
        read(f"ledger/{model}/")
        for row in TABLES[f"ledger_{model}"]:
            assert escape(row[column]) in read(f"ledger/{model}/{row['id']}/change/"), (model, row)
    for path in ("", "review/", "spend/", "ledger/event/", "auth/user/"):
        read(path)
    assert "The held text." in read("inbox/")
    assert "Thanks, see you at 3" in read(
        f"recipient/?channel=sms&to={message('answered').recipient.replace('+', '%2B')}"
    )


def assert_explained_gaps_stay_explained(infrai):
    infrai.metered += [(at, kind, Decimal(cost)) for at, kind, cost in RECORDED["infrai_metered"]]
    Attempt.objects.update(polls=1)
    reconcile_all()

    reports = Reconciliation.objects.exclude(provider="vonage").order_by("provider", "id")
    standing = [(report.status, *(event.note for event in report.explanations)) for report in reports]
    cron_job, by_hand = ("explained", "Sent by the old cron job"), "A test by hand"
    assert standing == [cron_job] * 3 + [("explained", by_hand), ("gap", by_hand)]
    explained = Discrepancy.objects.exclude(explanation=None).values_list("id", flat=True)
    assert list(explained) == [row["id"] for row in TABLES["ledger_discrepancy"] if row["explained"]]


def test_old_keys_still_dedupe_and_old_opt_outs_still_refuse(callers, infrai):
    for name, call in CALLS.items():
        answer = callers[call["agent"]].post(call["path"], call["body"]).json()
        assert (answer["id"], answer["repeat"], answer["text_differs"]) == (call["id"], True, False), name
        assert answer["state"] == RECORDED["answers"][call["id"]]["state"], name
    assert Message.objects.count() == len(TABLES["ledger_message"])

    resent = message("resent")
    assert (resent.successor.predecessor, resent.successor.succession) == (resent, Succession.RESEND)
    imported, erased, replied_stop = number(902), number(903), message("stopped").recipient
    for to in (imported, erased, replied_stop):
        assert callers["shop"].send_another(to=to)["code"] == "opted_out"
    assert infrai.calls == []


def test_what_was_waiting_goes_out_once_and_nothing_else_does(callers, infrai, clock):
    clock.advance(minutes=5)
    work(3)
    assert sorted(sent.text for sent in infrai.accepted) == ["The queued text.", "The retrying text."]
    assert message("sending").state == State.UNKNOWN

    pause.set_paused(callers["resting"].agent, paused=False, by="olga")
    approve.approve({held.id: held.holds for held in map(message, ("held", "over-budget"))}, by="abe")
    review.replay([UUID(CALLS["dead"]["id"])], by="olga")
    work(3)
    later = sorted(sent.text for sent in infrai.accepted[2:])
    assert later == [f"The {name} text." for name in ("dead", "held", "over-budget", "paused")]

    new = callers["shop"].send_another(to=number(906), text=None, template="shipped", variables={"order": 7})
    assert (new["status"], new["text"]) == ("sent", "Order 7 has shipped.")
