"""A sender that dies or stalls at the worst moment leaves an unknown, never a second text."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from ledger.core.book import open_book
from ledger.models import Message
from tests.crash import anatomy
from tests.crash.client import number
from tests.fakes.fcm import FakeFcm
from tests.fakes.script import accept, hang, hold
from tests.support.processes import eventually

NOT_YET_TAKEN, TAKEN, ANSWERED = "not yet taken", "taken", "answered"
BEHAVIOURS = {NOT_YET_TAKEN: hang(accepted=False), TAKEN: hang(accepted=True), ANSWERED: hold()}
# The web process makes the first call for a request that waits, and the worker for one that does not.
CASES = [(point, wait) for point in BEHAVIOURS for wait in (True, False)]
TIMEOUT = {"SMSGUARD_PROVIDER_TIMEOUT": "8"}


def states():
    return list(Message.objects.values_list("state", flat=True))


@pytest.mark.parametrize("whole_group", [True, False], ids=["process group", "single children"])
def test_a_kill_after_the_claim_during_the_call_or_before_the_save_sends_nothing_twice(
    serve, caller, infrai, whole_group
):
    with FakeFcm() as fcm, ThreadPoolExecutor(len(CASES) + 2) as pool:
        server, client = serve(**TIMEOUT, **fcm.env)
        client.register("user", "fcm", "token")
        eventually(lambda: client.get("/healthz").json()["worker"] == "running")
        infrai.always(lambda call: BEHAVIOURS[call.text])
        # FCM wants an access token first, so these two pushes stop between the claim and the call.
        fcm.token_script.extend([hang(), hang()])
        for wait in (True, False):
            pool.submit(client.push, "user", text=f"Waits: {wait}", step_id=str(wait), wait=wait)
        for index, (point, wait) in enumerate(CASES):
            pool.submit(client.text, number(index), text=point, wait=wait)
        eventually(lambda: len(infrai.calls) == len(CASES) and not fcm.token_script)
        senders = anatomy.web_worker(server), anatomy.draining_worker(server)

        with open_book(caller.agent.id):
            infrai.release()
            eventually(lambda: server.output.count('"outcome":"accepted"') == 2)
            for sender in senders:
                server.kill() if whole_group else sender.kill()

        if whole_group:
            server, client = serve(**TIMEOUT, **fcm.env)
        eventually(lambda: set(states()) == {"unknown"})
        server.wait_until_serving()
        repeats = [client.text(number(index), text="In other words") for index in range(len(CASES))]
        repeats += [client.push("user", text="In other words", step_id=str(wait)) for wait in (True, False)]

        assert {(answer["status"], answer["code"]) for answer in repeats} == {("unknown", "lease_lapsed")}
        assert (len(infrai.calls), len(infrai.accepted), fcm.calls) == (len(CASES), 4, [])
        infrai.always(accept())
        fresh = client.text(number(len(CASES)), wait=False)
        eventually(lambda: client.look(fresh)["status"] == "sent")
        assert len(infrai.calls) == len(CASES) + 1


def test_a_worker_paused_past_its_lease_saves_its_answer_and_sends_nothing_twice(processes, serve, caller, infrai):
    paused = processes.start("qcluster", **TIMEOUT, **infrai.env)
    infrai.queue(hold())
    first = caller.send(wait=False)
    infrai.wait_for_calls(1)

    # With the answer read and the lock ours, it is stopped on the very step of saving.
    with open_book(caller.agent.id):
        infrai.release()
        eventually(lambda: '"outcome":"accepted"' in paused.output)
        paused.signal_group(signal.SIGSTOP)
    _, client = serve(**TIMEOUT)
    eventually(lambda: client.look(first)["status"] == "unknown")
    assert caller.send(text="In other words")["status"] == "unknown"
    paused.signal_group(signal.SIGCONT)

    eventually(lambda: client.look(first)["status"] == "sent")
    assert [sent.id for sent in infrai.accepted] == [client.look(first)["message_id"]]
    assert len(infrai.calls) == 1
