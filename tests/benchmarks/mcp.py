"""Calls a second through /mcp, in both eras of the protocol, beside the same sends through REST.

uv run python -m tests.benchmarks.mcp [SECONDS]
"""

import asyncio
import itertools
import sys

from tests.api.mcp.calling import HANDSHAKE, MODERN, send_sms
from tests.benchmarks import load, rig
from tests.benchmarks.quick_provider import quick_provider
from tests.benchmarks.send import REAL_LATENCY


class ThroughMcp(rig.Target):
    def __init__(self, target, version):
        super().__init__(target.server, target.key)
        self.version = version

    def load(self, bodies, *, callers, seconds, warm_up=1):
        calls = load.Load(f"{self.server.url}/mcp", self.key, map(self._as_call, bodies), seconds, warm_up)
        headers, _ = send_sms(self.key, {}, version=self.version)
        del headers["Authorization"]
        more = "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()
        calls.heads = [head + more for head in calls.heads]
        return asyncio.run(calls.run(callers))

    def _as_call(self, body):
        arguments, meta = {"to": body["to"], "text": body["text"]}, {"smsguard/run_id": body["run_id"]}
        return send_sms(self.key, arguments, meta=meta, version=self.version)[1]


def measure(target, provider, seconds):
    # The first call loads the SDK.
    target.send_all(list(itertools.islice(rig.fresh(), 50)))
    before = target.cpu_seconds()
    fresh = target.load(rig.fresh(), callers=16, seconds=seconds, warm_up=0).rate("sent")
    cpu_ms = 1000 * (target.cpu_seconds() - before) / (fresh * seconds)
    repeats = target.repeats()(seconds=seconds)
    provider.latency.value = REAL_LATENCY
    # Answers come in waves, so a short count depends on where it happens to begin.
    waiting = target.load(rig.fresh(), callers=256, seconds=20 * REAL_LATENCY, warm_up=3).rate("sent")
    provider.latency.value = 0
    return (
        f"{fresh:.0f} fresh/s at {cpu_ms:.2f} ms of server CPU each, {repeats:.0f} repeats/s,"
        f" {waiting:.0f}/s with 256 callers on a 641 ms provider; {target.memory_mb():.0f} MB"
    )


def main(seconds=5):
    with quick_provider() as provider, rig.smsguard(provider) as rest:
        targets = {"REST": rest} | {f"MCP {version}": ThroughMcp(rest, version) for version in (HANDSHAKE, MODERN)}
        for name, target in targets.items():
            print(f"{name}: {measure(target, provider, float(seconds))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
