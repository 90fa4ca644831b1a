import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from ledger.actions import approve
from ledger.alerts import channels
from ledger.alerts.announce import announce, dismiss
from ledger.alerts.job import raise_and_deliver
from ledger.alerts.reading import open_alerts
from ledger.models import Alert, Message, Notice
from tests.fakes.script import refuse
from tests.support.caller import NUMBER, request
from tests.support.processes import eventually, free_port


@pytest.fixture
def asker(add_agent, infrai):
    return add_agent(require_approval=True)


def run_after(clock, **time):
    clock.advance(**time)
    raise_and_deliver()


def gap():
    announce("gap", "2030-01", "The bill has a gap", "Three texts.", "/admin/ledger/reconciliation/")


def test_the_first_goes_at_once_to_both_channels_with_a_link_and_nothing_personal(asker, webhook, smtp):
    asker.send()
    raise_and_deliver()

    [body], [mail] = webhook.received, smtp.received
    assert webhook.headers["Content-Type"] == "application/json"
    assert body["text"].endswith(f"\n<https://sms.example.com/admin/inbox/?agent={asker.agent.id}|Open the console>")
    assert mail["Subject"] == "smsguard: 1 message waiting for approval (agent-1)"
    assert mail["To"] == "ops@example.com, lead@example.com"
    assert "https://sms.example.com/admin/inbox/" in mail.get_content()
    for personal in (NUMBER[2:], request()["text"]):
        assert personal not in json.dumps(body) + mail.get_content()


def test_growth_is_told_at_widening_intervals_and_no_growth_never(asker, webhook, clock):
    told_at = []
    for minute in range(20):
        asker.send_another()
        before = len(webhook.received)
        run_after(clock, seconds=61)
        told_at += [minute] * (len(webhook.received) - before)
    assert told_at == [0, 5, 15]

    for _ in range(3):
        run_after(clock, hours=2)
    assert [headline.split()[0] for headline in webhook.headlines] == ["1", "6", "16", "20"]
    assert Alert.objects.count() == 1


def test_flapping_does_not_beat_the_rate_limit_and_a_later_trouble_is_prompt(asker, webhook, clock):
    for _ in range(4):
        asker.send_another()
        run_after(clock, seconds=10)
        approve.deny(Message.objects.values_list("id", flat=True), by="olga", reason="No")
        run_after(clock, seconds=10)
    run_after(clock, minutes=6)
    assert len(webhook.received) == 1

    asker.send_another()
    raise_and_deliver()
    assert len(webhook.received) == 2


def test_workers_that_run_together_raise_and_send_once(asker, webhook, smtp, clock):
    together = threading.Barrier(6)

    def worker(_):
        together.wait()
        try:
            raise_and_deliver()
        finally:
            connection.close()

    for told in (1, 2):
        asker.send_another()
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(worker, range(6)))
        assert (Alert.objects.count(), len(webhook.received), len(smtp.received)) == (1, told, told)
        clock.advance(minutes=6)


def test_a_name_can_neither_mention_nor_link_nor_carry_a_number(add_agent, webhook, smtp):
    name = "<!channel> @here <https://a.test|x> [y](b.test) & +1 415 555 0199"
    add_agent(name, sandbox=True, require_approval=True).send()
    raise_and_deliver()

    [body], [mail] = webhook.received, smtp.received
    words = body["text"].rpartition("\n")[0]
    assert body["blocks"][0]["text"] == {"type": "plain_text", "text": words, "emoji": False}
    assert not re.search(r"[<>]|@here|://|\.test|\]\(|555", words)
    assert "<!channel> @here <https://a.test|x> [y](b.test) & +1******0199" in mail.get_content().replace("\u200b", "")


def test_a_providers_code_cannot_add_a_line(caller, infrai, webhook):
    infrai.queue(refuse("MAINTENANCE"))
    caller.send()
    Message.objects.update(state="dead", code="bad\nResolved: all is well")
    raise_and_deliver()

    assert len(webhook.received[0]["text"].splitlines()) == 3


def test_each_channel_is_retried_by_itself_with_backoff(webhook, smtp, clock):
    webhook.script.extend([500, 500, 429])
    gap()
    calls = []
    for seconds in (0, 5, 6, 11, 10, 60, 61, 1000):
        run_after(clock, seconds=seconds)
        calls.append(webhook.calls)

    assert calls == [1, 1, 2, 2, 3, 3, 4, 4]
    assert (len(webhook.received), smtp.calls) == (1, 1)


def test_refused_mail_is_retried_without_posting_again(webhook, smtp, clock):
    smtp.script.append(451)
    gap()
    raise_and_deliver()
    assert "451" in Notice.objects.get(channel="email").error

    run_after(clock, seconds=11)
    assert (len(smtp.received), webhook.calls, Notice.objects.get(channel="email").error) == (1, 1, "")


def test_a_server_that_drips_is_given_up_on(webhook, smtp, monkeypatch):
    monkeypatch.setattr(channels, "TIMEOUT", 0.3)
    webhook.script.append("drip")
    smtp.script.append("drip")
    gap()
    raise_and_deliver()

    assert [(notice.failures, notice.sent_at) for notice in Notice.objects.all()] == [(1, None)] * 2


def test_a_failure_names_its_cause_and_not_the_webhook(webhook, settings, caplog):
    settings.SMSGUARD_ALERT_WEBHOOK = f"http://127.0.0.1:{free_port()}/wEbHoOkSeCrEt"
    gap()
    raise_and_deliver()

    said = Notice.objects.get().error + str([vars(record) for record in caplog.records])
    assert "Connection refused" in said
    assert not re.search(r"wEbHoOk|127\.0", said)


def test_a_login_in_the_webhooks_address_is_used(webhook, settings):
    settings.SMSGUARD_ALERT_WEBHOOK = webhook.url.replace("://", "://ops:p%40ss@")
    gap()
    raise_and_deliver()

    assert webhook.headers["Authorization"] == "Basic b3BzOnBAc3M="


def test_a_one_off_shows_with_no_channel_and_never_returns(db, clock):
    gap()
    gap()
    raise_and_deliver()
    assert [alert.title for alert in open_alerts()] == ["The bill has a gap"]

    run_after(clock, days=8)
    run_after(clock, days=100)
    gap()
    assert open_alerts() == []


def test_only_a_one_off_can_be_dismissed(asker):
    asker.send()
    gap()
    raise_and_deliver()

    assert dismiss(Alert.objects.all()) == 1
    assert [alert.kind for alert in open_alerts()] == ["approvals"]


def test_a_real_worker_alerts_and_sends_on_while_the_webhook_hangs(processes, caller, asker, infrai, webhook, smtp):
    webhook.script.append("drip")
    asker.send()
    processes.serve(
        **infrai.env,
        SMSGUARD_ALERT_WEBHOOK=webhook.url,
        SMSGUARD_ALERT_EMAILS="ops@example.com",
        SMSGUARD_EMAIL_FROM="guard@example.com",
        EMAIL_URL=f"smtp://127.0.0.1:{smtp.port}",
    )
    eventually(lambda: webhook.calls)
    answer = caller.send(wait=False)

    eventually(lambda: caller.look(answer)["status"] == "sent")
    assert eventually(lambda: smtp.received)[0]["From"] == "guard@example.com"
