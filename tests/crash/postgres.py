"""A PostgreSQL cluster of our own on loopback, which may be crashed without harm to anyone."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.processes import free_port


def programs():
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if shutil.which("pg_config"):
        folders.insert(0, Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip()))
    found = next((folder for folder in folders if (folder / "initdb").exists()), None)
    assert found, "Restarting PostgreSQL needs its server programs: install them, with pg_config on the PATH."
    return found


class PrivateCluster:
    def __init__(self):
        self._programs = programs()
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._port = free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self._port}/postgres"

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="smsguard-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        self._start()
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "--mode=immediate")
        shutil.rmtree(self._folder)

    def restart(self, mode):
        """The mode "fast" is an orderly restart; "immediate" is a crash, with recovery from the log."""
        self._run("pg_ctl", "stop", f"--mode={mode}")
        self._start()

    def _start(self):
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "--log=server.log", "--options", options)

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata", self._folder / "data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
