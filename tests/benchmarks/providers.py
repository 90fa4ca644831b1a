"""Sends through each provider's fake, and the polls that follow them, on a real server with its worker.

uv run python -m tests.benchmarks.providers [texts] [pushes] [polls] [--backlog 100000]

The fakes check every request and share the cores, so compare the server's CPU more than the rates.
"""

import argparse
import itertools
import time

import httpx
import psycopg

from tests.benchmarks import load, rig, send_seed
from tests.fakes.apns import FakeApns
from tests.fakes.fcm import FakeFcm
from tests.fakes.infrai import FakeInfrai
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage
from tests.support.processes import eventually

TEXTS = {"short": "Your order has shipped.", "long, not GSM-7": "ご注文の商品を発送しました。" * 40}
USERS = 20
# A quarter more than the bursts for which docs/receipts.md promises a first poll within 30 s.
BURSTS = {FakeInfrai: 500, FakeTwilio: 2500, FakeVonage: 50}
WAITS = """
    SELECT count(*), max(extract(epoch FROM changed_at - created_at)) FROM ledger_message WHERE state = 'delivered'"""
POLL_OVERDUE = """
    UPDATE ledger_attempt SET polls = 2, started_at = now() - interval '3 hours', poll_at = now() - interval '1 hour'
    WHERE poll_at IS NULL"""


def measure_sends(label, target, fake, route, bodies):
    cpu, calls = target.cpu_seconds(), len(fake.calls)
    result = load.run(f"{target.server.url}/v1/{route}/send", target.key, bodies, callers=16, seconds=2, warm_up=0.5)
    each = (target.cpu_seconds() - cpu) / (len(fake.calls) - calls)
    print(
        f"{name_of(fake)}, {label}: {result.rate('sent'):,.0f} a second, median {result.median_ms():.0f} ms, "
        f"{each * 1000:.2f} ms of server CPU for each call to the provider"
    )


def name_of(fake):
    return type(fake).__name__.removeprefix("Fake")


def texts(options):
    for make in (FakeInfrai, FakeTwilio, FakeVonage):
        with make() as fake, rig.smsguard(fake) as target:
            for label, text in TEXTS.items():
                measure_sends(f"{label} texts", target, fake, "sms", rig.fresh(text=text))


def pushes(options):
    for platform, make in {"apns": FakeApns, "fcm": FakeFcm}.items():
        with make() as fake, rig.smsguard(fake) as target:
            for devices in (1, 20):
                users = register(target, platform, devices)
                bodies = (
                    {"run_id": body["run_id"], "purpose": "shipped", "user_id": user, "text": body["text"]}
                    for user, body in zip(itertools.cycle(users), rig.fresh())
                )
                measure_sends(f"pushes to {devices} of a user's devices", target, fake, "push", bodies)


def register(target, platform, devices):
    users = [f"user-{devices}-{index}" for index in range(USERS)]
    with httpx.Client(base_url=target.server.url, headers={"Authorization": f"Bearer {target.key}"}) as client:
        for user, index in itertools.product(users, range(devices)):
            device = {"user_id": user, "device_id": f"phone-{index}", "platform": platform}
            client.post("/v1/devices", json=device | {"token": f"{user}-{index}".encode().hex()}).raise_for_status()
    return users


def polls(options):
    for make, burst in BURSTS.items():
        with make() as fake, rig.smsguard(fake) as target, psycopg.connect(target.database, autocommit=True) as db:
            target.send_all([next(rig.fresh())])
            send_seed.copy_accepted(target.database, options.backlog)
            db.execute(POLL_OVERDUE)
            db.execute("ANALYZE")
            measure_polls(target, fake, db, burst, options.backlog)


def measure_polls(target, fake, db, burst, backlog):
    fake.new_state = "delivered"
    target.send_all(list(itertools.islice(rig.fresh(), burst)))
    cpu, reads, started = target.cpu_seconds(), len(fake.requests), time.monotonic()
    eventually(lambda: time.sleep(0.5) or db.execute(WAITS).fetchone()[0] == burst, timeout=600)
    reads, longest = len(fake.requests) - reads, db.execute(WAITS).fetchone()[1]
    print(
        f"{name_of(fake)}, {burst:,} sends behind {backlog:,} overdue polls: the slowest first poll after "
        f"{longest:.0f} s, at {reads / (time.monotonic() - started):,.0f} polls a second "
        f"and {(target.cpu_seconds() - cpu) / reads * 1000:.2f} ms of server CPU each"
    )


def main():
    parts = {part.__name__: part for part in (texts, pushes, polls)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--backlog", type=int, default=100_000)
    options = parser.parse_args()
    # Every guard still runs, but the same few users are notified again and again.
    rig.LIMITS["SMSGUARD_RECIPIENT_LIMIT"] = "1000000"
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
