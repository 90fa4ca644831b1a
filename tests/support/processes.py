"""Real smsguard processes on loopback. Each is a process group of its own, so none outlives its test."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from urllib.parse import quote

import httpx
from django.db import connection

# CI points this at an environment into which the package was installed, to test it outside the checkout.
PYTHON = os.environ.get("INSTALLED_PYTHON", sys.executable)


def database_url():
    config = connection.settings_dict
    if connection.vendor == "sqlite":
        return f"sqlite:///{config['NAME']}"
    login = f"{quote(config['USER'], safe='')}:{quote(config['PASSWORD'], safe='')}"
    return f"postgres://{login}@{quote(config['HOST'], safe='')}:{config['PORT'] or 5432}/{config['NAME']}"


def free_port():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        return sock.getsockname()[1]


def eventually(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


class Process:
    def __init__(self, command, environment, log):
        self.log = log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                command, env=environment, cwd=log.parent, stdout=output, stderr=output, start_new_session=True
            )
        self.pid = self.popen.pid
        self.url = None

    @property
    def output(self):
        return self.log.read_text()

    def wait_until_serving(self):
        def serving():
            assert self.popen.poll() is None, self.output
            with suppress(httpx.TransportError):
                return httpx.get(f"{self.url}/healthz").status_code == 200 and "is serving" in self.output
            return False

        eventually(serving)
        return self

    def signal_group(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def stop(self):
        self.popen.terminate()
        return self.popen.wait(60)

    def kill(self):
        self.signal_group(signal.SIGKILL)
        self.popen.wait()


class Processes:
    """`environment` applies to all that it starts; keyword arguments add settings to one."""

    def __init__(self, folder, environment):
        self.folder = folder
        self.environment = os.environ | environment
        self.started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()

    def start(self, *arguments, **settings):
        log = self.folder / f"{arguments[0]}-{len(self.started)}.log"
        self.started.append(Process(self._command(arguments), self.environment | settings, log))
        return self.started[-1]

    def start_server(self, *arguments, port=None, web_processes=1, **settings):
        """One web process unless it is told otherwise, so that a test does not depend on the machine's cores."""
        port, count = port or free_port(), ["--processes", web_processes] if web_processes else []
        server = self.start("serve", "--port", port, *count, *arguments, **settings)
        server.url = f"http://127.0.0.1:{port}"
        return server

    def serve(self, *arguments, **settings):
        return self.start_server(*arguments, **settings).wait_until_serving()

    def run(self, *arguments, **settings):
        environment = self.environment | settings
        return subprocess.run(
            self._command(arguments), env=environment, cwd=self.folder, capture_output=True, text=True, timeout=120
        )

    def _command(self, arguments):
        return [PYTHON, "-m", "smsguard", *map(str, arguments)]
