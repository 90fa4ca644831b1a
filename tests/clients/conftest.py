import asyncio
import inspect
from types import SimpleNamespace

import pytest
from smsguard_client import AsyncClient, AsyncRun, AsyncTools, Client, verify_webhook

from tests.api.serving import live, module_server  # noqa: F401
from tests.clients import typescript
from tests.clients.gate import Gate


class OnLoop:
    """An async object, called as its blocking twin is, on a real event loop."""

    def __init__(self, runner, target):
        self._runner, self._target = runner, target

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._target, name)(*arguments, **options)
            if inspect.isasyncgen(result):
                return iter(lambda: self._runner.run(_next(result)), None)
            if isinstance(result, AsyncRun | AsyncTools):
                return OnLoop(self._runner, result)
            return self._runner.run(result) if inspect.iscoroutine(result) else result

        return call


async def _next(events):
    return await anext(events, None)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return typescript.build(tmp_path_factory.mktemp("typescript"))


@pytest.fixture(params=["Blocking", "Async", "Node"])
def library(request, monkeypatch):
    """Each client, behind the blocking one's interface."""
    monkeypatch.setattr("smsguard_client.transport.FIRST_PAUSE", 0.001)
    if request.param == "Blocking":
        yield SimpleNamespace(client=Client, verify_webhook=verify_webhook)
    elif request.param == "Async":
        with asyncio.Runner() as runner:
            client = lambda *arguments, **options: OnLoop(runner, AsyncClient(*arguments, **options))  # noqa: E731
            yield SimpleNamespace(client=client, verify_webhook=verify_webhook)
    else:
        with typescript.start_driver(request.getfixturevalue("built")) as driver:
            yield typescript.InNode(driver)
            driver.kill()


@pytest.fixture
def gate(live):  # noqa: F811
    with Gate(live.url) as opened:
        yield opened


@pytest.fixture
def client(library, gate, live):  # noqa: F811
    """A live agent's, which tries each call twice."""
    return library.client(gate.url, live.caller.key, retries=1)


@pytest.fixture
def run(client):
    return client.run("ticket-8842")


@pytest.fixture
def in_sandbox(library, gate, add_agent):
    return library.client(gate.url, add_agent(sandbox=True).key, retries=1)
