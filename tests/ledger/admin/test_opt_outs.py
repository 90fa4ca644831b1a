import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from ledger.models import Device, OptOut, PossibleOptOut
from ledger.providers.webhooks import Inbound
from ledger.recipients import opt_outs, replies
from tests.ledger.admin.console import Person, hidden_fields, import_fields, text_of
from tests.support.caller import NUMBER

OPT_OUTS = "/admin/ledger/optout/"
OTHER = "+14155550143"
pytestmark = pytest.mark.usefixtures("db")


def test_support_may_confirm_a_possible_opt_out_and_may_not_clear_one():
    replies.receive("twilio", Inbound("SM1", NUMBER, "wrong number"))
    support = Person("support")
    shown = hidden_fields(support.read(f"{OPT_OUTS}possible/"))

    assert support.post(f"{OPT_OUTS}possible/decide/", shown | {"verdict": "clear"}).status_code == 403
    assert PossibleOptOut.objects.count() == 1
    page = text_of(support.post(f"{OPT_OUTS}possible/decide/", shown | {"verdict": "confirm"}, follow=True))

    assert (f"{NUMBER} has opted out" in page, OptOut.objects.get().actor) == (True, "support")


def test_an_import_takes_only_the_numbers_that_were_previewed():
    operator = Person("operator")
    file = SimpleUploadedFile("list.csv", f"phone,order ref\n{NUMBER},{OTHER}".encode())
    preview = text_of(operator.post(f"{OPT_OUTS}import/", {"file": file}))
    form = hidden_fields(preview) | {"country": "none", "rows": "all"}
    form["import"] = re.search(r'name="import" value="(.+?)"', preview)[1]

    changed = text_of(operator.post(f"{OPT_OUTS}import/confirm/", form | {"columns": ["0", "1"]}))
    assert ("Nothing was imported yet" in changed, OptOut.objects.count()) == (True, 0)

    operator.post(f"{OPT_OUTS}import/confirm/", form | {"columns": ["0"]})
    assert NUMBER in operator.get(f"{OPT_OUTS}export/").text
    assert OptOut.objects.get().number == NUMBER


def test_an_import_goes_ahead_under_other_choices_that_give_the_same_numbers_but_not_from_a_damaged_preview():
    operator, file = Person("operator"), SimpleUploadedFile("list.csv", f"phone\n{NUMBER}".encode())
    form = import_fields(text_of(operator.post(f"{OPT_OUTS}import/", {"file": file})))

    page = text_of(operator.post(f"{OPT_OUTS}import/confirm/", form | {"import": form["import"][:-5]}, follow=True))
    assert ("the preview is gone or damaged" in page, OptOut.objects.count()) == (True, 0)

    operator.post(f"{OPT_OUTS}import/confirm/", form | {"region": "GB"})
    assert OptOut.objects.get().number == NUMBER


def test_a_request_that_came_after_the_page_was_opened_is_not_lifted_unseen():
    opt_outs.add([NUMBER], source=OptOut.Source.IMPORT, by="ada")
    operator, address = Person("operator"), f"{OPT_OUTS}{OptOut.objects.get().id}/lift/"
    opened = hidden_fields(operator.read(address))
    replies.receive("twilio", Inbound("SM1", NUMBER, "STOP"))

    operator.post(address, opened | {"note": "They asked"})
    assert OptOut.objects.count() == 1
    operator.submit(address, note="They asked")
    assert OptOut.objects.count() == 0


def test_the_erase_page_asks_whose_user_is_meant(add_agent):
    shop, bank = add_agent(sandbox=True), add_agent(sandbox=True)
    for tester in (shop, bank):
        tester.register("phone", "token", user_id="42")
    operator, address = Person("operator"), "/admin/recipient/erase/?channel=push&to=42"

    operator.submit(address, note="Asked", understood="on")
    assert Device.objects.count() == 2
    operator.submit(address, note="Asked", understood="on", agents=[shop.agent.id])
    assert Device.objects.get().agent == bank.agent
