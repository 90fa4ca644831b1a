"""One real server for a whole module, with the Infrai fake as its provider. Each test has its own agent."""

from dataclasses import dataclass

import pytest

from tests.fakes.infrai import FakeInfrai
from tests.fakes.script import accept
from tests.support.caller import Caller
from tests.support.processes import Process, Processes, database_url


@dataclass
class Live:
    server: Process
    provider: FakeInfrai
    caller: Caller

    @property
    def url(self):
        return self.server.url

    @property
    def texts(self):
        return [sent.text for sent in self.provider.accepted]


@pytest.fixture(scope="module")
def module_server(_database, tmp_path_factory):
    environment = {"DATABASE_URL": database_url(), "SMSGUARD_PROVIDER_TIMEOUT": "120"}
    with FakeInfrai() as provider, Processes(tmp_path_factory.mktemp("server"), environment | provider.env) as started:
        yield started.serve("--no-worker", "--processes", 1), provider


@pytest.fixture
def live(module_server, add_agent):
    server, provider = module_server
    provider.calls.clear()
    provider.accepted.clear()
    provider.always(accept())
    return Live(server, provider, add_agent())
