import pytest

from ledger.values.look_alike import essence


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Your order shipped.", "  your ORDER\nshipped!!"),
        ("It's here", "It’s\u00a0he\u200bre…"),
        ("Straße 5", "STRASSE ５"),
        ("café", "cafe\u200d\u0301"),
        ("Thanks ❤", "thanks ❤\ufe0f"),
        ("発送しました。", "発送 しました"),
    ],
)
def test_case_spacing_punctuation_and_invisibles_do_not_count(one, other):
    assert essence(one) == essence(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [("At 3pm", "At 4pm"), ("👍", "👎"), ("$5", "€5"), ("कल", "काल"), ("да", "нет"), ("sí", "si")],
)
def test_letters_marks_digits_and_symbols_count(one, other):
    assert essence(one) != essence(other)


def test_ascii_reads_the_same_beside_other_scripts():
    everything = "".join(map(chr, range(128)))
    assert essence(everything) + "ж" == essence(everything + "Ж")
