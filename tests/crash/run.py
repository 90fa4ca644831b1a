"""Sends texts through real processes while killing them, then drains and counts. See docs/crash-tests.md."""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from tests.benchmarks.scratch import scratch_database
from tests.crash.client import Client
from tests.crash.fleet import Fleet
from tests.crash.judge import judge
from tests.crash.postgres import PrivateCluster
from tests.crash.traffic import BUDGET, Heard, Traffic
from tests.fakes.infrai import FakeInfrai
from tests.fakes.script import accept, drop, fail_after_accepting, refuse
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage
from tests.fakes.webhooks import Receipts
from tests.support.processes import Processes

TIMEOUT = 2
SETTINGS = {
    "MAX_SENDS_PER_RUN": str(BUDGET),
    "SMSGUARD_DAILY_LIMIT": "1000000000",
    "SMSGUARD_PROVIDER_TIMEOUT": str(TIMEOUT),
    "SMSGUARD_RETRY_BASE": "0.2",
    "SMSGUARD_RETRY_CAP": "2",
    # Only ever signed for: the fakes deliver their callbacks to loopback.
    "SMSGUARD_PUBLIC_URL": "http://smsguard.example.com",
}
DELETE_THE_CLAIM = {"PYTHONPATH": str(Path(__file__).parent / "deleting_the_claim")}
# Each provider's fake, its code for "not now", and its code for a bad number.
PROVIDERS = {
    "infrai": (FakeInfrai, "RATE_LIMIT_USER", "INVALID_ARGUMENT"),
    "twilio": (lambda: FakeTwilio(receipts=Receipts(delay=1)), 20429, 21211),
    "vonage": (lambda: FakeVonage(receipts=Receipts(delay=1)), 1, 3),
}


@dataclass
class Plan:
    messages: int
    kills: int = 0
    pauses: int = 0
    database_restarts: int = 0
    providers: tuple = ("infrai",)
    seed: int = 1
    # How long to wait, once drained, for Twilio's receipts and list to settle its unknowns.
    settling: float = 120
    # The weight, beside 99 for all else, of a 500 after accepting.
    lost_answers: int = 1
    settings: dict = field(default_factory=dict)


def misbehave(fake, name, plan):
    """Slow enough that a kill finds calls in flight, and wrong in every way for about one call in eight."""
    _, not_now, bad_number = PROVIDERS[name]
    calls = Counter()

    def behave(call):
        calls[call.to] += 1
        chance = random.Random(f"{plan.seed} {name} {call.to} {calls[call.to]}")
        slow = {"latency": chance.uniform(0.05, 0.3)}
        weights = [
            (accept(**slow), 87),
            (refuse(not_now, **slow), 9),
            (refuse(bad_number, **slow), 1),
            (fail_after_accepting(**slow), plan.lost_answers),
            (drop(accepted=True, **slow), 1),
            (drop(accepted=False, **slow), 1),
        ]
        return chance.choices(*zip(*weights, strict=True))[0]

    fake.always(behave)
    fake.new_state = "delivered" if name == "infrai" else fake.new_state


class CrashRun:
    def __init__(self, plan, processes, key, cluster=None):
        self.plan, self.processes, self.key, self.cluster = plan, processes, key, cluster
        self.chance = random.Random(plan.seed)
        self.blows = Counter()

    def play(self):
        with ExitStack() as stack:
            self.fakes = {name: stack.enter_context(PROVIDERS[name][0]()) for name in self.plan.providers}
            self.fleet = stack.enter_context(Fleet(self.processes, **self._settings()))
            for name, fake in self.fakes.items():
                misbehave(fake, name, self.plan)
                fake.deliver_to = self.fleet.urls[1]
            self.traffic = stack.enter_context(Traffic(self.fleet.urls, self.key, self.plan.seed))
            self.client = stack.enter_context(Client(self.fleet.urls[0], self.key))
            self.fleet.wait_until_whole()
            self._send_under_fire()
            return self._drain_and_count()

    def _settings(self):
        accounts = {name: value for fake in self.fakes.values() for name, value in fake.env.items()}
        return SETTINGS | accounts | {"SMSGUARD_PROVIDERS": ",".join(self.fakes)} | self.plan.settings

    def _send_under_fire(self):
        """The messages go in one lot for each blow, so that every blow lands on work in progress."""
        blows = self._kills() + self._pauses() + self._restarts()
        self.chance.shuffle(blows)
        lots = len(blows) + 1
        for position, blow in enumerate([*blows, None]):
            lot = range(self.plan.messages * position // lots, self.plan.messages * (position + 1) // lots)
            blow(lot) if blow else self.traffic.ask_for(lot)
            self.fleet.wait_for(self.traffic.is_answered)

    def _kills(self):
        victims = [(member, victim) for member in self.fleet.members for victim in member.victims()]
        self.chance.shuffle(victims)
        chosen = (victims * self.plan.kills)[: self.plan.kills]
        return [lambda lot, pair=pair: self._kill(lot, *pair) for pair in chosen]

    def _pauses(self):
        chosen = (self.fleet.members[::-1] * self.plan.pauses)[: self.plan.pauses]
        return [lambda lot, member=member: self._pause(lot, member) for member in chosen]

    def _restarts(self):
        modes = (["immediate", "fast"] * self.plan.database_restarts)[: self.plan.database_restarts]
        return [lambda lot, mode=mode: self._restart(lot, mode) for mode in modes]

    def _kill(self, lot, member, victim):
        self._get_busy(lot, member)
        self.fleet.wait_for(lambda: member.kill(victim))
        self.blows[f"kill -9 of {victim}"] += 1

    def _pause(self, lot, member):
        self._get_busy(lot, member)
        member.freeze(2 * TIMEOUT + 2)
        self.blows["pause past the lease"] += 1

    def _restart(self, lot, mode):
        self._get_busy(lot, *self.fleet.members)
        self.cluster.restart(mode)
        self.blows[f"{mode} restart of PostgreSQL"] += 1

    def _get_busy(self, lot, *members):
        self.fleet.wait_for(lambda: all(member.is_ready() for member in members))
        enough = self._calls() + self.chance.uniform(0.1, 0.6) * len(lot)
        self.traffic.ask_for(lot)
        self.fleet.wait_for(lambda: self._calls() >= enough or self.traffic.is_answered())

    def _calls(self):
        return sum(len(fake.calls) for fake in self.fakes.values())

    def _drain_and_count(self):
        self.fleet.wait_until_whole()
        # What is still waiting after that long is counted as lost, or as unsettled.
        with suppress(AssertionError):
            self.fleet.wait_for(lambda: time.sleep(0.2) or self.client.is_drained())
        with suppress(AssertionError):
            self.fleet.wait_for(self._twilio_has_settled, self.plan.settling)
        asked_at = time.time()
        final = [Heard(answer, asked_at, float("inf")) for answer in self.client.messages()]
        return judge(self.plan.messages, self.traffic.heard, final, self.fakes)

    def _twilio_has_settled(self):
        if "twilio" not in self.fakes:
            return True
        time.sleep(0.5)
        went_out = {sent.to for sent in self.fakes["twilio"].accepted}
        return not any(answer["to"] in went_out for answer in self.client.messages(state="unknown"))


def add_agent(processes):
    added = processes.run("agent", "add", "crash-run")
    assert added.returncode == 0, added.stderr
    return added.stdout.strip()


def report(run, verdict, seconds):
    def listed(counts):
        return ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "none"

    rows = {
        "database": run.processes.environment["DATABASE_URL"].partition(":")[0],
        "messages": f"{run.plan.messages} (seed {run.plan.seed}, {seconds:.0f} s)",
        "answers checked": len(run.traffic.heard) + verdict.states.total(),
        "HTTP errors, asked again": listed(Counter(f"{status}:" for status in run.traffic.errors)),
        **dict(sorted(run.blows.items())),
        "acceptances": listed(verdict.acceptances),
        "final states": listed(verdict.states),
        **{name.replace("_", " "): len(cases) for name, cases in verdict.broken.items()},
        "unknowns": verdict.states["unknown"],
        "went out, answer lost": listed(verdict.unanswered),
        "went out, still unknown": listed(verdict.unsettled),
    }
    return "\n".join(f"{name:<34}{value}" for name, value in rows.items())


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--pauses", type=int, default=5, help="Times that a process group is stopped past its lease.")
    parser.add_argument("--database-restarts", type=int, default=0, help="Runs on a private PostgreSQL cluster.")
    parser.add_argument("--providers", nargs="+", choices=PROVIDERS, default=["infrai"], help="In failover order.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--delete-the-claim", action="store_true", help="Break smsguard, to see the count catch it.")
    options = vars(parser.parse_args())
    return Plan(settings=DELETE_THE_CLAIM if options.pop("delete_the_claim") else {}, **options)


def main():
    plan = read_options()
    # Unwinds like Ctrl-C, so that no server or scratch database is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Shuts out the developer's own provider accounts and data folder.
    import_module("tests.settings")
    folder, started = Path(tempfile.mkdtemp(prefix="smsguard-crash-")), time.monotonic()
    print(f"The processes' logs are in {folder}", flush=True)
    with ExitStack() as stack:
        cluster, url = None, f"sqlite:///{folder}/ledger.sqlite3"
        if plan.database_restarts:
            cluster = stack.enter_context(PrivateCluster())
            url = cluster.url
        elif os.environ.get("DATABASE_URL", "").startswith("postgres"):
            url = stack.enter_context(scratch_database())
        processes = stack.enter_context(Processes(folder, {"DATABASE_URL": url}))
        run = CrashRun(plan, processes, add_agent(processes), cluster)
        verdict = run.play()
    print(report(run, verdict, time.monotonic() - started))
    broken = {name: cases[:3] for name, cases in verdict.broken.items() if cases}
    if broken:
        sys.exit(f"Broken promises, with their first cases: {broken}")
    if verdict.unsettled["twilio"] > verdict.unanswered["twilio"] / 100:
        sys.exit("Under 99% of the texts that Twilio accepted without an answer were settled.")


if __name__ == "__main__":
    main()
