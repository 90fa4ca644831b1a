"""How a real server with default settings fares when its provider or its database is in trouble.

DATABASE_URL=postgres://… python -m tests.benchmarks.trouble [blip] [pace] [fairness] [database] [--agents 1000]
"""

import argparse
import itertools
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.benchmarks.rig import LIMITS, fresh
from tests.benchmarks.scratch import scratch_database
from tests.crash.client import Client
from tests.crash.relay import Relay
from tests.crash.run import add_agents
from tests.fakes.infrai import FakeInfrai
from tests.fakes.script import accept, at_most, for_a_while, respond
from tests.support.processes import Processes, eventually

BATCH = 100


class Site:
    """A server whose last agent has no backlog."""

    def __init__(self, stack, agents, relayed):
        database = stack.enter_context(scratch_database())
        self.provider = stack.enter_context(FakeInfrai())
        self.relay = stack.enter_context(Relay(database)) if relayed else None
        environment = {"DATABASE_URL": self.relay.url if relayed else database} | LIMITS | self.provider.env
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.processes = stack.enter_context(Processes(folder, environment))
        self.keys = list(add_agents(self.processes, agents).values())
        self.client = stack.enter_context(Client(self.processes.serve("--no-worker").url, self.keys[-1]))

    def queue(self, count, key):
        for start in range(0, count, BATCH):
            batch = {"messages": list(itertools.islice(fresh(), min(BATCH, count - start)))}
            self.client.post("/v1/sms/batch", json=batch, headers={"Authorization": f"Bearer {key}"}).raise_for_status()

    def start_worker(self):
        self.processes.start("qcluster")
        self.provider.wait_for_calls(1)

    def seconds_until_called(self, body, since):
        self.client.call("/v1/sms/send", body)
        return eventually(lambda: [call for call in self.provider.calls if call.to == body["to"]])[0].time - since


@contextmanager
def site(agents=1, relayed=False):
    with ExitStack() as stack:
        yield Site(stack, agents, relayed)


def blip(_):
    for latency in (0, 0.641):
        with site() as running:
            running.provider.always(accept(latency=latency))
            running.queue(1200, running.keys[0])
            running.start_worker()
            running.provider.wait_for_calls(300)
            running.provider.always(for_a_while(2, respond(502, latency=latency)))
            eventually(lambda: time.sleep(1) or running.client.is_drained(), 180)
            unknowns = len(running.client.messages(state="unknown"))
            print(f"502s for 2 s in a drain, provider at {latency * 1000:.0f} ms: {unknowns} unknowns")


def pace(_):
    for latency in (0, 0.641):
        with site() as running:
            provider = running.provider
            provider.always(at_most(100, latency=latency))
            running.queue(2500, running.keys[0])
            running.start_worker()
            eventually(lambda provider=provider: len(provider.accepted) >= 2000, 180)
            rate = len(provider.accepted) / (provider.accepted[-1].time - provider.accepted[0].time)
            refused, dead = len(provider.calls) - len(provider.accepted), len(running.client.messages(state="dead"))
            print(
                f"A limit of 100 a second, at {latency * 1000:.0f} ms: {rate:.0f} a second, {refused} 429s, {dead} dead"
            )


def fairness(agents):
    with site(agents + 1) as running:
        running.provider.always(accept(latency=9))
        for key in running.keys[:-1]:
            running.queue(max(6, 500 // agents), key)
        running.start_worker()
        waits, late = [], []
        for _ in range(2):
            waits.append(running.seconds_until_called(next(fresh(wait=False)), time.time()))
            time.sleep(9)
            booked = datetime.now(UTC) + timedelta(seconds=2)
            late.append(running.seconds_until_called(next(fresh(send_at=booked.isoformat())), booked.timestamp()))
            time.sleep(10)
        print(f"Behind {agents} backlogs at a 9 s provider, another agent's text starts in at most {max(waits):.2f} s")
        print(f"  and its scheduled text at most {max(late):.2f} s after its time")


def database(_):
    with site(relayed=True) as running:
        client, relay = running.client, running.relay

        def send():
            return client.post("/v1/sms/send", json=next(fresh()))

        running.queue(1, running.keys[0])
        running.start_worker()
        relay.cut()
        print(f"After idle connections are cut: {sum(send().status_code != 200 for _ in range(20))} of 20 sends fail")
        relay.fall_silent()
        for name, ask in [("/healthz", lambda: client.get("/healthz")), ("A send", send)] * 2:
            answer = ask()
            print(f"{name} while silent: {answer.status_code} in {answer.elapsed.total_seconds():.1f} s")
        relay.fail_over()
        back_at = time.time()
        eventually(lambda: send().status_code == 200)
        print(f"Sends resume {time.time() - back_at:.1f} s after the failover")
        print(f"  and the worker's after {running.seconds_until_called(next(fresh(wait=False)), back_at):.1f} s")


SCENARIOS = {scenario.__name__: scenario for scenario in (blip, pace, fairness, database)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--agents", type=int, default=1000, help="Agents with a backlog, for `fairness`.")
    options = parser.parse_args()
    for name in options.scenarios:
        SCENARIOS[name](options.agents)
