import csv
import io
from datetime import UTC, datetime

import openpyxl
import pytest
from django.db import connection
from openpyxl.utils.escape import unescape

from ledger.models import Event, Message
from ledger.reports import export, message_rows
from tests.ledger.admin.console import LIST, Person
from tests.support.caller import NUMBER, stored

ORDINARY = [
    "Your order:\n- Shoes\n- Socks (2 pairs)",
    "Your order:\n- Item(s) | size 9!",
    'Call us; +1 415 555 0142 (Ada, "front desk")',
    "Total:\n= 5 items\n@ada says hi;=)",
]


def csv_rows(person, **query):
    exported = person.get(f"{LIST}export/csv/", query).getvalue().decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(exported, newline="")))


def workbook_rows(person, **query):
    sheet = openpyxl.load_workbook(io.BytesIO(person.get(f"{LIST}export/", query).getvalue())).active
    header, *rows = sheet.iter_rows()
    return [{name.value: cell for name, cell in zip(header, row, strict=True)} for row in rows]


def test_the_workbook_holds_each_text_exactly_and_as_text(caller):
    texts = [*ORDINARY, "=1+1", " padded ", "007", "https://example.com/a", "<r><t>x</t></r>", "Bell\x07 _x0041_ 😀"]
    caller.change(run_budget=len(texts))
    for text in texts:
        caller.send_another(text=text, run_id="0012")

    rows = workbook_rows(Person("support"))

    assert [unescape(row["text"].value) for row in reversed(rows)] == texts
    assert {row[name].data_type for row in rows for name in ("text", "to", "run_id")} == {"s"}
    assert (rows[0]["run_id"].value, rows[0]["to"].value[0], rows[0]["cost"].value) == ("0012", "+", 0.007475)


def test_both_exports_give_the_times_of_sending_and_delivery(caller):
    caller.send_another(wait=False)
    sent, support = caller.send(), Person("support")
    left, delivered = datetime(2027, 1, 2, 3, 4, 5, 999_999, UTC), datetime(2027, 1, 2, 3, 4, 9, tzinfo=UTC)
    Message.objects.filter(id=sent["id"]).update(state="delivered", left_at=left, delivered_at=delivered)

    in_workbook = [(row["sent_at"].value or "", row["delivered_at"].value or "") for row in workbook_rows(support)]
    in_csv = [(row["sent_at"], row["delivered_at"]) for row in csv_rows(support)]

    assert in_workbook == in_csv == [("2027-01-02T03:04:05+00:00", "2027-01-02T03:04:09+00:00"), ("", "")]


def test_a_message_stored_without_those_times_gets_them_from_its_call_and_its_last_change(caller):
    sent = caller.send()
    called, changed = datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC), datetime(2027, 1, 2, 3, 4, 9, tzinfo=UTC)
    Message.objects.update(state="delivered", left_at=None, changed_at=changed)
    stored(sent).attempts.update(started_at=called)

    [row] = csv_rows(Person("support"))

    assert (row["sent_at"], row["delivered_at"]) == (called.isoformat(), changed.isoformat())


def test_more_rows_than_a_workbook_takes_are_offered_as_csv(caller, monkeypatch):
    monkeypatch.setattr(export, "MOST_IN_WORKBOOK", 1)
    caller.send()
    caller.send_another()
    support = Person("support")

    assert f"{LIST}export/csv/?channel=sms" in support.read(f"{LIST}export/", channel="sms")
    assert not Event.objects.filter(kind="exported").exists()
    assert len(workbook_rows(support, q=NUMBER)) == 1


def test_the_csv_follows_the_filter_and_survives_a_spreadsheet(caller, monkeypatch):
    monkeypatch.setattr(message_rows, "ROWS_PER_READ", 1)
    first = caller.send(text=" =1+1", run_id="007")
    second = caller.send(text="Café", purpose="other")
    caller.send_another()

    rows = csv_rows(Person("support"), q=NUMBER)

    assert [(row["id"], row["to"], row["text"], row["run_id"], row["cost"], row["agent"]) for row in rows] == [
        (second["id"], f"'{NUMBER}", "Café", "run-1", "0.007475", "agent-1"),
        (first["id"], f"'{NUMBER}", "' =1+1", "'007", "0.007475", "agent-1"),
    ]
    assert Event.objects.get(kind="exported").data == {"filters": ["q"]}


def test_the_csv_quotes_ordinary_texts_exactly(caller):
    for text in ORDINARY:
        caller.send_another(text=text)

    assert [row["text"] for row in reversed(csv_rows(Person("support")))] == ORDINARY


@pytest.mark.parametrize("formula", ["=1+1", "+cmd|x!A1", "@SUM(A1)", '- HYPERLINK("x")', "-2+ WEBSERVICE(CHAR(1))"])
def test_the_csv_has_no_formula_for_a_spreadsheet_that_splits_at_semicolons(caller, formula):
    caller.send(text=f"Hi;{formula}\n{formula}")

    assert csv_rows(Person("support"))[0]["text"] == f"Hi;'{formula}\n'{formula}"


def test_an_export_holds_no_connection_while_it_waits_for_its_reader(caller, monkeypatch):
    caller.send()
    caller.send_another()
    monkeypatch.setattr(message_rows, "ROWS_PER_READ", 1)
    # As in a web process, where closing a connection returns it to the pool.
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 0)
    connection.close()

    _header, *held = [connection.connection for _ in export.as_csv(Message.objects.all(), by="sam", filters=[])]

    assert held == [None, None]
