import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.values.segments import Size, measure, non_gsm_characters

FAMILY = "👩\u200d👩\u200d👧"  # 8 UTF-16 units


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("", 1),
        ("é" * 160, 1),
        ("é" * 161, 2),
        ("Ω" * 306, 2),
        ("Ω" * 307, 3),
        ("~" * 80, 1),
        ("~" * 80 + "!", 2),
        ("b" * 151 + "{" + "b" * 153, 2),
        ("b" * 152 + "{" + "b" * 152, 3),
        ("\r\n" * 153, 2),
    ],
)
def test_gsm_parts_are_packed(text, segments):
    assert measure(text) == Size("GSM-7", segments)


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("語" * 70, 1),
        ("語" * 71, 2),
        ("語" * 134, 2),
        ("語" + "€" * 69, 1),
        ("🚚" * 35, 1),
        ("🚚" * 66, 2),
        ("🚚" * 67, 3),
        ("語" * 59 + FAMILY + "語" * 67, 2),
        ("語" * 60 + FAMILY + "語" * 66, 3),
        ("語" * 66 + "\r\n" + "語" * 66, 2),
        ("o" + "\u0308" * 200, 3),
        ("\ud83d", 1),
    ],
)
def test_ucs2_parts_keep_clusters_whole_where_they_fit(text, segments):
    assert measure(text) == Size("UCS-2", segments)


@pytest.mark.parametrize("character", ["`", "\t", "\u00a0", "’", "–", "…", "ç", "ú", "\x1b"])
def test_one_foreign_character_switches_the_whole_text(character):
    assert measure("b" * 159 + character) == Size("UCS-2", 3)


def test_foreign_characters_are_listed_once_in_order():
    assert non_gsm_characters("It’s 5€ – it’s 🚚") == ["’", "–", "🚚"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("b|", min_size=161, max_size=700))
def test_gsm_count_equals_filling_parts_one_character_at_a_time(text):
    parts = [0]
    for width in (2 if character == "|" else 1 for character in text):
        if parts[-1] + width > 153:
            parts.append(0)
        parts[-1] += width
    assert measure(text).segments == len(parts)
