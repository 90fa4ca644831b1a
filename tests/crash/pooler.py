"""PgBouncer in transaction mode on loopback, as hosted PostgreSQL is often handed out."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tests.crash.relay import address_of, through
from tests.support.processes import eventually, free_port

# Backends are few and used in turn, so that anything kept in a session goes missing at once.
CONFIGURATION = """
[databases]
* = host={host} port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {folder}/users.txt
pool_mode = transaction
default_pool_size = 5
max_client_conn = 500
server_round_robin = 1
"""


class Pooler:
    def __init__(self, url):
        self._target, self._port = url, free_port()
        self.url = through(url, self._port)

    def __enter__(self):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "This test needs PgBouncer: install the package pgbouncer."
        self._folder = folder = Path(tempfile.mkdtemp(prefix="smsguard-pgbouncer-"))
        login, (host, server_port) = urlsplit(self._target), address_of(self._target)
        (folder / "users.txt").write_text(f'"{unquote(login.username)}" "{unquote(login.password or "")}"\n')
        configuration = CONFIGURATION.format(host=host, server_port=server_port, port=self._port, folder=folder)
        (folder / "pgbouncer.ini").write_text(configuration)
        # PgBouncer refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        self._process = subprocess.Popen([program, "--quiet", folder / "pgbouncer.ini"], user=user)
        eventually(self._is_listening)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def _is_listening(self):
        assert self._process.poll() is None, "PgBouncer did not start"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
            return True
        return False
