from pathlib import Path

import pytest

from tests.api.serving import live, module_server  # noqa: F401
from tests.recipes.gate import Gate

RECIPES = Path(__file__).parents[2] / "docs" / "recipes"


@pytest.fixture
def gate(live, monkeypatch):  # noqa: F811
    """Points the recipes at the live server, through a gate, with every framework's tracing off."""
    monkeypatch.syspath_prepend(RECIPES)
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("SMSGUARD_KEY", live.caller.key)
    with Gate(live.url) as opened:
        monkeypatch.setenv("SMSGUARD_URL", opened.url)
        yield opened
