"""smsguard and the baseline as real servers, each on a scratch database, and the requests that load them."""

import itertools
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

import tests.settings  # noqa: F401  (keeps real providers' settings out of the environment)
from tests.benchmarks import load
from tests.benchmarks.scratch import scratch_database
from tests.support.processes import Process, Processes, eventually, free_port

ROOT = Path(__file__).parents[2]
# Every guard still runs; the day's limit is only raised so that the load is sent and not held.
LIMITS = {"SMSGUARD_DAILY_LIMIT": "1000000000"}
ADD_AGENTS = (
    "from ledger.actions import agents\nfor n in range({}): print(agents.add(f'agent-{{n}}', by='benchmark')[1])"
)
_serial = itertools.count()


def fresh(**more):
    """The costliest kind of send: each has a run, a recipient and a text of its own."""
    for index in _serial:
        yield {
            "run_id": f"ticket-{index}",
            "step_id": "notify",
            "purpose": "escalation",
            "to": f"+1415{2_000_000 + index}",
            "text": f"Ticket {index} has been escalated to the on-call engineer.",
            **more,
        }


class Target:
    def __init__(self, server, key="none", database=None):
        self.server, self.key, self.database = server, key, database
        self.agents = 1 if isinstance(key, str) else len(key)

    def load(self, bodies, *, route="send", **options):
        return load.run(f"{self.server.url}/v1/sms/{route}", self.key, bodies, **options)

    def send_all(self, bodies):
        result = self.load(bodies, callers=8, seconds=600, warm_up=0)
        assert result.statuses == {"sent": len(bodies)}, result.statuses

    def meter(self, bodies, status):
        """A function that applies the load, and gives the answers a second."""
        return lambda callers=16, **options: self.load(bodies, callers=callers, **options).rate(status)

    def fresh_sends(self):
        return self.meter(fresh(), "sent")

    def repeats(self):
        self.send_all(originals := list(itertools.islice(fresh(), max(500, 2 * self.agents))))
        reworded = [body | {"text": "It has been escalated!"} for body in originals]
        return self.meter(itertools.cycle(reworded), "already_sent")

    def refusals(self):
        runs = [f"spent-{next(_serial)}" for _ in range(max(100, self.agents))]
        self.send_all([body | {"run_id": run} for run, body in zip(runs * 5, fresh(), strict=False)])
        extra = (body | {"run_id": run} for run, body in zip(itertools.cycle(runs), fresh(), strict=False))
        return self.meter(extra, "budget_exhausted")

    @contextmanager
    def frozen(self):
        self.server.signal_group(signal.SIGSTOP)
        try:
            yield
        finally:
            self.server.signal_group(signal.SIGCONT)

    def family(self):
        parent = psutil.Process(self.server.pid)
        return [parent, *parent.children(recursive=True)]

    def memory_mb(self):
        """Proportional set size, which counts the pages that forks share once."""
        return sum(process.memory_full_info().pss for process in self.family()) / 1e6

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.family())


@contextmanager
def smsguard(provider, *arguments, sqlite=False, agents=1, **settings):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        database = "" if sqlite else stack.enter_context(scratch_database())
        environment = {"DATABASE_URL": database, "SMSGUARD_DATA_DIR": folder} | LIMITS | provider.env | settings
        processes = stack.enter_context(Processes(Path(folder), environment))
        keys = [processes.run("agent", "add", "benchmark").stdout.strip()]
        if agents > 1:
            keys += processes.run("shell", "--no-imports", "-c", ADD_AGENTS.format(agents - 1)).stdout.split()
            assert len(keys) == agents
        server = processes.serve(*arguments, web_processes=None)
        eventually(lambda: httpx.get(f"{server.url}/healthz").json()["worker"] == "running")
        yield Target(server, keys[0] if agents == 1 else keys, database)


@contextmanager
def baseline(provider):
    with tempfile.TemporaryDirectory() as folder, scratch_database() as database:
        processes = Processes(Path(folder), {"DATABASE_URL": database, "PYTHONPATH": str(ROOT)} | provider.env)
        subprocess.run([sys.executable, "-m", "tests.benchmarks.plain_port"], env=processes.environment, check=True)
        address, workers = f"127.0.0.1:{free_port()}", str(psutil.cpu_count())
        command = [sys.executable, "-m", "gunicorn", "tests.benchmarks.plain_port:application", "--bind", address]
        command += ["--workers", workers, "--threads", "8", "--preload", "--reuse-port"]
        server = Process(command, processes.environment, Path(folder) / "gunicorn.log")
        server.url = f"http://{address}"
        try:
            eventually(lambda: _answers(server.url))
            yield Target(server)
        finally:
            server.kill()


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url).status_code == 404
    return False
