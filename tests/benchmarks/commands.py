"""Times start-up, each command, each read route and each MCP tool. Run it with 0 messages too, for an empty ledger.

uv run python -m tests.benchmarks.commands [MESSAGES [first_uses] [reads] [tools] [commands]]
"""

import itertools
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import psycopg

from tests.api.mcp.calling import rpc
from tests.benchmarks import rig, send_seed
from tests.benchmarks.scratch import scratch_database
from tests.fakes.infrai import FakeInfrai
from tests.support.processes import Processes

_serial = itertools.count()


def report(name, action, times):
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        taken.append(1000 * (time.perf_counter() - started))
    print(f"  {name:<46}{statistics.median(taken):9.1f} ms", flush=True)


class Installation:
    def __init__(self, processes):
        self.processes = processes
        self.database = processes.environment["DATABASE_URL"]

    def run(self, command):
        result = self.processes.run(*command.replace("#", f"{next(_serial):03}").split())
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    def serve(self):
        """Leaves a server running, with one text sent."""
        self.key = self.run("agent add benchmark")
        self.url = self.processes.serve().url
        self.http = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {self.key}"}, timeout=60)
        self.sent = self.http.post("/v1/sms/send", json=next(rig.fresh())).json()

    def get(self, path):
        return self.http.get(path).raise_for_status()

    def call(self, tool, arguments, run_id):
        meta = {"smsguard/run_id": run_id} if run_id else {}
        headers, body = rpc(self.key, "tools/call", {"name": tool, "arguments": arguments}, meta=meta)
        assert not self.http.post("/mcp", headers=headers, json=body).json()["result"]["isError"]

    def oldest_tenth(self):
        """A cursor nine tenths of the way down the list."""
        with psycopg.connect(self.database) as connection:
            query = "SELECT id FROM ledger_message ORDER BY id OFFSET (SELECT count(*) / 10 FROM ledger_message)"
            return connection.execute(f"{query} LIMIT 1").fetchone()[0]


@contextmanager
def installation():
    with tempfile.TemporaryDirectory() as folder, scratch_database() as database, FakeInfrai() as provider:
        environment = {"DATABASE_URL": database, "SMSGUARD_DATA_DIR": folder} | rig.LIMITS | provider.env
        with Processes(Path(folder), environment) as processes:
            yield Installation(processes)


def first_uses():
    with installation() as new:
        report("serve, until it answers: first start", lambda: new.processes.serve().kill(), 1)
    # Another, because the worker that was killed may hold a job that the demo waits for.
    with installation() as new:
        new.serve()
        report("first GET /openapi.json", partial(new.get, "/openapi.json"), 1)
        report("first MCP call", partial(new.call, "list_messages", {}, None), 1)
        report("demo, which waits for a receipt", partial(new.run, f"demo --url {new.url}"), 1)


def commands(ours):
    report("serve, until it answers", lambda: ours.processes.serve().kill(), 3)
    for command in ("--help", "agent add bot-#", "agent list", "user add user-# --role support", "check", "rekey"):
        report(command, partial(ours.run, command), 3)
    for command in ("pause", "resume", "erase +14152000# --yes"):
        report(command, partial(ours.run, command), 1)


def reads(ours):
    run_id, deep = ours.sent["run_id"], ours.oldest_tenth()
    device = {"user_id": "user-1", "device_id": "phone", "platform": "fcm", "token": "token"}
    ours.http.post("/v1/devices", json=device).raise_for_status()
    report("GET /v1/messages/{id}", partial(ours.get, f"/v1/messages/{ours.sent['id']}"), 15)
    # A filter that matches nothing has the furthest to look.
    filters = ["", "limit=200", f"run_id={run_id}", "to=%2B14152000007", "user_id=user-1", "state=accepted"]
    filters += ["state=held", "channel=sms", "channel=push", "purpose=escalation", "purpose=unused"]
    paths = [f"/v1/messages?{query}" for query in filters]
    for path in [*paths, f"/v1/runs/{run_id}", "/v1/devices?user_id=user-1", "/openapi.json", "/healthz"]:
        report(f"GET {path}", partial(ours.get, path), 7)
    report("GET /v1/messages, nine tenths down", partial(ours.get, f"/v1/messages?cursor={deep}"), 7)


def tools(ours):
    def send(run_id):
        body = next(rig.fresh())
        ours.call("send_sms", {"to": body["to"], "text": body["text"]}, run_id and body["run_id"])

    report("MCP get_message", partial(ours.call, "get_message", {"id": ours.sent["id"]}, None), 15)
    for name, run_id in (("", ours.sent["run_id"]), (", with no run id", None)):
        report(f"MCP send_sms{name}", partial(send, run_id), 15)
        report(f"MCP list_messages{name}", partial(ours.call, "list_messages", {}, run_id), 15)


def main(messages="1000000", *chosen):
    parts = [part for part in (reads, tools, commands) if not chosen or part.__name__ in chosen]
    if not chosen or "first_uses" in chosen:
        print("First uses")
        first_uses()
    with installation() as ours:
        ours.serve()
        if stored := int(messages):
            send_seed.copy_accepted(ours.database, stored)
        print(f"With {stored:,} messages stored (medians)")
        for part in parts:
            part(ours)


if __name__ == "__main__":
    main(*sys.argv[1:])
