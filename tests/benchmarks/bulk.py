"""How long bulk work keeps another agent's sends waiting on SQLite, where they all share one lock.

python -m tests.benchmarks.bulk [cancel] [erase] [opt_outs] [--messages 10000]
"""

import argparse
import itertools
import sqlite3
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.benchmarks.quick_provider import quick_provider
from tests.benchmarks.rig import LIMITS, fresh
from tests.crash.client import Client
from tests.crash.run import add_agents
from tests.support.processes import Processes

MOST_DELAY = 0.2
BATCH = 100
PERSON = "+16465550142"


def book(client, run, count):
    """Fill a run with texts for tomorrow."""
    bodies = fresh(run_id=run, send_at=(datetime.now(UTC) + timedelta(days=1)).isoformat())
    for _ in range(count // BATCH):
        client.call("/v1/sms/batch", {"messages": list(itertools.islice(bodies, BATCH))})


def cancel(client, processes, folder, count):
    book(client, "cancel", count)

    def work():
        assert len(client.call("/v1/runs/cancel/cancel", {})["cancelled"]) == count

    return f"Cancelling a run of {count:,}", work


def erase(client, processes, folder, count):
    book(client, "erase", count)
    # The guards would let no agent book so many for one person.
    with closing(sqlite3.connect(folder / "smsguard.sqlite3")) as database, database:
        database.execute("UPDATE ledger_message SET recipient = ? WHERE state = 'queued'", [PERSON])

    def work():
        assert f"of which {count:,} had to be stopped" in processes.run("erase", PERSON, "--yes").stdout

    return f"Erasing a person with {count:,} waiting", work


def opt_outs(client, processes, folder, count):
    file = folder / "opt-outs.csv"
    file.write_text("".join(f"+1212{2_000_000 + n}\n" for n in range(10 * count)))

    def work():
        assert f"Imported {10 * count:,} new" in processes.run("opt-outs", "import", str(file)).stderr

    return f"Importing {10 * count:,} opt-outs", work


def sends_during(work, sender):
    """The seconds that each of one caller's sends took while the work went on, and the seconds of the work."""
    taken, bodies, began = [], fresh(), time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not running.done():
            started = time.perf_counter()
            assert sender.call("/v1/sms/send", next(bodies))["status"] == "sent"
            taken.append(time.perf_counter() - started)
            time.sleep(0.02)
        running.result()
    return taken, time.perf_counter() - began


def main():
    loads = {load.__name__: load for load in (cancel, erase, opt_outs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", default=list(loads))
    parser.add_argument("--messages", type=int, default=10_000, help=f"A multiple of {BATCH}.")
    options, delays = parser.parse_args(), []
    with quick_provider() as provider, tempfile.TemporaryDirectory() as folder:
        environment = {"DATABASE_URL": "", "SMSGUARD_DATA_DIR": folder, "MAX_SENDS_PER_RUN": str(options.messages)}
        with Processes(Path(folder), environment | LIMITS | provider.env) as processes:
            keys, url = add_agents(processes, 2).values(), processes.serve().url
            client, sender = (Client(url, key) for key in keys)
            usual = statistics.median(sends_during(lambda: time.sleep(1), sender)[0])
            print(f"A send alone takes {usual * 1000:.0f} ms")
            for name in options.loads:
                what, work = loads[name](client, processes, Path(folder), options.messages)
                taken, seconds = sends_during(work, sender)
                delays.append(max(taken) - usual)
                print(
                    f"{what} takes {seconds:.1f} s. It delays {len(taken)} sends by a median of "
                    f"{(statistics.median(taken) - usual) * 1000:.0f} ms, and at most {delays[-1] * 1000:.0f} ms"
                )
    if max(delays) > MOST_DELAY:
        sys.exit(f"Over the target of {MOST_DELAY} s.")


if __name__ == "__main__":
    main()
