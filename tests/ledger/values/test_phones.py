import random

import phonenumbers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.values import phone_plans, phones
from ledger.values.phones import BadNumber
from tests.support.numbers import examples, usual_spellings, written

US = "+12025550123"
GB = "+447400654321"
EXAMPLES = examples(phonenumbers.PhoneNumberType.MOBILE)
LANDLINES = examples(phonenumbers.PhoneNumberType.FIXED_LINE)


def reading_or_refusal(typed, region):
    try:
        return phones.normalise(typed, region)
    except BadNumber as error:
        return str(error)


@pytest.mark.parametrize(
    ("typed", "region", "e164"),
    [
        (US, "GB", US),
        ("  +1 (202) 555.0123\r\n", None, US),
        ("(+1) 202–555‑0123", None, US),
        ("TEL:+1-202-555-0123", None, US),
        ("\u202a+1\u202f202\u00ad555\ufe0f0123\u202c", None, US),
        ("＋１（２０２）５５５ー０１２３", None, US),
        ("+۱۲۰۲۵۵۵۰۱۲۳", None, US),
        ("202/555-0123", "us", US),
        ("+44 (0) 7400 654321", None, GB),
        ("+4407400654321", None, GB),
        ("+00447400654321", None, GB),
        ("011 44 7400 654321", "US", GB),
        ("+52 1 55 2345 6789", None, "+525523456789"),
        ("0351 15 234 5678", "AR", "+5493512345678"),
        ("+39 06 6988 1234", None, "+390669881234"),
        ("0044 7400 654321", None, GB),
        ("0044 7400 654321", "US", GB),
        ("011 44 7400 654321", None, GB),
        ("4917012345678", "DE", "+4917012345678"),
        ("6281234567890", "ID", "+6281234567890"),
        ("38344123456", "XK", "+38344123456"),
        ("04931 765432", "DE", "+494931765432"),
        ("160 25550123", "DE", "+4916025550123"),
        ("'+12025550123", None, US),
        ("202-555-0123.", "US", US),
        ("(0xx21) 98876-5432", "BR", "+5521988765432"),
        ("+1 861 234 0123", None, "+18612340123"),
        ("(861) 234-0123", "US", "+18612340123"),
    ],
)
def test_spellings_of_one_number_give_one_form(typed, region, e164):
    assert phones.normalise(typed, region) == phones.identify(typed, region) == e164


def test_every_country_s_mobile_is_read_in_each_usual_spelling():
    for region, number in EXAMPLES:
        for typed in usual_spellings(number):
            assert phones.normalise(typed, region) == phones.identify(typed, region) == written(number, "E164")


def test_a_number_that_lost_its_plus_or_its_zero_is_never_read_as_another():
    for region, number in EXAMPLES + LANDLINES:
        e164 = written(number, "E164")
        for typed in (e164[1:], phonenumbers.national_significant_number(number)):
            assert e164 in reading_or_refusal(typed, region), (typed, region)


@pytest.mark.parametrize(
    ("typed", "region", "both"),
    [
        ("468123457", "SE", ("+46468123457", "+468123457")),
        ("447400654321", "DE", ("+49447400654321", GB)),
        ("16025550123", "DE", ("+4916025550123", "+16025550123")),
        ("4532123456", "US", ("+14532123456", "+4532123456")),
    ],
)
def test_digits_with_two_good_readings_are_refused_with_both_named(typed, region, both):
    assert (
        reading_or_refusal(typed, region)
        == f"The number could be {both[0]} or {both[1]}. Write the right one, with its +."
    )


def test_a_number_s_own_country_settles_what_a_default_leaves_open():
    assert phones.identify("16025550123", "DE", region_is_certain=True) == "+4916025550123"


@pytest.mark.parametrize("e164", ["+15552345678", "+10995550123", "+19992345678", "+14151234567", "+444444444444"])
def test_a_placeholder_is_never_texted_but_can_opt_out(e164):
    with pytest.raises(BadNumber, match="No such number"):
        phones.normalise(e164)
    assert phones.identify(e164) == e164


def test_another_country_s_national_form_is_not_taken_for_a_possible_number():
    with pytest.raises(BadNumber):
        phones.identify("06 12 34 56 78", "US")


def test_a_number_in_a_new_area_code_has_a_country_and_time_zones():
    assert phones.region_of("+18612340123") == "US"
    assert "America/Chicago" in phones.time_zones("+18612340123")


@pytest.mark.parametrize("read", [phones.normalise, phones.identify])
@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (" \u200b", "empty"),
        ("2025550123", "no country code"),
        ("+1 202 555 xxxx", "masked"),
        ("+1******0123", "masked"),
        ("+1 202 555 0123…", "cut short"),
        ("+1 202 555 0123 ext. 7", "extension"),
        ("+12025550123;ext=7", "extension"),
        ("+12025550123,,7", "extension"),
        ("+12025550123, +12025550124", "two numbers"),
        ("+12025550123 or 202 555 0124", "two numbers"),
        ("+49 30 234567/68", "two numbers"),
        ("+49 30234\n5678901", "two numbers"),
        ("+1 800 FLOWERS", "letters"),
        ("+1202555012³", "not a phone number"),
        ("1.20256E+10", "lost digits"),
        ("+4930234567.0", "decimal"),
        ("+1 202 555 012", "too short"),
        ("+1", "too short"),
        ("+1 202 555 01234", "too long"),
        ("+" + "1" * 5000, "too long"),
        ("+210 5550 1234", "no known country code"),
    ],
)
def test_a_doubtful_number_is_refused_with_the_cause_and_not_echoed(read, typed, cause):
    with pytest.raises(BadNumber, match=cause) as refusal:
        read(typed)
    assert "202" not in str(refusal.value)


@pytest.mark.parametrize(("e164", "cause"), [("+19002345678", "premium"), ("+552188765432", "ninth digit")])
def test_a_number_that_is_never_texted_can_still_be_identified(e164, cause):
    with pytest.raises(BadNumber, match=cause):
        phones.normalise(e164)
    assert phones.identify(e164) == e164


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text(max_size=20) | st.integers(10**7, 10**13).map("+{}".format), st.sampled_from([None, "DE"]))
def test_any_input_is_refused_or_gives_a_form_that_reads_as_itself(typed, region):
    try:
        e164 = phones.normalise(typed, region)
    except BadNumber:
        return
    assert phones.normalise(e164) == e164
    assert phonenumbers.is_possible_number(phonenumbers.parse(e164))


@pytest.mark.parametrize(
    "forms",
    [
        ("+5493512345678", "+543512345678"),
        ("+5521988765432", "+552188765432"),
        ("+525523456789", "+5215523456789"),
        ("+552133456789",),
        ("+5521933456789",),
        ("+548001234567",),
        (US,),
    ],
)
def test_each_form_of_a_handset_leads_to_all_of_them(forms):
    for form in forms:
        assert (phones.spellings(form), phones.canonical(form)) == (forms, forms[0])


@pytest.mark.parametrize(
    ("typed", "e164"),
    [
        ("(202) 555-0123", US),
        ("12025550123", US),
        ("07400 654321", GB),
        ("7400654321", GB),
        ("00 44 7400 654321", GB),
        ("011447400654321", GB),
        ("(21) 8876-5432", "+5521988765432"),
        ("+54 351 234 5678", "+5493512345678"),
        ("+5215523456789", "+525523456789"),
        ("'+12025550123", US),
        ("202-555-0123.", US),
        ("(0xx21) 98876-5432", "+5521988765432"),
    ],
)
def test_search_finds_a_number_however_it_is_written(typed, e164):
    assert e164 in phones.search_candidates(typed)


def test_search_finds_every_country_s_mobile_in_each_usual_spelling():
    for _, number in EXAMPLES:
        for typed in usual_spellings(number):
            assert written(number, "E164") in phones.search_candidates(typed)


@pytest.mark.parametrize(("typed", "found"), [("", []), ("42", []), ("order-2025550123", []), (US, [US])])
def test_search_offers_nothing_that_the_input_cannot_mean(typed, found):
    assert phones.search_candidates(typed) == found


def test_countries_that_share_a_code_are_told_apart():
    numbers = [US, "+18762101234", "+14165550123", "+552188765432", "+80012345678", "user-7"]
    assert [phones.region_of(number) for number in numbers] == ["US", "JM", "CA", "BR", "001", "ZZ"]


def test_a_number_that_the_library_knows_can_be_texted_unless_it_is_premium_rate():
    chance, kinds = random.Random(1), phonenumbers.PhoneNumberType
    examples = [
        phonenumbers.example_number_for_type(region, kind)
        for region in sorted(phonenumbers.SUPPORTED_REGIONS - {"MX"})
        for kind in (kinds.MOBILE, kinds.PREMIUM_RATE)
    ]
    for example in filter(None, examples * 10):
        digits = list(phonenumbers.national_significant_number(example))
        place = chance.randrange(len(digits))
        digits[place : place + chance.randrange(3)] = chance.choices("0123456789", k=chance.randrange(3))
        number = phonenumbers.PhoneNumber(example.country_code, int("".join(digits)))
        e164 = written(number, "E164")
        try:
            sendable = phones.normalise(e164) == e164
        except BadNumber:
            sendable = False
        if phonenumbers.is_valid_number(number):
            assert sendable == (phonenumbers.number_type(number) != kinds.PREMIUM_RATE), e164
        elif not phonenumbers.is_possible_number(number):
            assert not sendable, e164


def test_time_zones_are_all_that_the_number_could_be_in():
    assert phones.time_zones(US) == ("America/New_York",)
    assert {"Australia/Perth", "Australia/Sydney"} < set(phones.time_zones("+61491570157"))
    assert phones.time_zones("+80012345678") == ()


def test_a_mask_hides_most_of_even_a_short_number():
    assert [phones.mask(number) for number in (US, "+6834002")] == ["+1******0123", "+683***2"]


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        (f"'{US}' is invalid", "'+1******0123' is invalid"),
        ("call +1 (202) 555-0123.", "call +1******0123."),
        ("202.555.0123 or 2025550124", "******0123 or ******0124"),
        ("?to=%2B12025550123&q=202%20555%200123", "?to=%2B*******0123&q=******0123"),
        ("to２０２５５５０１２３", "to******0123"),
    ],
)
def test_scrub_masks_numbers_in_free_text(text, scrubbed):
    assert phones.scrub(text) == scrubbed


@pytest.mark.parametrize(
    "text",
    [
        "message 01234567-8901-4234-9678-901234567890",
        "SM0123456789abcdef0123456789012345",
        "at 2026-03-04T05:06:07.123456+00:00",
        "from 192.168.100.200:8000",
        "error 21610 after 1500 ms",
    ],
)
def test_scrub_leaves_what_a_log_needs(text):
    assert phones.scrub(text) == text


def test_the_quick_test_of_length_rules_out_no_kind_of_number_of_any_country():
    known = [number for kind in phonenumbers.supported_types_for_region("GB") for _, number in examples(kind)]
    known += map(phonenumbers.example_number_for_non_geo_entity, phonenumbers.COUNTRY_CODES_FOR_NON_GEO_REGIONS)
    assert all(phone_plans.has_a_used_length(phone_plans.e164_of(number)) for number in known)
    assert not any(map(phone_plans.has_a_used_length, ["+2122000000", "+9991234567", "+"]))


def test_the_short_cut_for_national_digits_agrees_with_the_library_in_every_country():
    def outcome(parse, digits, region):
        try:
            return parse(digits, region)
        except phonenumbers.NumberParseException as error:
            return error.error_type

    chance = random.Random(1)
    for region, number in EXAMPLES + LANDLINES:
        tried = [phonenumbers.normalize_digits_only(typed) for typed in usual_spellings(number)]
        tried += [phonenumbers.national_significant_number(number)]
        tried += [str(chance.randrange(10**length)) for length in range(1, 20)]
        for digits in tried:
            assert outcome(phone_plans.parse, digits, region) == outcome(phonenumbers.parse, digits, region)
