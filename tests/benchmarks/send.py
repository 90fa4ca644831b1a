"""The send path beside the plain port, and under each load that the figures page quotes.

uv run python -m tests.benchmarks.send [--seconds 5] [--rounds 9] [SCENARIO ...]
"""

import argparse
import itertools
import multiprocessing
import statistics
import threading
import time
from functools import partial

from tests.benchmarks import rig, send_seed
from tests.benchmarks.quick_provider import quick_provider

TURN = 2
REAL_LATENCY = 0.641
WAITING_LIMIT = 256 / REAL_LATENCY


def versus(provider, options):
    """The two take short turns, each with the other frozen, so that both meet the same machine."""
    for agents in options.agents:
        with rig.baseline(provider) as plain, rig.smsguard(provider, *options.serve.split(), agents=agents) as ours:
            plain.agents = agents
            for name in ("fresh_sends", "repeats", "refusals"):
                print(f"{agents} agents, {name}: {_compare(ours, plain, name, options.rounds)}", flush=True)


def _compare(ours, plain, name, rounds):
    turns = [(target, other, getattr(target, name)()) for target, other in ((ours, plain), (plain, ours))]
    pairs = [[_alone(*turn) for turn in turns] for _ in range(rounds)]
    ours_rate, plain_rate = (statistics.median(rates) for rates in zip(*pairs, strict=True))
    ratios = sorted(a / b for a, b in pairs)
    spread = f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return f"{ours_rate:.0f}/s against {plain_rate:.0f}/s, {spread}"


def _alone(target, other, measure):
    with other.frozen():
        return measure(seconds=TURN, warm_up=0.5)


def slow_provider(provider, options):
    provider.latency.value = REAL_LATENCY
    with rig.smsguard(provider, *options.serve.split()) as target:
        rate = target.load(rig.fresh(), callers=256, seconds=20 * REAL_LATENCY, warm_up=3).rate("sent")
        print(f"256 waiting callers: {rate:.0f}/s, {rate / WAITING_LIMIT:.0%} of the limit")
        result = target.load(rig.fresh(wait=False), callers=16, seconds=options.seconds)
        print(f"16 callers, no wait: median {result.median_ms():.1f} ms at {result.rate('queued'):.0f}/s")
    with rig.smsguard(provider, *options.serve.split(), SMSGUARD_MAX_IN_FLIGHT="1024") as target:
        counts, seconds = [], 2 * options.seconds
        for delay in (2, 2 + seconds):
            threading.Timer(delay, lambda: counts.append(provider.accepted.value)).start()
        admitted = target.load(rig.fresh(wait=False), callers=256, seconds=seconds + 1, warm_up=2).rate("queued")
        handed = (counts[1] - counts[0]) / seconds
        share = f"{handed / WAITING_LIMIT:.2f}x the waiting limit"
        print(f"256 callers, no wait: {handed:.0f}/s handed over, {share}, while admitting {admitted:.0f}/s")
    provider.latency.value = 0


def batch(provider, options):
    with rig.smsguard(provider, *options.serve.split()) as target:
        waiting = target.fresh_sends()(seconds=options.seconds)
        single = target.load(rig.fresh(wait=False), callers=16, seconds=options.seconds).rate("queued")
    with rig.smsguard(provider, *options.serve.split()) as target:
        batches = ({"messages": list(itertools.islice(rig.fresh(), 100))} for _ in itertools.count())
        batched = target.load(batches, route="batch", callers=16, seconds=options.seconds).rate("queued")
    print(f"batches of 100: {batched:.0f}/s, {batched / waiting:.1f}x single calls ({waiting:.0f}/s)")
    print(f"and {batched / single:.1f}x single calls that do not wait ({single:.0f}/s)")


def flood(provider, options):
    """One agent's single sends, while another calls as fast as it can."""
    batches = ({"messages": list(itertools.islice(rig.fresh(), 100))} for _ in itertools.count())
    for name, bodies, route, callers in (("64 callers", rig.fresh(), "send", 64), ("batches", batches, "batch", 16)):
        with rig.smsguard(provider, *options.serve.split(), agents=2) as target:
            flooder, bystander = (rig.Target(target.server, key) for key in target.key)
            # A process of its own, so that making the flood does not delay the timing of the single sends.
            load = partial(flooder.load, bodies, route=route, callers=callers, seconds=2 * options.seconds + 1)
            flooding = multiprocessing.get_context("fork").Process(target=load)
            flooding.start()
            own = (body | {"to": body["to"].replace("+1415", "+1212")} for body in rig.fresh())
            result = bystander.load(own, callers=1, seconds=2 * options.seconds)
            flooding.join()
        times = f"median {result.median_ms():.0f} ms, p99 {result.p99_ms():.0f} ms"
        print(f"single sends beside a flood of {name}: {times}, at {result.rate('sent'):.0f}/s", flush=True)


def sqlite(provider, options):
    with rig.smsguard(provider, *options.serve.split(), sqlite=True) as target:
        rate = target.fresh_sends()(seconds=options.seconds, callers=64)
    print(f"SQLite, 64 callers: {rate:.0f}/s, every answer `sent`")


def full_ledger(provider, options):
    def rate(target):
        return statistics.median(target.fresh_sends()(seconds=TURN) for _ in range(options.rounds))

    with rig.smsguard(provider, *options.serve.split()) as target:
        empty = rate(target)
        send_seed.copy_accepted(target.database, 1_000_000)
        stored = rate(target)
        send_seed.copy_as_backlog(target.database, 100_000)
        backlog = rate(target)
    print(f"empty: {empty:.0f}/s; 1,000,000 stored: {stored / empty:.0%}; and 100,000 waiting: {backlog / empty:.0%}")


def idle(provider, options):
    for name, on_sqlite in (("PostgreSQL", False), ("SQLite", True)):
        with rig.smsguard(provider, *options.serve.split(), sqlite=on_sqlite) as target:
            time.sleep(10)
            before = target.cpu_seconds()
            time.sleep(60)
            print(f"idle on {name}: {(target.cpu_seconds() - before) / 60:.1%} of a core, {target.memory_mb():.0f} MB")


def soak(provider, options):
    with rig.smsguard(provider, *options.serve.split()) as target:
        for minute in range(1, options.minutes + 1):
            print(f"minute {minute}: {target.fresh_sends()(seconds=59):.0f}/s, {target.memory_mb():.0f} MB", flush=True)
        print(f"on disk: {send_seed.bytes_per_message(target.database):,} bytes a message, with indexes and events")


SCENARIOS = {run.__name__: run for run in (versus, slow_provider, batch, flood, sqlite, full_ledger, idle, soak)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)} (default: versus)")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--minutes", type=int, default=60, help="For the soak.")
    parser.add_argument("--agents", type=lambda given: list(map(int, given.split(","))), default=[1, 100, 1000])
    parser.add_argument("--serve", default="", help="More arguments for `smsguard serve`.")
    options = parser.parse_args()
    with quick_provider() as provider:
        for name in options.scenarios or ["versus"]:
            SCENARIOS[name](provider, options)


if __name__ == "__main__":
    main()
