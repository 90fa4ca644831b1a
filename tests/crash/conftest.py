import os

import pytest

from tests.crash.client import Client

if not os.environ.get("DATABASE_URL", "").startswith("postgres"):
    collect_ignore_glob = ["test_postgres_*.py"]


@pytest.fixture
def serve(processes, caller, infrai):
    """Starts `smsguard serve` on the Infrai fake, and gives the process and an agent's client for it."""
    clients = []

    def start(*arguments, **settings):
        server = processes.serve("--processes", 1, *arguments, **infrai.env, **settings)
        clients.append(Client(server.url, caller.key))
        return server, clients[-1]

    yield start
    for client in clients:
        client.close()
