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
from tests.crash.followers import Follower, missed_by_webhook, missed_in_feed
from tests.crash.judge import judge
from tests.crash.pooler import Pooler
from tests.crash.postgres import PrivateCluster
from tests.crash.relay import Relay
from tests.crash.traffic import BUDGET, Heard, Traffic
from tests.fakes.infrai import FakeInfrai
from tests.fakes.script import accept, drop, fail_after_accepting, refuse, respond
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage
from tests.fakes.webhooks import Receipts
from tests.support.processes import Processes

TIMEOUT = 2
# So many of the agents follow their feed, and have a webhook.
FOLLOWERS = 3
BLIP = 2
SILENCE = 6
# The providers that can settle an unknown by themselves.
SETTLING = ("twilio", "vonage")
SETTINGS = {
    "MAX_SENDS_PER_RUN": str(BUDGET),
    "SMSGUARD_DAILY_LIMIT": "1000000000",
    "SMSGUARD_PROVIDER_TIMEOUT": str(TIMEOUT),
    "SMSGUARD_RETRY_BASE": "0.2",
    "SMSGUARD_RETRY_CAP": "2",
    # Only ever signed for: the fakes deliver their callbacks to loopback.
    "SMSGUARD_PUBLIC_URL": "http://smsguard.example.com",
}
_BROKEN_PATH = [str(Path(__file__).parent / "deleting_the_claim"), os.environ.get("PYTHONPATH")]
DELETE_THE_CLAIM = {"PYTHONPATH": os.pathsep.join(filter(None, _BROKEN_PATH))}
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
    network_faults: int = 0
    blips: int = 0
    agents: int = 1
    pooler: bool = False
    providers: tuple = ("infrai",)
    seed: int = 1
    # How long to wait, once drained, for receipts and look-ups to settle unknowns.
    settling: float = 120
    # How long to wait, after that, for the last events.
    following: float = 120
    # The weight, beside 99 for all else, of a 500 after accepting.
    lost_answers: int = 1
    settings: dict = field(default_factory=dict)


def misbehave(fake, name, plan, unanswered):
    """Slow enough that a kill finds calls in flight, and wrong in every way for about one call in eight."""
    _, not_now, bad_number = PROVIDERS[name]
    calls = Counter(call.to for call in list(fake.calls))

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
        [behaviour] = chance.choices(*zip(*weights, strict=True))
        if behaviour.accepted and behaviour != accept(**slow):
            unanswered.add(f"+{call.to.lstrip('+')}")
        return behaviour

    fake.always(behave)
    fake.new_state = "delivered" if name == "infrai" else fake.new_state


class CrashRun:
    def __init__(self, plan, processes, cluster=None):
        self.plan, self.processes, self.cluster = plan, processes, cluster
        self.chance = random.Random(plan.seed)
        self.blows, self.unanswered = Counter(), set()

    def play(self):
        with ExitStack() as stack:
            self.fakes = {name: stack.enter_context(PROVIDERS[name][0]()) for name in self.plan.providers}
            agents = add_agents(self.processes, self.plan.agents)
            self.keys = list(agents.values())
            self.fleet = stack.enter_context(Fleet(self.processes, **self._settings(stack)))
            urls = self.fleet.urls
            for name, fake in self.fakes.items():
                misbehave(fake, name, self.plan, self.unanswered)
                fake.deliver_to = urls[1]
            following = list(agents.items())[:FOLLOWERS]
            self.followers = [stack.enter_context(Follower(self.processes, urls, *agent)) for agent in following]
            self.traffic = stack.enter_context(Traffic(urls, self.keys, self.plan.seed))
            self.clients = {key: stack.enter_context(Client(urls[0], key)) for key in self.keys}
            self.fleet.wait_until_whole()
            self._send_under_fire()
            return self._drain_and_count()

    def _settings(self, stack):
        url = self.processes.environment["DATABASE_URL"]
        if self.plan.pooler:
            url = stack.enter_context(Pooler(url)).url
        if self.plan.network_faults:
            self.relay = stack.enter_context(Relay(url))
            url = self.relay.url
        accounts = {name: value for fake in self.fakes.values() for name, value in fake.env.items()}
        chosen = {"SMSGUARD_PROVIDERS": ",".join(self.fakes), "DATABASE_URL": url}
        return SETTINGS | accounts | chosen | self.plan.settings

    def _send_under_fire(self):
        """The messages go in one batch for each blow, so that every blow lands on work in progress."""
        blows = self._kills() + self._pauses() + self._restarts() + [self._blip] * self.plan.blips
        faults = [self._lose_commit_answers, self._cut, self._fall_silent] * self.plan.network_faults
        blows += faults[: self.plan.network_faults]
        self.chance.shuffle(blows)
        batches = len(blows) + 1
        for position, blow in enumerate([*blows, None]):
            batch = range(self.plan.messages * position // batches, self.plan.messages * (position + 1) // batches)
            blow(batch) if blow else self.traffic.ask_for(batch)
            self.fleet.wait_for(self.traffic.is_answered)

    def _kills(self):
        victims = [(member, victim) for member in self.fleet.members for victim in member.victims()]
        self.chance.shuffle(victims)
        chosen = (victims * self.plan.kills)[: self.plan.kills]
        return [lambda batch, pair=pair: self._kill(batch, *pair) for pair in chosen]

    def _pauses(self):
        chosen = (self.fleet.members[::-1] * self.plan.pauses)[: self.plan.pauses]
        return [lambda batch, member=member: self._pause(batch, member) for member in chosen]

    def _restarts(self):
        modes = (["immediate", "fast"] * self.plan.database_restarts)[: self.plan.database_restarts]
        return [lambda batch, mode=mode: self._restart(batch, mode) for mode in modes]

    def _kill(self, batch, member, victim):
        self._get_busy(batch, member)
        self.fleet.wait_for(lambda: member.kill(victim))
        self.blows[f"kill -9 of {victim}"] += 1

    def _pause(self, batch, member):
        self._get_busy(batch, member)
        member.freeze(2 * TIMEOUT + 2)
        self.blows["pause past the lease"] += 1

    def _restart(self, batch, mode):
        self._get_busy(batch, *self.fleet.members)
        self.cluster.restart(mode)
        self.blows[f"{mode} restart of PostgreSQL"] += 1

    def _blip(self, batch):
        self._get_busy(batch, *self.fleet.members)
        for fake in self.fakes.values():
            fake.always(respond(502))
        time.sleep(BLIP)
        for name, fake in self.fakes.items():
            misbehave(fake, name, self.plan, self.unanswered)
        self.blows[f"{BLIP} s of 502s"] += 1

    def _lose_commit_answers(self, batch):
        self.fleet.wait_until_whole()
        chance = random.Random(self.chance.random())
        self.relay.loses_commit_answer = lambda: chance.random() < 0.2
        self.traffic.ask_for(batch)
        self.fleet.wait_for(self.traffic.is_answered)
        self.relay.loses_commit_answer = lambda: False
        self.blows["lost commit answers"] = self.relay.lost_commit_answers

    def _cut(self, batch):
        self._get_busy(batch, *self.fleet.members)
        self.relay.cut()
        self.blows["connections cut"] += 1

    def _fall_silent(self, batch):
        self._get_busy(batch, *self.fleet.members)
        self.relay.fall_silent()
        time.sleep(SILENCE)
        self.relay.fail_over()
        self.blows["connections fell silent"] += 1

    def _get_busy(self, batch, *members):
        self.fleet.wait_for(lambda: all(member.is_ready() for member in members))
        enough = self._calls() + self.chance.uniform(0.1, 0.6) * len(batch)
        self.traffic.ask_for(batch)
        self.fleet.wait_for(lambda: self._calls() >= enough or self.traffic.is_answered())

    def _calls(self):
        return sum(len(fake.calls) for fake in self.fakes.values())

    def _drain_and_count(self):
        self.fleet.wait_until_whole()
        # What is still waiting after that long is counted as lost, as unsettled or as missed.
        self._allow(180, lambda: all(client.is_drained() for client in self.clients.values()))
        self._allow(self.plan.settling, self._has_settled)
        asked_at = time.time()
        answers = {key: self._last_words(client) for key, client in self.clients.items()}
        final = [Heard(answer, asked_at, float("inf")) for own in answers.values() for answer in own]
        verdict = judge(self.plan.messages, self.traffic.heard, final, self.fakes, self.unanswered)
        verdict.excused = bool(self.plan.kills or self.plan.pauses)
        for follower in self.followers:
            self._judge_follower(follower, answers[follower.key], verdict)
        return verdict

    def _allow(self, seconds, condition):
        with suppress(AssertionError):
            self.fleet.wait_for(lambda: condition() or time.sleep(0.5), seconds)

    def _has_settled(self):
        went_out = {
            sent.to.lstrip("+") for name in SETTLING if name in self.fakes for sent in self.fakes[name].accepted
        }
        unknown = (answer for client in self.clients.values() for answer in client.messages(state="unknown"))
        return not went_out or not any(answer["to"].lstrip("+") in went_out for answer in unknown)

    def _last_words(self, client):
        return [client.look(answer) if answer["state"] == "unknown" else answer for answer in client.messages()]

    def _judge_follower(self, follower, final, verdict):
        own = {answer["id"] for answer in final}
        answers = final + [word.answer for word in self.traffic.heard if word.answer["id"] in own]
        self._allow(self.plan.following, lambda: not missed_in_feed(follower.events, answers))
        events = list(follower.events)
        self._allow(self.plan.following, lambda: not missed_by_webhook(events, follower.subscriber.events))
        verdict.missed_in_feed += missed_in_feed(events, answers)
        verdict.missed_by_webhook += missed_by_webhook(events, follower.subscriber.events)


def add_agents(processes, count):
    """Return their keys by name. One command adds them all, since a command for each would take minutes."""
    names = [f"crash-run-{number}" for number in range(count)]
    script = f"from django.core.management import call_command\nfor name in {names}: call_command('agent', 'add', name)"
    added = processes.run("shell", "--verbosity", 0, "--command", script)
    assert added.returncode == 0, added.stderr
    return dict(zip(names, added.stdout.split(), strict=True))


def report(run, verdict, seconds):
    def listed(counts):
        return ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "none"

    rows = {
        "database": run.processes.environment["DATABASE_URL"].partition(":")[0],
        "messages": f"{run.plan.messages} from {run.plan.agents} agents (seed {run.plan.seed}, {seconds:.0f} s)",
        "answers checked": len(run.traffic.heard) + verdict.states.total(),
        "events followed": sum(len(follower.events) for follower in run.followers),
        "HTTP errors, asked again": listed(Counter(f"{status}:" for status in run.traffic.errors)),
        **dict(sorted(run.blows.items())),
        "acceptances": listed(verdict.acceptances),
        "final states": listed(verdict.states),
        **{name.replace("_", " "): len(cases) for name, cases in verdict.broken.items()},
        "unknowns": verdict.states["unknown"],
        "unreached unknowns": len(verdict.unreached_unknowns),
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
    parser.add_argument("--network-faults", type=int, default=0, help="Between smsguard and PostgreSQL.")
    parser.add_argument("--pooler", action="store_true", help="Reach PostgreSQL through PgBouncer.")
    parser.add_argument("--blips", type=int, default=0, help="Times that every provider answers 502 for 2 s.")
    parser.add_argument("--agents", type=int, default=1)
    parser.add_argument("--providers", nargs="+", choices=PROVIDERS, default=["infrai"], help="In failover order.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--delete-the-claim", action="store_true", help="Break smsguard, to see the count catch it.")
    options = vars(parser.parse_args())
    if options.pop("delete_the_claim"):
        # A deleted message has no events to wait for.
        options |= {"settings": DELETE_THE_CLAIM, "following": 0}
    return Plan(**options)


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
        elif plan.network_faults or plan.pooler:
            sys.exit("Network faults and a pooler need PostgreSQL: set DATABASE_URL.")
        processes = stack.enter_context(Processes(folder, {"DATABASE_URL": url}))
        run = CrashRun(plan, processes, cluster)
        verdict = run.play()
    print(report(run, verdict, time.monotonic() - started))
    broken = {name: cases[:3] for name, cases in verdict.broken.items() if cases}
    if broken:
        sys.exit(f"Broken promises, with their first cases: {broken}")
    for name in SETTLING:
        if verdict.unsettled[name] > verdict.unanswered[name] / 100:
            sys.exit(f"Under 99% of the texts that {name} accepted without an answer were settled.")


if __name__ == "__main__":
    main()
