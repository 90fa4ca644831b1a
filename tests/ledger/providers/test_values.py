import pytest

from ledger.providers import configuration, values


def price(written):
    return values.micros(values.json_object(b'{"price": %s}' % written).get("price"))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (b"0.007475", 7475),
        (b'"0.0333"', 33300),
        (b"7.475e-3", 7475),
        (b"0.0000005", 1),
        (b"0", 0),
        (b"3", 3e6),
    ],
)
def test_money_is_read_as_written(written, expected):
    assert price(written) == expected


@pytest.mark.parametrize(
    "written",
    [b"NaN", b'"NaN"', b'"sNaN"', b"Infinity", b"-1", b"1e400", b"1e" + b"9" * 30, b"true", b"[]", b'"free"'],
)
def test_junk_is_no_price_rather_than_zero(written):
    assert price(written) is None


@pytest.mark.parametrize(
    ("balance", "spent"), [("0", True), ("-0.01", True), ("0.01", False), ("", False), ("-", False)]
)
def test_only_a_readable_balance_can_be_spent(balance, spent):
    assert values.is_spent(balance) is spent


def test_a_pasted_credential_loses_its_line_break():
    assert configuration.credential({"KEY": " abc\n"}, "KEY") == "abc"


@pytest.mark.parametrize("value", ["top secret", "top\r\nsecret", "top’secret"])
def test_a_garbled_credential_is_named_and_not_quoted(value):
    with pytest.raises(ValueError, match="KEY holds") as error:
        configuration.credential({"KEY": value}, "KEY")
    assert "secret" not in str(error.value)
