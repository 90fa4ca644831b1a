"""Two web servers and two workers on one database, under a supervisor that restarts whatever has exited."""

import signal
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.crash import anatomy
from tests.support.processes import Processes, eventually, free_port


class Member:
    def __init__(self, processes, *arguments, **settings):
        self._processes, self._arguments, self._settings = processes, arguments, settings
        self.port = free_port() if arguments[0] == "serve" else None
        self.url = self.port and f"http://127.0.0.1:{self.port}"
        self.has_worker = "--no-worker" not in arguments
        self._former, self._thaw = [], None

    def start(self):
        # Not left to `processes` to end: in a long run, the id of a group that has gone is soon a stranger's.
        folder = Path(tempfile.mkdtemp(prefix=f"{time.strftime('%H%M%S')}-", dir=self._processes.folder))
        port = ("--port", self.port) if self.port else ()
        self.process = Processes(folder, self._processes.environment).start(*self._arguments, *port, **self._settings)

    def end(self):
        if self._thaw:
            self._thaw.cancel()
        for process in (self.process, *self._former):
            process.kill()

    def supervise(self):
        if self.process.popen.poll() is not None:
            self._former.append(self.process)
            self.start()
        self._former = [former for former in self._former if anatomy.living(former)]

    @property
    def orphans(self):
        return [member for former in self._former for member in anatomy.living(former)]

    def is_ready(self):
        if self._thaw and self._thaw.is_alive():
            return False
        return (not self.has_worker or anatomy.sentinel(self.process)) and (not self.url or self._is_serving())

    def _is_serving(self):
        with suppress(httpx.TransportError):
            return anatomy.web_worker(self.process) and httpx.get(f"{self.url}/healthz", verify=False).is_success
        return False

    def freeze(self, seconds):
        self.process.signal_group(signal.SIGSTOP)
        self._thaw = threading.Timer(seconds, self.process.signal_group, [signal.SIGCONT])
        self._thaw.start()

    def victims(self):
        """What can be killed here, and how to find it."""
        found = {"process group": lambda: anatomy.living(self.process)}
        parts = {"web worker": anatomy.web_worker, "serve parent": anatomy.parent} if self.url else {}
        if self.has_worker:
            parts |= {"draining worker": anatomy.draining_worker, "sentinel": anatomy.sentinel}
            parts["webhook poster"] = anatomy.webhook_poster
            found["idle cluster process"] = lambda: anatomy.others_in_cluster(self.process)[:1]
        return found | {name: lambda find=find: [find(self.process)] for name, find in parts.items()}

    def kill(self, victim):
        """Returns whether there was such a process to kill."""
        found = [member for member in self.victims()[victim]() if member]
        if victim == "process group":
            self.process.kill()
        for member in found:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        return bool(found)


class Fleet:
    def __init__(self, processes, **settings):
        commands = [("serve", "--processes", 1), ("serve", "--processes", 1, "--no-worker"), ("qcluster",)]
        self.members = [Member(processes, *command, **settings) for command in commands]
        self.urls = [member.url for member in self.members if member.url]

    def __enter__(self):
        for member in self.members:
            member.start()
        return self

    def __exit__(self, *_):
        for member in self.members:
            member.end()

    def wait_for(self, condition, timeout=180):
        def supervised():
            for member in self.members:
                member.supervise()
            return condition()

        return eventually(supervised, timeout)

    def wait_until_whole(self):
        self.wait_for(lambda: all(member.is_ready() and not member.orphans for member in self.members))
