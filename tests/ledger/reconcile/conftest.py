from datetime import UTC, datetime

import pytest

from tests.fakes.infrai import FakeInfrai

NOON = datetime(2030, 3, 1, 12, tzinfo=UTC)


@pytest.fixture
def infrai(configure, clock, settings):
    """On the test's clock, far from midnight, with a bill that is up to date."""
    clock.set(NOON)
    settings.SMSGUARD_BILL_LAG = 0
    with FakeInfrai(honour_keys=True, clock=lambda: clock.now().timestamp()) as fake:
        configure(fake.env)
        yield fake


@pytest.fixture
def caller(add_agent, infrai):
    return add_agent(run_budget=10_000, daily_limit=10_000)
