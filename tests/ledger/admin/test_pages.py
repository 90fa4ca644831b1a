import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from ledger.admin.frame import NAVIGATION
from ledger.alerts.announce import announce
from ledger.alerts.job import raise_and_deliver
from ledger.alerts.reading import open_alerts
from ledger.models import Agent, Alert, ApiKey, Device, Event, Message, OptOut, Run, Template
from ledger.recipients import privacy
from tests.ledger.admin.console import LIST, Person, crawl, fill
from tests.support.caller import NUMBER


@pytest.mark.parametrize("role", ["support", "approver", "operator"])
def test_every_link_that_a_role_is_shown_opens_and_keeps_outside_text_as_text(add_agent, role):
    fill(add_agent)

    pages = crawl(Person(role))

    assert len(pages) > 35
    for path, page in pages.items():
        assert "<script>alert" not in page, path
        assert "must-stay-secret" not in page, path
        assert not re.search(r'(?:src|href)="(?:https?:)?//', page), path
    assert "U+202E" in pages["/admin/inbox/"]


def test_every_link_opens_after_people_and_their_devices_are_erased(add_agent):
    fill(add_agent)
    privacy.erase(NUMBER, channel="sms", by="tests")
    privacy.erase("user-1", channel="push", by="tests")

    everything = "".join(crawl(Person("operator")).values())

    assert "An erased device" in everything
    assert NUMBER not in everything


def test_opening_a_page_changes_nothing(add_agent):
    fill(add_agent)
    operator, agent = Person("operator"), Agent.objects.get()
    announce("gap", "1", "A gap", "", "/admin/")
    posted_only = [f"ledger/agent/{agent.pk}/key", f"ledger/alert/{Alert.objects.get().pk}/dismiss", "inbox/decide"]
    events = Event.objects.count()

    crawl(operator)
    for path in posted_only:
        operator.get(f"/admin/{path}/")

    assert Event.objects.count() == events


def test_each_alert_leads_to_a_page_that_support_can_read(add_agent):
    fill(add_agent)
    raise_and_deliver()
    support, paths = Person("support"), [alert.path for alert in open_alerts()]

    assert len(paths) >= 3
    assert all("sg-empty" not in support.read(path) for path in paths)


def test_every_filter_can_be_chosen(add_agent):
    fill(add_agent)
    operator = Person("operator")
    lists = {reverse(f"admin:{e.page}") for es in NAVIGATION.values() for e in es if e.page.endswith("changelist")}

    for path in lists:
        menus = operator.get(path).context["cl"].menus()
        for query in (menu["choices"][-1]["query_string"] for menu in menus):
            assert "sg-button chosen" in operator.read(path + query), path + query


def test_a_mangled_address_is_never_a_crash(add_agent):
    fill(add_agent)
    operator = Person("operator")
    names = ["q", "p", "o", "agent", "run", "id", "code", "since", "until", "days", "to", "kind__exact"]
    names += ["state__exact", "after", "traffic", "purpose", "actor", "scheduled"]
    paths = [LIST, f"{LIST}replay/", "/admin/inbox/", "/admin/spend/", "/admin/ledger/run/", "/admin/ledger/event/"]

    for value in ("\x00", "9" * 30, "-1"):
        for path in [*paths, "/admin/recipient/"]:
            statuses = {operator.get(path, {name: value}).status_code for name in names}
            assert statuses <= {200, 302, 400, 404}, (path, value)
        assert operator.get(f"/admin/ledger/agent/{value}/change/").status_code == 404


def test_the_number_of_queries_does_not_grow_with_the_rows(add_agent):
    # From two agents on, the page that erases a push user asks whose user it is.
    for index in (0, 1):
        fill(add_agent, index)
    operator = Person("operator")
    paths = [*crawl(operator), f"{LIST}?q=4155550142"]

    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            operator.read(path)
        return len(captured)

    before = {path: queries(path) for path in paths}
    for index in (2, 3):
        fill(add_agent, index)

    assert {path: queries(path) for path in paths} == before
    assert len(before) > sum(map(len, NAVIGATION.values()))


def test_the_server_refuses_each_action_to_a_lesser_role(add_agent):
    fill(add_agent)
    support, approver = Person("support"), Person("approver")
    agent, key, message, run, device, opt_out, template = (
        model.objects.first().pk for model in (Agent, ApiKey, Message, Run, Device, OptOut, Template)
    )
    decisions = ["inbox/decide", "ledger/message/deny", f"ledger/run/{run}/grant"]
    operations = [
        *("pause", "resume", "recipient/erase", "auth/user", "auth/user/add"),
        *(f"auth/user/{support.user.pk}/{verb}" for verb in ("role", "password")),
        *(f"ledger/message/{v}" for v in ("replay", "mark_sent", "mark_not_sent", "mark_reviewed", "cancel")),
        "ledger/message/unmark",
        *(f"ledger/agent/{v}" for v in ("add", f"key/{key}/revoke")),
        *(f"ledger/agent/{agent}/{verb}" for verb in ("edit", "pause", "resume", "key")),
        *(f"ledger/optout/{v}" for v in ("import", "import/confirm", f"{opt_out}/lift")),
        *(f"ledger/template/{v}" for v in ("add", f"{template}/edit", f"{template}/delete")),
        *(f"ledger/message/{message}/resend", f"ledger/device/{device}/restore"),
    ]
    events = Event.objects.count()

    for person, paths in ((support, decisions + operations), (approver, operations)):
        assert {path: person.post(f"/admin/{path}/").status_code for path in paths} == dict.fromkeys(paths, 403)
    assert Event.objects.count() == events


def test_rows_cannot_be_edited_deleted_or_probed(add_agent):
    fill(add_agent)
    operator, message = Person("operator"), Message.objects.first()

    assert operator.post(f"{LIST}{message.pk}/change/", {"text": "Other"}).status_code == 403
    assert operator.post(LIST, {"action": "delete_selected", "_selected_action": message.pk}).status_code == 403
    assert operator.post(f"{LIST}{message.pk}/delete/", {"post": "yes"}).status_code == 404
    assert operator.get("/admin/ledger/device/?token__startswith=t").status_code == 404
    assert operator.get(f"{LIST}?agent__devices__token__startswith=t").status_code == 404
    assert operator.get(f"{LIST}cancel/?agent=nonsense").status_code == 404
    assert operator.get("/admin/django_q/ormq/").status_code == 404


def test_no_page_can_be_shown_in_a_frame(add_agent):
    fill(add_agent)
    operator = Person("operator")

    allowed = {path for path in crawl(operator) if operator.get(path)["X-Frame-Options"] != "DENY"}

    assert allowed == set()
