import pytest

from tests.api.serving import live, module_server  # noqa: F401
from tests.clients.conftest import built, gate  # noqa: F401


@pytest.fixture(autouse=True)
def _environment(live, gate, monkeypatch):  # noqa: F811
    """Points the recipes at the live server, through the gate, with every framework's tracing off."""
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("SMSGUARD_KEY", live.caller.key)
    monkeypatch.setenv("SMSGUARD_URL", gate.url)
    monkeypatch.setattr("smsguard_client.transport.FIRST_PAUSE", 0.001)
