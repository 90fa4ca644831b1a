import html
import re
import time
from datetime import UTC, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from ledger.actions import approve
from ledger.admin import opt_out_import
from ledger.models import Attempt, Device, Message, OptOut, Part, Reply
from ledger.providers import sandbox
from ledger.reports import totals
from tests.ledger.admin.console import INBOX, LIST, Person, import_fields, page_of, plain, text_of
from tests.support.caller import NUMBER, stored


def test_one_box_finds_a_message_by_anything_that_names_it(caller, add_agent):
    answer, other = caller.send(run_id="ticket 7"), caller.send_another()
    Part.objects.create(attempt=Attempt.objects.get(message=answer["id"]), provider_message_id="part-2")
    push, support = add_agent(sandbox=True).push(user_id="ada"), Person("support")
    ids = [answer["id"], answer["message_id"], answer["request_id"], "part-2", " ticket 7 "]
    as_copied = ["'+14155550142", "415-555-0142."]

    for term in ["(415) 555-0142", "＋１４１５５５５０１４２", "001 415 555 0142", *as_copied, *ids]:
        page = support.read(LIST, q=term)
        assert f"{answer['id']}/change" in page, term
        assert other["id"] not in page, term
    assert push["id"] in support.read(LIST, q="ada")
    assert "No message matches" in support.read(LIST, q="9" * 5000)
    assert caller.send(to="+5511987654321")["id"] in support.read(LIST, q="(0xx11) 98765-4321")
    assert "area code" in support.read(LIST, q="555-0142")


def test_the_list_and_its_export_can_be_narrowed_to_one_channel(add_agent):
    caller, support = add_agent(sandbox=True), Person("support")
    asked = {"sms": caller.send()["id"], "push": caller.push()["id"]}

    for channel, wanted in asked.items():
        exported = support.get(f"{LIST}export/csv/", {"channel": channel}).getvalue().decode()
        for shown in (support.read(LIST, channel=channel), exported):
            assert [key for key in asked.values() if key in shown] == [wanted]
    assert support.get(f"{LIST}export/csv/", {"channel": "fax"}).status_code == 404


def test_support_records_an_opt_out_which_stops_what_waits(caller):
    answer = caller.send(wait=False)

    assert "Opted out" in Person("support").submit("/admin/ledger/optout/add/", number="+1 (415) 555-0142")
    assert stored(answer).code == "opted_out"


def test_an_import_names_unreadable_lines_and_waits_for_confirmation(db):
    operator, path = Person("operator"), "/admin/ledger/optout/import/"
    file = SimpleUploadedFile("list.csv", b"name;phone\nAda;(415) 555-0142\nBo;555-01\n")

    preview = text_of(operator.post(path, {"file": file, "region": "us"}))

    assert "<td>3</td><td>555-01</td>" in preview
    assert not OptOut.objects.exists()
    operator.post(f"{path}confirm/", import_fields(preview) | {"region": "US"})
    assert OptOut.objects.get().number == NUMBER
    operator.submit(f"/admin/ledger/optout/{OptOut.objects.get().pk}/lift/", note="They asked")
    assert not OptOut.objects.exists()


def test_a_preview_of_many_unreadable_lines_names_the_later_ones_briefly(db, monkeypatch):
    monkeypatch.setattr(opt_out_import, "PROBLEMS_IN_FULL", 1)
    rows = ["phone", *["4155550142"] * 4, NUMBER, "4155550142", "1.41556E+10"]
    file = SimpleUploadedFile("list.csv", "\n".join(rows).encode())

    preview = text_of(Person("operator").post("/admin/ledger/optout/import/", {"file": file}))

    assert "6 entries could not be read" in preview
    assert preview.count("<td>4155550142</td>") == 1
    assert "+14155550142.</strong> Also on these lines: 3–5, 7</p>" in preview
    assert "as text.</strong> Also on these lines: 8</p>" in preview


def test_a_push_shows_each_device_and_a_suspended_one_can_be_restored(add_agent):
    caller, operator = add_agent(sandbox=True), Person("operator")
    caller.register("phone", "fine-token")
    caller.register("tablet", "suspect-token")

    page = operator.read(f"{LIST}{caller.push()['id']}/change/")
    tablet = Device.objects.get(status="suspended")
    operator.submit(f"/admin/ledger/device/{tablet.pk}/restore/")

    assert all(words in page for words in ("No. This is a test message", "device phone", "BadDeviceToken"))
    assert Device.objects.filter(status="live").count() == 2


def test_an_erased_person_is_no_longer_found(caller):
    answer, operator = caller.send(), Person("operator")

    operator.submit("/admin/recipient/erase/?channel=sms&to=%2B14155550142", note="Request 12", understood="on")

    assert answer["id"] not in operator.read(LIST, q=NUMBER)
    assert NUMBER not in operator.read(f"{LIST}{answer['id']}/change/")


def test_a_timeline_sums_up_the_repeats_after_the_last_of_them(caller):
    answer = caller.send()
    caller.send(text="In other words")

    page = Person("support").read(f"{LIST}{answer['id']}/change/")

    assert page.index("In other words") < page.index("1 time in all")


def test_times_and_days_are_in_the_readers_zone_with_utc_at_hand(caller, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: int(datetime(2026, 3, 5, 2, 30, tzinfo=UTC).timestamp() * 1e9))
        answer = caller.send(wait=False)
    Message.objects.update(created_at=datetime(2026, 3, 5, 2, 30, tzinfo=UTC))
    support = Person("support")

    def is_listed(since, until):
        return answer["id"] in support.read(LIST, since=since, until=until)

    support.cookies["smsguard_zone"] = "../etc"
    assert (is_listed("2026-03-05", "2026-03-05"), is_listed("", "2026-03-04")) == (True, False)
    support.cookies["smsguard_zone"] = "America/New_York"
    assert (is_listed("2026-03-05", ""), is_listed("2026-02-01", "2026-03-04")) == (False, True)
    assert '= 5 Mar 2026, 02:30:00 UTC">4 Mar 2026, 21:30:00 EST<' in support.read(page_of(answer))


def test_the_list_is_filtered_by_any_purpose_in_any_case(caller):
    rare, common = caller.send(purpose="Recall"), caller.send_another()

    page = Person("support").read(LIST, purpose="recall")

    assert (rare["id"] in page, common["id"] in page) == (True, False)


def test_a_page_past_the_end_says_so(caller):
    caller.send()

    page = Person("support").read(LIST, p=9)

    assert "past the end" in page
    assert "No agent has asked" not in page


@pytest.mark.parametrize("sender", ["22395", "ACME"])
def test_a_short_code_has_a_page_with_its_replies(db, sender):
    Reply.objects.create(provider="twilio", provider_message_id="SM1", number=sender, text="Your plan renews")
    support = Person("support")

    [link] = re.findall(r'href="(/admin/recipient/.*?)"', support.read("/admin/ledger/reply/", q=sender))

    assert "Your plan renews" in support.read(html.unescape(link))


def test_a_provider_calls_page_has_no_raw_field_name(caller):
    caller.send()

    page = plain(Person("support").read(f"/admin/ledger/attempt/{Attempt.objects.get().pk}/change/")).lower()

    assert "outcome accepted" in page
    assert [name for name in ("micros", "latency ms", "lease", "pinned", "target", "poll") if name in page] == []


def test_the_home_page_counts_live_and_test_messages_apart(caller, add_agent):
    tester, support = add_agent(sandbox=True, run_budget=1), Person("support")
    caller.change(run_budget=0)
    caller.send()
    tester.send(to=sandbox.FIXABLE_NUMBER)
    tester.send_another()
    tester.send_another()

    live, test = plain(support.read("/admin/")), plain(support.read("/admin/", traffic="test"))

    assert ("1To approve" in live, "0Dead letters" in live) == (True, True)
    assert ("2To approve" in test, "1Dead letters" in test) == (True, True)
    assert support.read(INBOX, traffic="live").count("<article") == 1
    assert "Nothing to review" in support.read("/admin/review/", traffic="live")


def test_the_home_page_shows_what_the_guard_stopped_and_what_that_saved(caller):
    caller.change(run_budget=1)
    for _ in range(4):
        caller.send()
    denied, approved, _waiting = caller.send_another(text="x" * 200), caller.send_another(), caller.send_another()
    approve.deny([stored(denied).id], by="ada", reason="")
    approve.approve({stored(approved).id: ["budget"]}, by="ada")
    totals.refresh()

    page = plain(Person("support").read("/admin/"))

    # Three repeats of one segment, and a denied text of two.
    assert "3repeated calls sent nothing 3messages held for a person 0.037375 USDsaved" in page
