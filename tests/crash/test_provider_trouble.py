"""Real processes against a provider that is away, out of credit or slow."""

from collections import Counter

from ledger.models import Breaker, Device, Message
from tests.crash.client import number
from tests.fakes.apns import FakeApns
from tests.fakes.fcm import FakeFcm
from tests.fakes.script import accept, hold, refuse
from tests.support.processes import eventually

WAITING = 20


def has_failed_a_probe():
    return Breaker.objects.filter(provider="infrai", probes__gte=2).exists()


def test_an_outage_and_then_an_empty_wallet_end_with_each_waiting_text_sent_once(serve, infrai):
    # So few and such quick attempts that the trouble would use them all up, if it counted against them.
    _, client = serve(SMSGUARD_MAX_ATTEMPTS="5", SMSGUARD_RETRY_BASE="0.05", SMSGUARD_RETRY_CAP="0.1")
    troubles = [
        (infrai.go_down, infrai.come_back),
        (lambda: infrai.always(refuse("INSUFFICIENT_CREDIT")), lambda: infrai.always(accept())),
    ]
    for turn, (begin, end) in enumerate(troubles):
        begin()
        answers = [client.text(number(turn * WAITING + index)) for index in range(WAITING)]
        assert {answer["status"] for answer in answers} == {"queued"}
        eventually(has_failed_a_probe)
        end()
        eventually(client.is_drained)

        everyone = [number(index) for index in range((turn + 1) * WAITING)]
        assert sorted(sent.to for sent in infrai.accepted) == everyone
        assert {answer["status"] for answer in client.messages()} == {"sent"}


def test_one_slow_call_never_delays_the_others(serve, infrai):
    _, client = serve(SMSGUARD_PROVIDER_TIMEOUT="200")
    infrai.queue(hold())
    slow = client.text(number(0), wait=False)
    infrai.wait_for_calls(1)

    others = [client.text(number(index), wait=index % 2 == 0) for index in range(1, 21)]

    eventually(lambda: all(client.look(answer)["status"] == "sent" for answer in others))
    assert client.look(slow)["state"] == "sending"
    infrai.release()
    eventually(lambda: client.look(slow)["status"] == "sent")
    assert len(infrai.calls) == 21


def test_each_live_device_gets_one_push_through_a_rewording_and_a_worker_restart(processes, serve):
    fine, dead, refused_once = "fine-token", "de" * 32, "5f" * 32
    with FakeApns() as apns, FakeFcm() as fcm:
        worker = processes.start("qcluster", **apns.env, **fcm.env)
        _, client = serve("--no-worker", **apns.env, **fcm.env)
        for platform, token in [("fcm", fine), ("apns", dead), ("apns", refused_once)]:
            client.register("user", platform, token)
        refusals = {dead: refuse("Unregistered"), refused_once: refuse("TooManyRequests", retry_after=3)}
        apns.always(lambda call: refusals.pop(call.to, accept()))

        first = client.push("user", text="Your order has shipped.", wait=False)
        eventually(lambda: sum(attempt["outcome"] != "pending" for attempt in client.look(first)["attempts"]) >= 3)
        worker.kill()
        repeat = client.push("user", text="It is on its way!")
        processes.start("qcluster", **apns.env, **fcm.env)
        eventually(lambda: len(apns.accepted) == 1 and Message.objects.get().due_at is None)

        assert (repeat["status"], repeat["id"], repeat["text_differs"]) == ("already_sent", first["id"], True)
        shown = [(sent.to, sent.text) for sent in fcm.accepted + apns.accepted]
        assert shown == [(fine, first["text"]), (refused_once, first["text"])]
        assert client.push("user", purpose="follow-up", text="It has arrived.")["status"] == "sent"
        assert Counter(call.to for call in fcm.calls + apns.calls) == {fine: 2, refused_once: 3, dead: 1}
        assert Device.objects.get(status=Device.Status.RETIRED).device_id == dead[:20]
