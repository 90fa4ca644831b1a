"""A real server on a large ledger, an operator who is logged in to it, and a stopwatch."""

import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.benchmarks.console_seed import seed
from tests.benchmarks.quick_provider import quick_provider
from tests.benchmarks.rig import LIMITS, Target
from tests.benchmarks.scratch import scratch_database, use_in_this_process
from tests.support.processes import Processes

METRICS_TOKEN = "for-the-benchmark-only"


class Operator(httpx.Client):
    def __init__(self, server):
        from ledger.actions import users

        super().__init__(base_url=server.url, follow_redirects=True, timeout=600)
        self.server = Target(server)
        name = f"operator-{server.pid}"
        self.submit("/admin/login/", username=name, password=users.add(name, "operator", by="benchmark"))

    def read(self, path):
        return self.get(path, follow_redirects=False).raise_for_status().text

    def submit(self, path, page=None, files=None, **typed):
        """Send a form's hidden fields with what was typed, and load the page that follows."""
        from tests.ledger.admin.console import hidden_fields

        fields = hidden_fields(page or self.read(path)) | typed
        return self.post(path, data=fields, files=files).raise_for_status().text


def report(what, act, *, expect="", times=1):
    """Prints the median time. `expect` is what the answer says if the work was done."""
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        answer = act()
        taken.append(time.perf_counter() - started)
        assert expect in str(answer), f"{what}: the answer does not say {expect!r}"
    print(f"{statistics.median(taken) * 1000:>9,.0f} ms  {what}", flush=True)
    return answer


@contextmanager
def logged_in():
    """With no worker, so that whatever is queued stays queued."""
    with quick_provider() as provider, tempfile.TemporaryDirectory() as folder:
        environment = LIMITS | provider.env | {"SMSGUARD_METRICS_TOKEN": METRICS_TOKEN}
        with Processes(Path(folder), environment) as processes:
            yield Operator(processes.serve("--no-worker"))


def main(*parts):
    size = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with scratch_database() as url:
        use_in_this_process(url)
        seed(size)
        print(f"{size:,} messages")
        with logged_in() as operator:
            for part in parts:
                part(operator)
