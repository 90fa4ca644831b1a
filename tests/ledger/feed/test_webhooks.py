import threading
from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.utils import timezone

from ledger.errors import Invalid, NotPossible
from ledger.feed import endpoint, outbox, posting, retention, webhooks
from ledger.models import Event, Webhook, WebhookPost
from ledger.recipients import privacy
from tests.fakes.subscriber import HANG, PATH, Subscriber
from tests.ledger.feed.following import events_of, post_due
from tests.support.caller import NUMBER
from tests.support.processes import eventually, free_port


@pytest.fixture
def subscribe():
    with ExitStack() as stack:

        def add(caller):
            subscriber = stack.enter_context(Subscriber())
            subscriber.secret = webhooks.set_address(caller.agent, subscriber.url, by="tests")
            return subscriber

        yield add


@pytest.fixture
def agent(add_agent):
    """Each of its sends is held, and so makes exactly one event."""
    return add_agent(sandbox=True, require_approval=True, run_budget=1000)


def ids(events):
    return sorted(event["id"] for event in events)


def test_it_gets_the_feeds_own_events_signed_and_in_each_messages_order(add_agent, subscribe):
    caller, stranger = add_agent(sandbox=True, run_budget=100), add_agent(sandbox=True)
    caller.send_another()
    before = len(events_of(caller))
    subscriber = subscribe(caller)
    sent = [caller.send_another(metadata={"note": "é\n<b>"}) for _ in range(12)]
    stranger.send_another()

    post_due(turns=2)

    expected = events_of(caller)[before:]
    assert len(subscriber.events) == len(expected) > len(sent)
    for answer in sent:
        theirs = [[e for e in events if e["data"]["id"] == answer["id"]] for events in (subscriber.events, expected)]
        assert theirs[0] == theirs[1]
    assert {path for path, _ in subscriber.requests} == {PATH}
    assert not WebhookPost.objects.exists()


def test_a_failing_post_backs_off_for_three_days_and_can_then_be_replayed(agent, subscribe, clock):
    subscriber = subscribe(agent)
    subscriber.answer = lambda event: 500
    agent.send()
    began, waits = clock.now(), []

    post_due()
    while due_at := WebhookPost.objects.get().due_at:
        waits.append((due_at - clock.now()).total_seconds())
        clock.set(due_at + outbox.REST)
        post_due()

    assert timedelta(days=3) <= clock.now() - began < timedelta(days=3, minutes=1)
    assert waits[0] <= 1 < waits[4] < waits[8] < max(waits) <= outbox.LONGEST_BACKOFF
    assert len({headers["webhook-id"] for _, headers in subscriber.requests}) == 1
    subscriber.answer = lambda event: 204
    clock.advance(days=1)
    post_due()
    assert (subscriber.events, webhooks.backlog(Webhook.objects.get())) == ([], (0, 1))
    assert webhooks.in_trouble(clock.now()).count() == 1

    assert webhooks.replay(agent.agent, by="ada") == 1
    post_due()

    assert subscriber.events == events_of(agent)
    assert not webhooks.in_trouble(clock.now())


def test_a_post_is_not_tried_before_its_retry_after(agent, subscribe, clock):
    subscriber = subscribe(agent)
    subscriber.answer, subscriber.answer_headers = lambda event: 429, {"Retry-After": "600"}
    agent.send()

    for seconds, calls in ((0, 1), (400, 1), (201, 2)):
        clock.advance(seconds)
        post_due()
        assert len(subscriber.requests) == calls


@pytest.mark.parametrize("status", [301, 307])
def test_a_redirect_is_a_failure_and_is_not_followed(agent, subscribe, status):
    subscriber = subscribe(agent)
    with Subscriber() as elsewhere:
        subscriber.answer, subscriber.answer_headers = lambda event: status, {"Location": elsewhere.url}
        agent.send()
        post_due()

    assert (elsewhere.requests, WebhookPost.objects.get().failures) == ([], 1)
    assert "Redirects are not followed" in Webhook.objects.get().error


def test_an_event_that_is_always_refused_holds_up_no_other(agent, subscribe, clock):
    subscriber = subscribe(agent)
    refused = agent.send_another()
    subscriber.answer = lambda event: 500 if event["data"]["id"] == refused["id"] else 200
    post_due()
    for _ in range(20):
        agent.send_another()

    for _ in range(4):
        clock.advance(2)
        post_due()

    assert ids(subscriber.events) == ids(events_of(agent)[1:])


def test_an_endpoint_that_hangs_delays_no_other_agents(agent, add_agent, subscribe, monkeypatch):
    monkeypatch.setattr(endpoint, "TIMEOUT", 600)
    other = add_agent(sandbox=True, require_approval=True)
    hanging, healthy = subscribe(agent), subscribe(other)
    hanging.answer = lambda event: HANG
    for _ in range(10):
        agent.send_another()

    with posting.Poster() as poster:
        try:
            eventually(lambda: poster.tick() and len(hanging.requests) == posting.CALLS_PER_WEBHOOK)
            other.send()
            eventually(lambda: poster.tick() and healthy.events)
        finally:
            hanging.closing.set()

    assert WebhookPost.objects.count() == 10


def test_a_dead_endpoint_costs_few_calls_and_catches_up_when_it_is_back(agent, subscribe, clock, settings):
    settings.SMSGUARD_RETRY_BASE = 3000
    subscriber = subscribe(agent)
    subscriber.answer = lambda event: 503
    for _ in range(30):
        agent.send_another()

    post_due()
    assert len(subscriber.requests) == posting.CALLS_PER_WEBHOOK
    assert not webhooks.in_trouble(clock.now())
    clock.advance(minutes=2)
    assert webhooks.in_trouble(clock.now()).get().error == "The webhook answered HTTP 503."
    subscriber.answer = lambda event: 200
    post_due(turns=2)

    assert ids(subscriber.events) == ids(events_of(agent))


def test_what_a_dead_worker_had_claimed_is_posted_once_its_lease_lapses(agent, subscribe, clock, monkeypatch):
    monkeypatch.setattr(outbox, "LEASE", timedelta(hours=1))
    subscriber = subscribe(agent)
    agent.send()
    [webhook] = outbox.with_work(10)
    assert (outbox.claim(webhook), outbox.claim(webhook)) == (True, False)

    post_due()
    assert subscriber.events == []
    clock.advance(hours=1)
    post_due()

    assert subscriber.events == events_of(agent)


def test_a_new_address_has_a_new_secret_and_gets_what_the_old_one_missed(agent, subscribe, clock):
    old_secret = webhooks.set_address(agent.agent, f"http://127.0.0.1:{free_port()}{PATH}", by="tests")
    agent.send()
    post_due()
    assert "Could not connect to the webhook" in Webhook.objects.get().error

    subscriber = subscribe(agent)
    clock.advance(1)
    post_due()

    assert (subscriber.events, subscriber.secret != old_secret) == (events_of(agent), True)
    audit = str(list(Event.objects.values()))
    assert not any(secret in audit for secret in (old_secret, subscriber.secret, "pAtHsEcReT"))


def test_a_webhook_that_is_removed_mid_call_stays_removed(agent, subscribe):
    subscriber, removed = subscribe(agent), threading.Event()
    subscriber.answer = lambda event: removed.wait() and 500
    agent.send()

    with posting.Poster() as poster:
        poster.tick()
        webhooks.remove(agent.agent, by="tests")
        removed.set()

    assert not Webhook.objects.exists()
    assert not WebhookPost.objects.exists()
    with pytest.raises(NotPossible, match="has no webhook"):
        webhooks.replay(agent.agent, by="tests")


def test_a_retry_follows_erasure_and_retention(agent, subscribe, clock):
    subscriber = subscribe(agent)
    subscriber.answer = lambda event: 500
    agent.send_another()
    post_due()
    clock.advance(days=91)
    erased = agent.send(metadata={"name": "Ada"})
    post_due()

    retention.forget_old()
    privacy.erase(NUMBER, channel="sms", by="tests")
    subscriber.answer = lambda event: 200
    clock.advance(60)
    post_due()

    assert {(e["data"]["id"], e["data"]["to"], e["data"]["metadata"]) for e in subscriber.events} == {
        (erased["id"], None, None)
    }


def test_a_login_in_the_address_is_sent_as_basic_authentication(agent, subscribe):
    subscriber = subscribe(agent)
    subscriber.secret = webhooks.set_address(agent.agent, subscriber.url.replace("//", "//ada:p%40ss@"), by="tests")
    agent.send()

    post_due()

    assert subscriber.requests[0][1]["Authorization"] == "Basic YWRhOnBAc3M="
    assert webhooks.shown_address(Webhook.objects.get()) == f"http://127.0.0.1:{subscriber.port}/…"
    assert Webhook.objects.get().delivered_at <= timezone.now()


BAD = [
    "",
    "localhost/x",
    "ftp://localhost/",
    "http://",
    "http://localhost:99999/",
    "http://localhost:x/",
    "http://[::1",
]
BAD += ["http://local host/", "http://localhost/\x00", "http://localhost/a\nb", "http://localhost/" + "a" * 2000]


@pytest.mark.parametrize("address", BAD, ids=lambda address: ascii(address[:25]))
def test_an_address_that_cannot_be_posted_to_is_refused(address):
    with pytest.raises(Invalid, match="address"):
        webhooks.check_url(address)
