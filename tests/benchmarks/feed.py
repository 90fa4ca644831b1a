"""The event feed, waiters and webhooks, on a ledger of a given size.

uv run python -m tests.benchmarks.feed [--messages 1000000] [--rounds 5] [SCENARIO ...]
"""

import argparse
import random
import selectors
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import psycopg

from tests.benchmarks import rig, send_seed
from tests.benchmarks.quick_provider import quick_provider
from tests.fakes.subscriber import Subscriber
from tests.support.processes import Processes, eventually

WAITERS = 500
TURN = 2
SAMPLES = 20
LARGEST_BACKLOG = 10_000
# Two events for each message, and a reply to every tenth.
SEED = """
    INSERT INTO ledger_feedentry (agent_id, sequence, type, at, message_id, code)
    SELECT m.agent_id, t.last_entry + row_number() OVER (ORDER BY m.id, type DESC), type, m.created_at, m.id, ''
    FROM ledger_message m JOIN ledger_tally t USING (agent_id),
         unnest('{message.queued,message.accepted}'::text[]) type;
    INSERT INTO ledger_reply (provider, provider_message_id, number, text, received_at, "to", sandbox,
                              agent_id, public_id, message_id, sequence)
    SELECT 'twilio', 'SM' || sequence, '+14155550142', 'YES', at, '', false,
           agent_id, gen_random_uuid(), message_id, sequence
    FROM ledger_feedentry WHERE sequence % 20 = 0;
    UPDATE ledger_tally t SET last_entry = (SELECT max(sequence) FROM ledger_feedentry WHERE agent_id = t.agent_id);
    ANALYZE
"""


class Bench:
    def __init__(self, target, provider, options):
        self.target, self.provider, self.rounds = target, provider, options.rounds
        headers = {"Authorization": f"Bearer {target.key}"}
        self.http = httpx.Client(base_url=f"{target.server.url}/v1/", headers=headers, timeout=60)
        self.bodies = rig.fresh()
        self.send()
        send_seed.copy_accepted(target.database, options.messages)
        self.sql(SEED)
        self.agent_id, self.entries = self.sql("SELECT agent_id, last_entry FROM ledger_tally")

    def sql(self, statement):
        with psycopg.connect(self.target.database, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchone() if cursor.description else None

    def get(self, route, **query):
        return self.http.get(route, params=query).raise_for_status().json()

    def send(self, **more):
        return self.http.post("sms/send", json=next(self.bodies) | more).raise_for_status().json()

    @contextmanager
    def webhook(self, url):
        commands = Processes(self.target.server.log.parent, {"DATABASE_URL": self.target.database})
        commands.environment["SMSGUARD_DATA_DIR"] = str(commands.folder)
        yield commands.run("agent", "webhook", "benchmark", url).stdout.strip()
        commands.run("agent", "webhook", "benchmark", "--remove")

    def sends(self):
        """Return the fresh sends a second, and the server's CPU time for each."""
        before = self.target.cpu_seconds()
        rate = self.target.load(self.bodies, callers=16, seconds=TURN, warm_up=0).rate("sent")
        return rate, (self.target.cpu_seconds() - before) / (rate * TURN)


def _spread(seconds):
    return f"median {1000 * statistics.median(seconds):.0f} ms, worst {1000 * max(seconds):.0f} ms"


def _timed(call, *arguments, **options):
    started = time.monotonic()
    call(*arguments, **options)
    return time.monotonic() - started


def reads(bench):
    middle = f"evt_{bench.agent_id}_{bench.entries // 2}"
    for name, route, query in (
        ("the first 100 events", "events", {}),
        ("100 events from the middle", "events", {"after": middle}),
        ("1,000 events from the middle", "events", {"after": middle, "limit": 1000}),
        ("no new event", "events", {"after": "now"}),
        ("100 replies from the middle", "replies", {"after": middle}),
        ("one run's replies", "replies", {"run_id": "stored-1"}),
    ):
        print(f"{name}: {_spread([_timed(bench.get, route, **query) for _ in range(SAMPLES)])}", flush=True)


def waking(bench):
    def heard_at(cursor):
        assert bench.get("events", after=cursor, wait=10)["results"]
        return time.monotonic()

    delays = []
    with ThreadPoolExecutor(1) as pool, _waiting(bench, 20):
        for _ in range(SAMPLES):
            waiter = pool.submit(heard_at, bench.get("events", after="now")["next_cursor"])
            time.sleep(random.uniform(0.1, 0.2))
            asked_at = time.monotonic()
            bench.send()
            delays.append(waiter.result() - asked_at)
    print(f"from the start of a send to a waiter's answer, beside {WAITERS} others: {_spread(delays)}")


def waiters(bench):
    pairs = []
    for _ in range(bench.rounds):
        alone = bench.sends()
        with _waiting(bench, TURN + 15) as cpu:
            pairs.append((alone, bench.sends()))
    _compare(f"{WAITERS} waiters of the same agent", pairs)
    print(f"beginning and ending a wait: {1000 * sum(cpu) / WAITERS:.1f} ms of CPU")


@contextmanager
def _waiting(bench, seconds):
    """Half of the calls wait on a message that stays queued, and half on the replies of a run.

    Gives a list, which in the end holds the server's CPU time for their beginning and for their end.
    """
    tomorrow = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 86_400))
    booked = bench.send(send_at=tomorrow)
    assert booked["state"] == "queued", booked
    url, before = bench.http.base_url, bench.target.cpu_seconds()
    with ExitStack() as stack:
        lines = [stack.enter_context(socket.create_connection((url.host, url.port))) for _ in range(WAITERS)]
        for index, line in enumerate(lines):
            path = f"messages/{booked['id']}?" if index % 2 else f"replies?run_id=quiet-{index}&"
            head = (
                f"GET /v1/{path}wait={seconds} HTTP/1.1\r\nHost: {url.host}\r\nAuthorization: Bearer {bench.target.key}"
            )
            line.sendall(f"{head}\r\n\r\n".encode())
        # Calls that wait are served in turn, so the others are asleep once this one is answered and the server is calm.
        bench.get("events", after="now", wait=0.01)
        eventually(lambda: _cpu_share(bench.target) < 0.2)
        cpu = [bench.target.cpu_seconds() - before]
        yield cpu
        assert not _answered(lines), "Some waits ended before the measurement did. Is the machine busy?"
        before = bench.target.cpu_seconds()
        assert {line.recv(12) for line in lines} == {b"HTTP/1.1 200"}
        cpu.append(bench.target.cpu_seconds() - before)


def _cpu_share(target, seconds=0.5):
    before = target.cpu_seconds()
    time.sleep(seconds)
    return (target.cpu_seconds() - before) / seconds


def _answered(lines):
    with selectors.DefaultSelector() as selector:
        for line in lines:
            selector.register(line, selectors.EVENT_READ)
        return len(selector.select(0))


def _compare(name, pairs):
    rates = [beside[0] / alone[0] for alone, beside in pairs]
    cpu = statistics.median(beside[1] / alone[1] for alone, beside in pairs)
    spread = f"{statistics.median(rates):.0%} ({min(rates):.0%} to {max(rates):.0%})"
    print(
        f"sends beside {name}: {spread} of {statistics.median(a[0] for a, _ in pairs):.0f}/s, {cpu:.0%} of the CPU each"
    )


def webhooks(bench):
    with Subscriber() as subscriber, bench.webhook(subscriber.url) as secret:
        subscriber.secret, arrivals, delays = secret, {}, []
        subscriber.answer = lambda event: arrivals.setdefault(event["data"]["id"], time.monotonic()) and 200
        for _ in range(SAMPLES):
            time.sleep(random.uniform(0.1, 0.35))
            asked_at = time.monotonic()
            sent = bench.send()["id"]
            delays.append(eventually(lambda sent=sent: arrivals.get(sent)) - asked_at)
    print(f"from the start of a send to its first post: {_spread(delays)}")
    # The quick provider answers any other path with a 200 too.
    with bench.webhook(f"http://127.0.0.1:{bench.provider.port}/hook"):
        backlog, before = min(bench.entries, LARGEST_BACKLOG), bench.target.cpu_seconds()
        bench.sql(f"UPDATE ledger_webhook SET position = position - {backlog}")
        done = """SELECT position = last_entry AND NOT EXISTS (SELECT FROM ledger_webhookpost)
                  FROM ledger_webhook JOIN ledger_tally USING (agent_id)"""
        seconds = _timed(eventually, lambda: time.sleep(0.2) or bench.sql(done)[0], 600)
        cpu = 1000 * (bench.target.cpu_seconds() - before) / backlog
    print(f"a backlog of {backlog:,} events: {backlog / seconds:.0f} posts/s, {cpu:.2f} ms of CPU each")


def dead_webhook(bench):
    pairs = []
    with Subscriber() as subscriber:
        subscriber.answer = lambda event: 500
        for _ in range(bench.rounds):
            alone = bench.sends()
            with bench.webhook(subscriber.url) as subscriber.secret:
                pairs.append((alone, bench.sends()))
    _compare("a dead webhook of the same agent", pairs)


SCENARIOS = {run.__name__: run for run in (reads, waking, waiters, webhooks, dead_webhook)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)} (default: all)")
    parser.add_argument("--messages", type=int, default=10_000, help="How many are stored beforehand.")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with quick_provider() as provider, rig.smsguard(provider) as target:
        bench = Bench(target, provider, options)
        for name in options.scenarios or SCENARIOS:
            SCENARIOS[name](bench)


if __name__ == "__main__":
    main()
