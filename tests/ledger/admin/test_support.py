from django.core.files.uploadedfile import SimpleUploadedFile

from ledger.admin import opt_outs
from ledger.models import Attempt, Device, OptOut, Part
from tests.ledger.admin.console import LIST, Person, hidden_fields, text_of
from tests.support.caller import NUMBER, stored


def test_one_box_finds_a_message_by_anything_that_names_it(caller, add_agent):
    answer, other = caller.send(run_id="ticket 7"), caller.send_another()
    Part.objects.create(attempt=Attempt.objects.get(message=answer["id"]), provider_message_id="part-2")
    push, support = add_agent(sandbox=True).push(user_id="ada"), Person("support")
    ids = [answer["id"], answer["message_id"], answer["request_id"], "part-2", " ticket 7 "]

    for term in ["(415) 555-0142", "＋１４１５５５５０１４２", "001 415 555 0142", *ids]:
        page = support.read(LIST, q=term)
        assert f"{answer['id']}/change" in page, term
        assert other["id"] not in page, term
    assert push["id"] in support.read(LIST, q="ada")
    assert "No message matches" in support.read(LIST, q="9" * 5000)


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
    operator.post(f"{path}confirm/", hidden_fields(preview))
    assert OptOut.objects.get().number == NUMBER
    operator.submit(f"/admin/ledger/optout/{OptOut.objects.get().pk}/lift/", note="They asked")
    assert not OptOut.objects.exists()


def test_a_preview_of_many_unreadable_lines_names_the_later_ones_briefly(db, monkeypatch):
    monkeypatch.setattr(opt_outs, "PROBLEMS_IN_FULL", 1)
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
