"""The CPU that one provider call costs its caller, from `Outbound` to `Answer`, on a warm connection.

uv run python -m tests.benchmarks.provider_call [calls]
"""

import sys
import time

from ledger.providers.base import Outcome
from ledger.providers.infrai import Infrai
from tests.benchmarks.quick_provider import quick_provider
from tests.ledger.providers.entry import configured, outbound

ROUNDS = 5


def cpu_per_call(adapter, calls):
    messages = [outbound() for _ in range(calls)]
    started = time.process_time()
    outcomes = {adapter.send(message).outcome for message in messages}
    seconds = time.process_time() - started
    assert outcomes == {Outcome.ACCEPTED}
    return seconds / calls


def main(calls=2000):
    with quick_provider() as provider:
        adapter = configured(Infrai, provider)
        while adapter.send(outbound()).unreached:
            time.sleep(0.05)
        costs = sorted(cpu_per_call(adapter, calls) * 1e6 for _ in range(ROUNDS))
    print(f"{costs[ROUNDS // 2]:.0f} µs of CPU a call (the rounds ran from {costs[0]:.0f} to {costs[-1]:.0f})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
