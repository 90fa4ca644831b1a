import os
import shutil

import pytest
from django.apps import apps
from django.db import connection, transaction

from ledger.actions import agents
from ledger.models import Agent
from ledger.providers import registry
from tests.fakes.infrai import FakeInfrai
from tests.support.caller import Caller
from tests.support.clock import Clock
from tests.support.processes import Processes, database_url

PROGRAMS = {
    "chromium": ["tests/browser/", "test_docs_page.py"],
    "node": ["[Node"],
    "mcp-remote": ["test_mcp_remote.py"],
}


@pytest.fixture(scope="session")
def _database(django_db_setup, django_db_blocker):
    yield
    if connection.vendor == "postgresql":
        # The group commit's thread keeps its connection, which would stop the database being dropped.
        with django_db_blocker.unblock(), connection.cursor() as cursor:
            cursor.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )


@pytest.fixture
def db(_database, django_db_blocker):
    """Replaces pytest-django's: the ledger really commits, from its own thread, so tests cannot roll back."""
    with django_db_blocker.unblock():
        yield
        connection.close_if_unusable_or_obsolete()
        with transaction.atomic(), connection.cursor() as cursor:
            for model in apps.get_models(include_auto_created=True):
                if model._meta.db_table not in ("auth_permission", "django_content_type"):
                    cursor.execute(f'DELETE FROM "{model._meta.db_table}"')


@pytest.fixture
def configure(settings):
    """Add provider settings in this process: `configure(fake.env, INFRAI_SEND_RATE="5")`."""

    def add(*environments, **more):
        for environment in (*environments, more):
            settings.SMSGUARD_PROVIDER_SETTINGS = settings.SMSGUARD_PROVIDER_SETTINGS | environment
        registry.forget()

    yield add
    registry.forget()


@pytest.fixture
def infrai(configure):
    with FakeInfrai() as fake:
        configure(fake.env)
        yield fake


@pytest.fixture
def add_agent(db):
    """`add_agent(sandbox=True, run_budget=1)` takes any Agent fields, and gives an in-process Caller."""

    def add(name=None, *, sandbox=False, **fields):
        agent, key = agents.add(name or f"agent-{Agent.objects.count() + 1}", sandbox=sandbox, by="tests")
        caller = Caller(agent, key)
        caller.change(**fields)
        return caller

    return add


@pytest.fixture
def caller(add_agent, infrai):
    """A live agent whose provider is the Infrai fake."""
    return add_agent()


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def processes(db, tmp_path):
    """Starts real servers, workers and commands on the test's database."""
    with Processes(tmp_path, {"DATABASE_URL": database_url()}) as started:
        yield started


def pytest_collection_modifyitems(config, items):
    """Leaves out tests that need a program which pip cannot install. CI installs them all, and leaves out none."""
    if os.environ.get("CI") or not (missing := [name for name in PROGRAMS if not shutil.which(name)]):
        return
    left_out = [item for item in items if any(part in item.nodeid for name in missing for part in PROGRAMS[name])]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def pytest_report_header():
    return [f"{name} is not installed, so its tests are left out" for name in PROGRAMS if not shutil.which(name)]
