"""Providers that call back, and a poller that runs when the test says. Import the fixtures that you need."""

from unittest.mock import patch

import pytest
from django.test import Client

from ledger.models import Attempt, Event
from ledger.receipts import poll
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage

PUBLIC_URL = "https://sms.example.test"
LONG_TEXT = "a" * 400


@pytest.fixture
def twilio(configure, settings):
    settings.SMSGUARD_PUBLIC_URL = PUBLIC_URL
    with FakeTwilio() as fake:
        configure(fake.env)
        yield fake


@pytest.fixture
def vonage(configure, settings):
    settings.SMSGUARD_PUBLIC_URL = PUBLIC_URL
    with FakeVonage() as fake:
        configure(fake.env)
        yield fake


def deliver(callback):
    """Hand a fake's callback to the application in this process, as a proxy would."""
    headers = {name.lower(): value for name, value in callback.headers.items()}
    kind = headers.pop("content-type", "")
    return Client().generic(callback.method, callback.path, callback.body, kind, headers=headers)


def poll_once():
    """One run of the job, with time for every provider's turn however slow the machine is."""
    with patch.multiple(poll, TURN=60, LONGEST_WAIT=120):
        poll.poll_due()


def attempt_of(answer):
    return Attempt.objects.filter(message_id=answer["id"]).latest("number")


def events(kind):
    return list(Event.objects.filter(kind=kind).order_by("id").values_list("data", flat=True))


def reads(fake):
    return [path for method, path in fake.requests if method == "GET"]
