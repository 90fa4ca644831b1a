"""A real server and worker, with the fakes posting to them."""

import pytest

from ledger.models import Attempt, Message, OptOut
from tests.fakes.script import accept, drop
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage
from tests.fakes.webhooks import Receipts
from tests.support.caller import NUMBER
from tests.support.processes import eventually
from tests.support.receipts import LONG_TEXT, PUBLIC_URL


@pytest.mark.parametrize(
    ("kind", "options", "states"),
    [
        (FakeTwilio, {}, ("delivered", "sent")),
        (FakeVonage, {"signs": False, "style": "query"}, ("buffered", "delivered")),
    ],
)
def test_receipts_that_race_the_answers_settle_every_text(processes, configure, add_agent, kind, options, states):
    with kind(receipts=Receipts(states, times=2), **options) as fake:
        configure(fake.env)
        fake.deliver_to = processes.serve(SMSGUARD_PUBLIC_URL=PUBLIC_URL, **fake.env).url
        fake.queue(*[accept(), drop(accepted=True), accept(latency=0.2)] * 4)
        agent = add_agent(run_budget=12)

        for _ in range(12):
            agent.send_another(text=LONG_TEXT, wait=False)
        eventually(lambda: Message.objects.filter(state="delivered").count() == 12)

        assert fake.reply(PUBLIC_URL, NUMBER, "Stop.") == 200
        assert {status for _, status in fake.posted} == {200}
        assert (len(fake.accepted), Attempt.objects.count(), OptOut.objects.get().number) == (12, 12, NUMBER)


def test_the_worker_polls_by_itself(processes, infrai, caller, clock):
    infrai.new_state = "delivered"
    clock.advance(-60)
    answer = caller.send()

    processes.start("qcluster", **infrai.env)

    assert eventually(lambda: caller.look(answer)["state"] == "delivered")
