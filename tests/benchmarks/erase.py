"""Times the erasure of one person in a large ledger, on the PostgreSQL server that DATABASE_URL names.

python -m tests.benchmarks.erase [--messages 1000000]
"""

import argparse
import time

from django.db import connection

from tests.benchmarks import console_seed
from tests.benchmarks.scratch import scratch_database, use_in_this_process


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
        for last_digit in "123":
            measure(f"+1415201234{last_digit}", count)
        connection.close()


def measure(number, count):
    from ledger.recipients import privacy

    started = time.perf_counter()
    done = privacy.erase(number, channel="sms", by="benchmark")
    print(f"{done.messages} of {count:,} messages erased in {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
