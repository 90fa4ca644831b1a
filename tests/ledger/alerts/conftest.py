import pytest

from tests.fakes.inboxes import FakeSmtp, FakeWebhook


@pytest.fixture
def webhook(db, settings):
    with FakeWebhook() as fake:
        settings.SMSGUARD_ALERT_WEBHOOK, settings.SMSGUARD_PUBLIC_URL = fake.url, "https://sms.example.com"
        yield fake


@pytest.fixture
def smtp(db, settings):
    with FakeSmtp() as fake:
        settings.MAILERS = {"default": {"OPTIONS": {"host": "127.0.0.1", "port": fake.port, "timeout": 10}}}
        settings.SMSGUARD_ALERT_EMAILS = ["ops@example.com", "lead@example.com"]
        yield fake
