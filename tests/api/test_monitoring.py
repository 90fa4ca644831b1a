from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection, transaction
from django.db.backends.utils import CursorWrapper
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from ledger.actions import pause, review
from ledger.jobs import periodic
from ledger.models import Attempt
from ledger.providers import sandbox
from tests.fakes.script import drop, refuse
from tests.support.caller import stored
from tests.support.processes import eventually

TOKEN = "a-long-metrics-token"


@pytest.fixture
def scrape(db, settings):
    settings.SMSGUARD_METRICS_TOKEN = TOKEN

    def value(name, **labels):
        response = Client().get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
        samples = [s for family in text_string_to_metric_families(response.text) for s in family.samples]
        [found] = [s.value for s in samples if (s.name, s.labels) == (f"smsguard_{name}", labels)]
        return found

    return value


def health():
    response = Client().get("/healthz")
    assert response.status_code == 200
    return response.json()


def test_health_shows_the_worker_the_pause_and_the_breakers(caller, infrai, clock):
    periodic.beat()
    assert health() == {"status": "ok", "worker": "running", "paused": False, "breakers": {"infrai": "closed"}}

    infrai.queue(refuse("INSUFFICIENT_CREDIT"))
    caller.send()
    assert health()["status"] == "degraded"
    pause.set_paused(None, paused=True, by="olga")
    clock.advance(11)
    assert health() == {"status": "degraded", "worker": "stopped", "paused": True, "breakers": {"infrai": "open"}}


@pytest.mark.parametrize("path", ["/healthz", "/metrics"])
def test_without_the_database_the_answer_is_503(scrape, path, monkeypatch):
    def away(*_):
        raise OperationalError("the server closed the connection")

    with monkeypatch.context() as patch:
        patch.setattr(CursorWrapper, "execute", away)
        response = Client().get(path, headers={"Authorization": f"Bearer {TOKEN}"})

    assert (response.status_code, response.json()["code"]) == (503, "database_unavailable")


def test_health_fails_while_reads_work_but_no_write_can_commit(caller):
    with transaction.atomic():
        if connection.vendor == "postgresql":
            connection.cursor().execute("LOCK TABLE ledger_message IN SHARE MODE")
        with ThreadPoolExecutor() as pool:
            assert pool.submit(Client().get, "/healthz").result().status_code == 503

    eventually(lambda: Client().get("/healthz").status_code == 200)


def test_metrics_are_off_until_a_token_is_set():
    response = Client().get("/metrics", headers={"Authorization": "Bearer "})

    assert response.status_code == 403
    assert "SMSGUARD_METRICS_TOKEN" in response.json()["detail"]


@pytest.mark.parametrize("header", ["", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"])
def test_metrics_need_the_token(scrape, header):
    assert Client().get("/metrics", headers={"Authorization": header}).status_code == 401


def test_outcomes_and_latency_cover_the_last_five_minutes(scrape, caller, infrai, clock):
    caller.send_another()
    caller.send_another()
    infrai.queue(drop())
    caller.send_another()
    Attempt.objects.update(latency_ms=80)
    Attempt.objects.filter(outcome="unknown").update(latency_ms=20_000)

    assert scrape("recent_attempts", provider="infrai", outcome="accepted") == 2
    assert scrape("recent_messages", channel="sms", state="unknown", sandbox="false") == 1
    buckets = [scrape("recent_latency_seconds_bucket", provider="infrai", le=le) for le in ("0.05", "0.1", "+Inf")]
    assert (buckets, scrape("recent_latency_seconds_gsum", provider="infrai")) == ([0, 2, 3], 20.16)
    clock.advance(minutes=6)
    assert scrape("recent_attempts", provider="infrai", outcome="accepted") == 0
    assert scrape("recent_messages", channel="sms", state="unknown", sandbox="false") == 0


def test_queues_count_what_still_waits(scrape, add_agent, caller, clock):
    tester = add_agent('say "hi"', sandbox=True, run_budget=2)
    dead = [tester.send_another(to=sandbox.FIXABLE_NUMBER) for _ in range(3)]
    review.mark_reviewed([stored(dead[0]).id], by="olga")
    caller.send(wait=False)
    clock.advance(600)

    depths = [scrape("review_queue_messages", queue=queue, sandbox="true") for queue in ("dead", "held", "unknown")]
    assert depths == [1, 1, 0]
    assert scrape("backlog_messages", sandbox="false") == 1
    assert scrape("backlog_age_seconds", sandbox="false") >= 600
    assert scrape("backlog_age_seconds", sandbox="true") == scrape("overflow_calls_total", agent='say "hi"') == 0


def test_workers_and_breakers_are_reported(scrape, caller, infrai, clock):
    assert (scrape("workers"), scrape("breaker_open", provider="infrai")) == (0, 0)
    infrai.queue(refuse("INSUFFICIENT_CREDIT"))
    caller.send()
    periodic.beat()

    assert (scrape("workers"), scrape("breaker_open", provider="infrai")) == (1, 1)
