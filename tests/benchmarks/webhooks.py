"""Twilio's and Vonage's receipts and replies on a real server, with an empty ledger and with a full one.

uv run python -m tests.benchmarks.webhooks [--messages 2000] [--stored 0 1000000]
"""

import argparse
import asyncio
import itertools
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import aiohttp
import psycopg

from tests.benchmarks import rig, send_seed
from tests.benchmarks.scratch import scratch_database
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage
from tests.support.processes import Processes, eventually

PUBLIC_URL = "https://sms.example.test"
CALLERS = 64
REFUSED = "SELECT coalesce(sum(count), 0) FROM ledger_webhookrefusal"
DELIVERED = """
    SELECT count(*) FROM ledger_attempt a JOIN ledger_message m ON m.id = a.message_id
    WHERE a.provider_message_id = ANY (%s) AND a.provider_message_id > '' AND state = 'delivered'"""
# Vonage posts a receipt for each part of a long text.
CASES = {"Twilio": (FakeTwilio, 1), "Vonage": (FakeVonage, 1), "Vonage, texts of 3 parts": (FakeVonage, 3)}


async def post_all(url, callbacks):
    remaining, statuses, seconds = iter(callbacks), Counter(), []

    async def caller(session):
        for callback in remaining:
            started = time.perf_counter()
            async with session.post(url + callback.path, data=callback.body, headers=callback.headers) as response:
                await response.read()
            statuses[response.status] += 1
            seconds.append(time.perf_counter() - started)

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(caller(session) for _ in range(CALLERS)))
    return statuses, seconds


def measure(label, target, callbacks, status=200):
    cpu, started = target.cpu_seconds(), time.perf_counter()
    statuses, seconds = asyncio.run(post_all(target.server.url, callbacks))
    rate = len(callbacks) / (time.perf_counter() - started)
    assert statuses == {status: len(callbacks)}, statuses
    slowest, each = statistics.quantiles(seconds, n=100)[-1], (target.cpu_seconds() - cpu) / len(callbacks)
    print(f"  {label:<16}{rate:>7,.0f} a second, p99 {slowest * 1000:,.0f} ms, {each * 1000:.2f} ms of server CPU each")


def ask(target, sql, *parameters):
    with psycopg.connect(target.database) as connection:
        return connection.execute(sql, parameters).fetchone()[0]


def measure_receipts(target, fake):
    delivered = [callback for sent in fake.accepted for callback in fake.status_callbacks(sent, "delivered")]
    refused = ask(target, REFUSED)
    measure("Receipts", target, delivered)
    assert ask(target, DELIVERED, [sent.id for sent in fake.accepted]) == len(fake.accepted)
    measure("The same again", target, delivered)
    measure("Forged", target, [replace(callback, body=callback.body + b"0") for callback in delivered], 403)
    eventually(lambda: ask(target, REFUSED) == refused + len(delivered))


def measure_replies(target, fake):
    numbers = [sent.to for sent in fake.accepted[::4]]
    for label, text, suppressed in (("Replies", "Thanks!", 0), ("STOP", "STOP", len(numbers)), ("START", "START", 0)):
        measure(label, target, [fake.reply_callback(PUBLIC_URL, number, text) for number in numbers])
        assert ask(target, "SELECT count(*) FROM ledger_optout") == suppressed


def measure_provider(processes, key, fake, messages, parts):
    # Without the worker, whose polls would get to the receipts first.
    target = rig.Target(processes.serve("--no-worker", **fake.env), key, processes.environment["DATABASE_URL"])
    target.send_all(list(itertools.islice(rig.fresh(text="a" * 150 * parts), messages // parts)))
    measure_receipts(target, fake)
    if parts == 1:
        measure_replies(target, fake)
    target.server.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=2000)
    parser.add_argument("--stored", type=int, default=1_000_000)
    options = parser.parse_args()
    with scratch_database() as url, tempfile.TemporaryDirectory() as folder:
        settings = {"DATABASE_URL": url, "SMSGUARD_PUBLIC_URL": PUBLIC_URL} | rig.LIMITS
        with Processes(Path(folder), settings) as processes:
            key = processes.run("agent", "add", "benchmark").stdout.strip()
            for stored in sorted({0, options.stored}):
                if stored:
                    send_seed.copy_accepted(url, stored)
                for name, (make, parts) in CASES.items():
                    print(f"{name}, {stored:,} messages stored")
                    with make() as fake:
                        measure_provider(processes, key, fake, options.messages, parts)


if __name__ == "__main__":
    main()
