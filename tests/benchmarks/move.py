"""Times `smsguard backup` and `smsguard move` on a large SQLite ledger, with their peak memory.

DATABASE_URL=postgres://… python -m tests.benchmarks.move [--messages 1000000]

Each message has an attempt and a receipt, and every two share a run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from tests.benchmarks.scratch import scratch_database


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    messages = parser.parse_args().messages
    with tempfile.TemporaryDirectory() as folder, scratch_database() as url:
        environment = os.environ | {
            "SMSGUARD_DATABASE_URL": f"sqlite:///{folder}/ledger.sqlite3",
            "DATABASE_URL": f"sqlite:///{folder}/ledger.sqlite3",
            "SMSGUARD_DATA_DIR": folder,
            "SMSGUARD_ENV_FILE": os.devnull,
            "DJANGO_SETTINGS_MODULE": "tests.settings",
        }
        for preparation in (["tests.benchmarks.upgrade", "--fill", f"--messages={messages}"], ["smsguard", "migrate"]):
            subprocess.run([sys.executable, "-m", *preparation], env=environment, check=True, stdout=subprocess.DEVNULL)
        for arguments in (["backup", f"{folder}/backup.sqlite3"], ["move", url]):
            print(f"{arguments[0]} of {messages:,} messages: {measure(arguments, environment)}", flush=True)


def measure(arguments, environment):
    started = time.perf_counter()
    command = subprocess.Popen([sys.executable, "-m", "smsguard", *arguments], env=environment, stdout=sys.stderr)
    _, status, usage = os.wait4(command.pid, 0)
    assert status == 0
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s, {cpu:.1f} s of its own CPU, at most {usage.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    main()
