"""Status webhooks a second on a real server, and how soon a first poll comes behind a backlog.

uv run python -m tests.benchmarks.webhooks [--messages 3000] [--backlog 100000]
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import aiohttp
import httpx
import psutil
from django.db import connection

from tests.benchmarks.scratch import scratch_database, use_in_this_process
from tests.fakes.twilio import FakeTwilio
from tests.support.processes import Processes, eventually

PUBLIC_URL = "https://sms.example.test"
CALLERS = 64
BATCH = 100
COPY_INTO_BACKLOG = """
    WITH message AS (SELECT m FROM ledger_message m LIMIT 1), attempt AS (SELECT a FROM ledger_attempt a LIMIT 1),
    copies AS (
        INSERT INTO ledger_message SELECT copy.* FROM message, generate_series(1, %s) i,
            jsonb_populate_record(m, jsonb_build_object(
                'id', left((m).id::text, 24) || lpad(i::text, 12, '0'), 'dedupe_key', i::text)) copy
        RETURNING id)
    INSERT INTO ledger_attempt SELECT copy.* FROM attempt, copies, jsonb_populate_record(a, jsonb_build_object(
        'id', copies.id, 'message_id', copies.id, 'polls', 2, 'cost_micros', NULL, 'poll_at', now() - interval '1 hour'
    )) copy
"""


def send(server, key, fake, indexes):
    from tests.support.caller import number, request

    before = len(fake.accepted)
    for start in range(0, len(indexes), BATCH):
        batch = [request(run_id=f"run-{i}", to=number(i)) for i in indexes[start : start + BATCH]]
        headers = {"Authorization": f"Bearer {key}"}
        httpx.post(
            f"{server.url}/v1/sms/batch", json={"messages": batch}, headers=headers, timeout=60
        ).raise_for_status()
    eventually(lambda: len(fake.accepted) == before + len(indexes), timeout=600)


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


def cpu_seconds(server):
    return sum(sum(process.cpu_times()[:2]) for process in psutil.Process(server.pid).children(recursive=True))


def measure(label, server, callbacks, status):
    cpu, started = cpu_seconds(server), time.perf_counter()
    statuses, seconds = asyncio.run(post_all(server.url, callbacks))
    rate = len(callbacks) / (time.perf_counter() - started)
    assert statuses == {status: len(callbacks)}, statuses
    slowest, each = statistics.quantiles(seconds, n=100)[-1], (cpu_seconds(server) - cpu) / len(callbacks)
    print(f"{label:<16}{rate:>7,.0f} a second, p99 {slowest * 1000:,.0f} ms, {each * 1000:.2f} ms of server CPU each")


def measure_webhooks(server, fake):
    from ledger.models import Message, WebhookRefusal

    delivered = [fake.status_callback(sent, "delivered") for sent in fake.accepted]
    measure("Receipts", server, delivered, 200)
    measure("The same again", server, delivered, 200)
    measure("Forged", server, [replace(callback, body=callback.body + b"0") for callback in delivered], 403)
    assert Message.objects.filter(state="delivered").count() == len(delivered)
    eventually(lambda: WebhookRefusal.objects.get().count == len(delivered))


def measure_first_poll(server, key, fake, backlog):
    from ledger.models import Message

    with connection.cursor() as cursor:
        cursor.execute(COPY_INTO_BACKLOG, [backlog])
        cursor.execute("ANALYZE")
    fake.new_state, first = "delivered", len(fake.accepted)
    send(server, key, fake, range(first, first + BATCH))
    started, reads = time.monotonic(), len(fake.requests)
    new = Message.objects.filter(recipient__in=[sent.to for sent in fake.accepted[first:]])
    eventually(lambda: new.filter(state="delivered").count() == BATCH, timeout=600)
    seconds = time.monotonic() - started
    rate = (len(fake.requests) - reads) / seconds
    print(
        f"{BATCH} first polls behind {backlog:,} overdue: {seconds:.0f} s after sending, at {rate:.0f} polls a second"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=3000)
    parser.add_argument("--backlog", type=int, default=100_000)
    options = parser.parse_args()
    with scratch_database() as url, tempfile.TemporaryDirectory() as folder, FakeTwilio() as fake:
        use_in_this_process(url)
        from ledger import agents

        _, key = agents.add("benchmark", by="benchmark")
        with Processes(Path(folder), {"DATABASE_URL": url, **fake.env}) as processes:
            server = processes.serve(SMSGUARD_PUBLIC_URL=PUBLIC_URL, SMSGUARD_DAILY_LIMIT="100000000")
            send(server, key, fake, range(options.messages))
            measure_webhooks(server, fake)
            measure_first_poll(server, key, fake, options.backlog)


if __name__ == "__main__":
    main()
