import tomllib
from collections import Counter
from pathlib import Path

import pytest

from ledger.providers import infrai, reasons
from ledger.providers.fcm import adapter as fcm
from ledger.providers.twilio import answers as twilio
from ledger.providers.vonage import answers as vonage

CLASSED = {"twilio": twilio, "vonage": vonage, "infrai": infrai, "fcm": fcm}


@pytest.mark.parametrize("provider", CLASSED)
def test_every_code_that_an_adapter_knows_has_a_reason(provider):
    assert [code for code in CLASSED[provider].CODE_OUTCOMES if not reasons.lookup(provider, code)] == []


def test_no_code_has_two_reasons():
    rows = tomllib.loads(Path(reasons.__file__).with_suffix(".toml").read_text())["reason"]
    uses = Counter((name, str(code)) for row in rows for name, codes in row["codes"].items() for code in codes)
    assert [key for key, count in uses.items() if count > 1] == []


def test_a_vonage_code_means_one_thing_in_a_refusal_and_another_in_a_receipt():
    assert "credit" in reasons.lookup("vonage", "9").sentence
    assert "opted out" in reasons.lookup("vonage", "9", undelivered=True).sentence
    assert reasons.lookup("vonage", "29", undelivered=True) == reasons.NOT_DELIVERED


def test_an_undelivered_text_always_has_a_reason_and_an_unlisted_refusal_has_none():
    assert "10DLC" in reasons.lookup("twilio", "30034", undelivered=True).sentence
    assert reasons.lookup("twilio", "", undelivered=True) == reasons.NOT_DELIVERED
    assert reasons.lookup("twilio", "29999") is None


@pytest.mark.parametrize("code", ["timeout", "unreachable", "VENDOR_DOWN"])
def test_a_receipts_code_is_never_read_as_a_failed_call(code):
    assert reasons.lookup("infrai", code, undelivered=True) == reasons.NOT_DELIVERED
