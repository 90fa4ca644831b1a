import re

import pytest

from ledger.feed import webhooks
from ledger.models import Webhook
from ledger.templatetags.console import page_of
from tests.fakes.subscriber import Subscriber
from tests.ledger.admin.console import Person, hidden_fields, text_of
from tests.ledger.feed.following import events_of, post_due

ADDRESS = "http://127.0.0.1:9/hook"


@pytest.fixture
def agent(add_agent):
    return add_agent(sandbox=True)


def form_of(agent, action=""):
    return f"/admin/ledger/agent/{agent.agent.id}/webhook/{action}"


def test_an_operator_sets_a_webhook_sees_it_fail_replays_it_and_removes_it(agent, clock, settings):
    settings.SMSGUARD_RETRY_BASE = 3000
    operator = Person("operator")
    with Subscriber() as subscriber:
        subscriber.secret = re.search(r"whsec_[^<]+", operator.submit(form_of(agent), url=f" {subscriber.url} "))[0]
        subscriber.answer = lambda event: 500
        agent.send()
        post_due()

        page = operator.read(page_of(agent.agent))
        assert all(words in page for words in ("Failing", "HTTP 500", "2 events", form_of(agent, "replay/")))
        assert not any(secret in page for secret in (subscriber.secret, "pAtHsEcReT"))
        subscriber.answer = lambda event: 200
        assert "2 events will be posted again" in operator.submit(form_of(agent, "replay/"))
        clock.advance(1)
        post_due()

    assert subscriber.events == events_of(agent)
    assert "Working" in operator.read(page_of(agent.agent))
    assert "Set a webhook" in operator.submit(form_of(agent, "remove/"))


def test_neither_a_bad_address_nor_a_reload_changes_the_secret(agent):
    operator = Person("operator")
    posted = hidden_fields(operator.read(form_of(agent))) | {"url": ADDRESS}
    operator.post(form_of(agent), posted)
    secret = Webhook.objects.get().secret

    assert "nothing was saved" in text_of(operator.post(form_of(agent), posted))
    assert "needs an http or https address" in operator.submit(form_of(agent), url="localhost")
    assert Webhook.objects.get().secret == secret


def test_only_an_operator_changes_it(agent):
    secret = webhooks.set_address(agent.agent, ADDRESS, by="tests")
    approver = Person("approver")

    for action in ("", "replay/", "remove/"):
        assert approver.post(form_of(agent, action), {"url": ADDRESS}).status_code == 403

    assert Webhook.objects.get().secret == secret
    assert "/webhook/" not in approver.read(page_of(agent.agent))
