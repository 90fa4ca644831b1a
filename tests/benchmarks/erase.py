"""Times the erasure of one person in a large ledger, on the PostgreSQL server that DATABASE_URL names.

python -m tests.benchmarks.erase [--messages 1000000]
"""

import argparse
import tempfile
from pathlib import Path

from django.db import connection

from tests.benchmarks import console_seed
from tests.benchmarks.console_rig import logged_in, report
from tests.benchmarks.scratch import scratch_database, use_in_this_process
from tests.support.processes import Processes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    count = parser.parse_args().messages
    with scratch_database() as url:
        use_in_this_process(url)
        console_seed.messages(count)
        console_seed.history(count)
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
        print(f"{count:,} messages")
        measure(people())
        connection.close()


def people():
    """People with a few messages each. None is held, since the runs' counts of held messages are not seeded."""
    from ledger.models import Message

    held = Message.objects.filter(state="held").values("recipient")
    oldest = Message.objects.exclude(recipient__in=held).exclude(recipient="").order_by("id")
    return iter(set(oldest.values_list("recipient", flat=True)[:20]))


def measure(numbers):
    from ledger.recipients import privacy

    def erase():
        return privacy.erase(next(numbers), channel="sms", by="benchmark")

    def in_the_console():
        page = f"/admin/recipient/erase/?channel=sms&to=%2B{next(numbers)[1:]}"
        return operator.submit(page, note="Asked", understood="on")

    def by_command():
        return processes.run("erase", next(numbers), "--yes").stdout

    report("Erasure alone", erase, expect="Erased", times=5)
    with logged_in() as operator:
        report("In the console, with the form and the page that follows", in_the_console, expect="Erased", times=5)
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder), {}) as processes:
        report("`smsguard erase`", by_command, expect="Erased", times=3)
        report("Of that, starting a command", lambda: processes.run("agent", "list").stdout, expect="agent-0", times=3)


if __name__ == "__main__":
    main()
