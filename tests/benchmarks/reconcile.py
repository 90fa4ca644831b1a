"""Time and memory of `smsguard reconcile` against each provider's bill.

uv run python -m tests.benchmarks.reconcile [infrai] [twilio] [vonage] [--messages 1000 1000000]
"""

import argparse
import math
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import formatdate
from functools import cache
from pathlib import Path

import orjson
import psutil
from aiohttp import web
from django.db import connection

from tests.benchmarks.scratch import scratch_database, use_in_this_process
from tests.fakes.infrai import FakeInfrai
from tests.fakes.script import Acceptance
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage
from tests.support.processes import Processes

# A list takes as long as its pages do, so only a bill of totals has a target for time.
MOST_SECONDS_FOR_TOTALS, MOST_MEGABYTES = 5, 100
# The messages are spread over the 28 days up to an hour ago, so that all of them are on the bill.
SPAN = 28 * 86400
START = int(time.time()) - 3600 - SPAN
# Of every 1,000 messages, 20 are rejected, 5 are unknown, and 5 are unknown and then replayed or found.
OUTCOME = "CASE WHEN n % 1000 < 20 THEN 'permanent' WHEN n % 1000 < 30 THEN 'unknown' ELSE 'accepted' END"
PRICE = "CASE WHEN n % 7 = 0 THEN 41200 ELSE 7475 END"
MESSAGE_ID = "lpad(to_hex(n), 32, '0')::uuid"
TEXT = "Your order has shipped, and should be with you by Thursday."


class Billed:
    """A bill worked out apart from the ledger, on which every unknown went out."""

    messages = outside = 0

    def listed(self, numbers):
        """The sends with these serial numbers, each followed by any outside send of that moment."""
        for n in numbers:
            at, scattered = START + SPAN * n // self.messages, f"{n * 2654435761 % 2**32:08x}{n:024}"
            if n % 1000 >= 20:
                yield Acceptance(f"SM{scattered}", f"+1415{2_000_000 + n}", TEXT, self.sender, f"{n:032x}", at)
            if self.outside and n % (self.messages // self.outside) == 0:
                yield Acceptance(f"MM{scattered}", f"+1202{2_000_000 + n}", "Sent by something else", time=at)


class BilledInfrai(Billed, FakeInfrai):
    def usage_row(self):
        """`calls` includes failures and replays."""
        calls, failed, cost = _totals(self.messages)
        cost += self.outside * 7475
        return {"key": "sms.send", "calls": calls + self.outside, "failed_calls": failed, "cost": cost / 1e6}


@cache
def _totals(messages):
    numbers = range(1, messages + 1)
    cost = sum(7475 if n % 7 else 41200 for n in numbers if n % 1000 >= 20)
    return messages + sum(25 <= n % 1000 < 30 for n in numbers), sum(n % 1000 < 20 for n in numbers), cost


class BilledTwilio(Billed, FakeTwilio):
    async def _list(self, request):
        page, link = self.page_of(range(self.messages, 0, -1), request, "PageToken", 1000)
        usual = self._resource(Acceptance("", "", TEXT, self.sender), "delivered")
        rows = [
            usual | {"sid": sent.id, "to": sent.to, "body": sent.text, "date_created": formatdate(sent.time)}
            for sent in self.listed(page)
        ]
        return web.Response(body=orjson.dumps({"messages": rows, "next_page_uri": link}))


class BilledVonage(Billed, FakeVonage):
    async def _report(self, request):
        edges = (datetime.fromisoformat(request.query[name]).timestamp() for name in ("date_start", "date_end"))
        first, end = (math.ceil((edge - START) * self.messages / SPAN) for edge in edges)
        page, link = self.page_of(range(max(first, 1), min(end, self.messages + 1)), request, "cursor", 1000)
        usual = self._record(Acceptance("", "", TEXT, self.sender, state="delivered"), "")
        rows = [
            usual
            | {"message_id": sent.id, "client_ref": sent.key, "to": sent.to[1:]}
            | {"date_received": datetime.fromtimestamp(sent.time, UTC)}
            for sent in self.listed(page)
        ]
        links = {"next": {"href": self.url + link}} if link else {}
        return web.Response(body=orjson.dumps({"request_status": "SUCCESS", "_links": links, "records": rows}))


FAKES = {"infrai": BilledInfrai, "twilio": BilledTwilio, "vonage": BilledVonage}


def insert(cursor, model, messages, where="true", **columns):
    """A row for each n, with the model's defaults wherever `columns` gives no SQL."""
    defaults = {
        field.column: cursor.mogrify("%s", [field.get_default()])
        for field in model._meta.concrete_fields
        if not field.null and field.column not in columns
    }
    values = defaults | columns
    names = ", ".join(f'"{name}"' for name in values)
    cursor.execute(
        f"INSERT INTO {model._meta.db_table} ({names}) SELECT {', '.join(values.values())}"
        f" FROM generate_series(1, {messages}) n WHERE {where}"
    )


def seed(cursor, provider, messages):
    from ledger.actions import agents
    from ledger.models import Attempt, Message, Run

    agent, _ = agents.add("benchmark", by="benchmark")
    run = Run.objects.create(id=f"{1:032}", agent=agent, name="run", limit=messages)
    at = f"to_timestamp({START} + {SPAN}::bigint * n / {messages})"
    shared = {"agent_id": str(agent.id), "run_id": f"'{run.id}'", "created_at": at, "expires_at": at}
    content = {"recipient": "'+1415' || 2000000 + n", "text": f"'{TEXT}'", "state": "'delivered'", "segments": "1"}
    insert(cursor, Message, messages, id=MESSAGE_ID, dedupe_key="lpad(n::text, 64)", **content, **shared)
    call = {"message_id": MESSAGE_ID, "provider": f"'{provider}'", "channel": "'sms'"}
    call |= {"started_at": at, "finished_at": at}
    unaccepted = 30 if provider == "infrai" else 25
    insert(cursor, Attempt, messages, f"n % 1000 < {unaccepted}", id=MESSAGE_ID, number="1", outcome=OUTCOME, **call)
    accepted = {
        "id": "('1' || lpad(to_hex(n), 31, '0'))::uuid",
        "provider_message_id": "'SM' || lpad(to_hex(n * 2654435761 % 4294967296), 8, '0') || lpad(n::text, 24, '0')",
        "idempotent_replay": f"n % 1000 < {unaccepted}",
    }
    accepted |= {"outcome": "'accepted'", "cost_micros": PRICE, "delivery": "'delivered'", "polls": "1"}
    insert(cursor, Attempt, messages, "n % 1000 >= 25", number="2", **call, **accepted)
    cursor.execute("ANALYZE")


def reconcile(processes, fake):
    """The command's report, its seconds from start to exit, its seconds of CPU and its peak in megabytes."""
    started, command = time.monotonic(), processes.start("reconcile", "--json", **fake.env)
    watched, peak, cpu = psutil.Process(command.pid), 0, 0
    while command.popen.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak, cpu = max(peak, watched.memory_info().rss), sum(watched.cpu_times()[:2])
        time.sleep(0.02)
    seconds = time.monotonic() - started
    [report] = orjson.loads(command.output[command.output.index('{"reports"') :])["reports"]
    return report, seconds, cpu, peak / 1e6


def measure(processes, provider, messages, outsides):
    """Whether it kept to the targets."""
    with FAKES[provider]() as fake, connection.cursor() as cursor:
        cursor.execute("TRUNCATE ledger_agent, ledger_reconciliation CASCADE")
        *_, idle = reconcile(processes, fake)
        seed(cursor, provider, messages)
        fake.messages, kept = messages, True
        _totals(messages)  # Now, so that the fake's sums are not timed.
        for fake.outside in outsides:
            report, seconds, cpu, peak = reconcile(processes, fake)
            assert (report["extra"], report["missing"]) == (fake.outside, 0), report["summary"]
            print(
                f"{provider}, {messages:,} messages, {fake.outside:,} sent outside: "
                f"{seconds:.1f} s, {cpu:.1f} s of CPU, {peak - idle:.0f} MB more than on an empty ledger"
            )
            kept &= peak - idle < MOST_MEGABYTES and (provider != "infrai" or seconds < MOST_SECONDS_FOR_TOTALS)
    return kept


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("providers", nargs="*", default=list(FAKES))
    parser.add_argument("--messages", type=int, nargs="+", default=[1000, 1_000_000])
    parser.add_argument("--outside", type=int, nargs="+", default=[0, 1], help="Each must divide the messages.")
    options = parser.parse_args()
    with scratch_database() as url, tempfile.TemporaryDirectory() as folder:
        use_in_this_process(url)
        with Processes(Path(folder), {"DATABASE_URL": url}) as processes:
            kept = [
                measure(processes, p, size, options.outside) for p in options.providers for size in options.messages
            ]
    if not all(kept):
        sys.exit(f"Over the target of {MOST_MEGABYTES} MB, or of {MOST_SECONDS_FOR_TOTALS} s for Infrai.")


if __name__ == "__main__":
    main()
