"""The send path beside the plain port, and under each load that the figures page quotes.

uv run python -m tests.benchmarks.send [--seconds 5] [--rounds 3] [SCENARIO ...]
"""

import argparse
import itertools
import statistics
import threading
import time

from tests.benchmarks import rig, send_seed
from tests.benchmarks.quick_provider import quick_provider

REAL_LATENCY = 0.641
WAITING_LIMIT = 256 / REAL_LATENCY


def versus(provider, options):
    """Each side has the machine to itself, and the two take turns so that both meet the same noise."""
    rates = {}
    for _ in range(options.rounds):
        for side, start in (("plain", rig.baseline), ("smsguard", lambda p: rig.smsguard(p, *options.serve.split()))):
            with start(provider) as target:
                for load in ("fresh_sends", "repeats", "refusals"):
                    rates.setdefault(load, {}).setdefault(side, []).append(getattr(target, load)(options.seconds))
    for load, sides in rates.items():
        ours, plain = statistics.median(sides["smsguard"]), statistics.median(sides["plain"])
        spread = {side: f"{min(values):.0f}-{max(values):.0f}" for side, values in sides.items()}
        print(f"{load}: {ours:.0f}/s against {plain:.0f}/s, {ours / plain:.2f}x {spread}")


def slow_provider(provider, options):
    provider.latency.value = REAL_LATENCY
    with rig.smsguard(provider, *options.serve.split()) as target:
        rate = target.load(rig.fresh(), callers=256, seconds=20 * REAL_LATENCY, warm_up=3).rate("sent")
        print(f"256 waiting callers: {rate:.0f}/s, {rate / WAITING_LIMIT:.0%} of the limit")
        result = target.load(rig.fresh(wait=False), callers=16, seconds=options.seconds)
        print(f"16 callers, no wait: median {result.median_ms():.1f} ms at {result.rate('queued'):.0f}/s")
    with rig.smsguard(provider, *options.serve.split()) as target:
        counts, seconds = [], 2 * options.seconds
        for delay in (2, 2 + seconds):
            threading.Timer(delay, lambda: counts.append(provider.accepted.value)).start()
        admitted = target.load(rig.fresh(wait=False), callers=256, seconds=seconds + 1, warm_up=2).rate("queued")
        handed = (counts[1] - counts[0]) / seconds
        print(
            f"256 callers, no wait: {handed:.0f}/s handed over, {handed / WAITING_LIMIT:.2f}x the waiting limit, while admitting {admitted:.0f}/s"
        )
    provider.latency.value = 0


def batch(provider, options):
    with rig.smsguard(provider, *options.serve.split()) as target:
        waiting = target.fresh_sends(options.seconds)
        single = target.load(rig.fresh(wait=False), callers=16, seconds=options.seconds).rate("queued")
    with rig.smsguard(provider, *options.serve.split()) as target:
        batches = ({"messages": list(itertools.islice(rig.fresh(), 100))} for _ in itertools.count())
        batched = target.load(batches, route="batch", callers=16, seconds=options.seconds).rate("queued")
    print(
        f"batches of 100: {batched:.0f}/s, {batched / waiting:.1f}x single calls ({waiting:.0f}/s), {batched / single:.1f}x those that do not wait ({single:.0f}/s)"
    )


def sqlite(provider, options):
    with rig.smsguard(provider, *options.serve.split(), sqlite=True) as target:
        print(f"SQLite, 64 callers: {target.fresh_sends(options.seconds, callers=64):.0f}/s, every answer `sent`")


def full_ledger(provider, options):
    def rate(target):
        return statistics.median(target.fresh_sends(options.seconds) for _ in range(options.rounds))

    with rig.smsguard(provider, *options.serve.split()) as target:
        empty = rate(target)
        send_seed.copy_accepted(target.database, 1_000_000)
        stored = rate(target)
        send_seed.copy_as_backlog(target.database, 100_000)
        backlog = rate(target)
    print(
        f"empty: {empty:.0f}/s; 1,000,000 stored: {stored / empty:.0%}; and a backlog of 100,000: {backlog / empty:.0%}"
    )


def idle(provider, options):
    for name, on_sqlite in (("PostgreSQL", False), ("SQLite", True)):
        with rig.smsguard(provider, *options.serve.split(), sqlite=on_sqlite) as target:
            time.sleep(10)
            before = target.cpu_seconds()
            time.sleep(60)
            print(f"idle on {name}: {(target.cpu_seconds() - before) / 60:.1%} of a core, {target.memory_mb():.0f} MB")


def soak(provider, options):
    with rig.smsguard(provider, *options.serve.split()) as target:
        for minute in range(1, 11):
            print(f"minute {minute}: {target.fresh_sends(59):.0f}/s, {target.memory_mb():.0f} MB", flush=True)


SCENARIOS = {run.__name__: run for run in (versus, slow_provider, batch, sqlite, full_ledger, idle, soak)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)} (default: versus)")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--serve", default="", help="More arguments for `smsguard serve`.")
    options = parser.parse_args()
    with quick_provider() as provider:
        for name in options.scenarios or ["versus"]:
            SCENARIOS[name](provider, options)


if __name__ == "__main__":
    main()
