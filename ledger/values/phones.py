"""Phone numbers as people write them, turned into one E.164 form without guessing."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, Self

import phonenumbers
import regex
from phonenumbers import NumberParseException, PhoneNumber, PhoneNumberType, ValidationResult

from ledger.values import phone_plans as plans
from ledger.values import phone_spelling as spelling
from ledger.values.phone_spelling import EXAMPLE, SEPARATORS, TOO_LONG
from ledger.values.phone_spelling import BadNumber as BadNumber

_MOST_DIGITS = 15
_FEWEST_SEARCH_DIGITS = 4
# Most of the world dials 00 to call abroad, and North America 011. A shorter 011… may be a national number.
_EXIT_CODE = re.compile(r"00(?=[1-9])|011(?=[1-9]\d{9})")
_WRONG_LENGTH = {
    ValidationResult.TOO_SHORT: "The number is too short for its country. Check for missing digits.",
    ValidationResult.IS_POSSIBLE_LOCAL_ONLY: "The number is too short: it lacks its area code. Add it.",
    ValidationResult.TOO_LONG: "The number is too long for its country. Check its digits and country code.",
}

# Countries where one handset has two numbers: the pattern of both, the canonical form, the other form.
_TWO_FORMS = {
    "+52": (re.compile(r"\+521?([2-9]\d{9})"), r"+52\1", r"+521\1"),
    "+54": (re.compile(r"\+549?([1-3]\d{9})"), r"+549\1", r"+54\1"),
    # Brazilian landlines start with 2 to 5, and never gained a ninth digit.
    "+55": (re.compile(r"\+55([1-9]{2})9?([6-9]\d{7})"), r"+55\g<1>9\2", r"+55\1\2"),
}

_HEX = "[0-9a-fA-F]"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
# What a log needs whole, although it holds a run of digits.
_NOT_NUMBERS = (
    rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    rf"[A-Za-z]{{0,2}}(?=\d*[a-fA-F]){_HEX}{{24,}}",
    r"(?:19|20)\d\d-[01]\d-[0-3]\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?)?",
    rf"{_OCTET}(?:\.{_OCTET}){{3}}(?!\.\d)",
)
_IN_TEXT = regex.compile(
    rf"\b(?:{'|'.join(_NOT_NUMBERS)})(?!\d)"
    rf"|(?P<number>[+＋]?\d(?:(?:[{SEPARATORS}\p{{Cf}}+]|%20){{0,3}}\d){{6,}})"
)


class _Reading(NamedTuple):
    """One number that some digits could mean."""

    number: PhoneNumber
    # A PhoneNumberType, which is UNKNOWN for a number in no range that the library knows.
    kind: int

    @classmethod
    def of(cls, number: PhoneNumber) -> Self:
        return cls(number, phonenumbers.number_type(number))

    @property
    def e164(self) -> str:
        return plans.e164_of(self.number)

    @property
    def is_known(self) -> bool:
        return self.kind != PhoneNumberType.UNKNOWN

    @property
    def is_mobile(self) -> bool:
        return self.kind in plans.MOBILE_TYPES

    @property
    def lacks_ninth_digit(self) -> bool:
        return self.number.country_code == 55 and canonical(self.e164) != self.e164

    @property
    def could_exist(self) -> bool:
        return self.is_known or plans.could_be_new(self.number)


def normalise(typed: str, region: str | None = None) -> str:
    """Return the E.164 number to send to. `region` is the country of numbers written without one."""
    return _sendable(spelling.tidy(typed), region)


def identify(typed: str, region: str | None = None, *, region_is_certain: bool = False) -> str:
    """Return a person's E.164 number, for opt-outs, erasure and replies, even if we would not send to it.

    `region_is_certain` says that this very number is from `region`, which is otherwise only a default.
    """
    tidied = spelling.tidy(typed)
    reading = _read(tidied, region, region_is_certain)
    # Without a plus, the right length alone is weak evidence: a French 06… has as many digits as a US number.
    if reading.could_exist or (spelling.dialled(tidied).startswith("+") and plans.is_possible(reading.number)):
        return reading.e164
    raise _invalid(reading)


def spellings(e164: str) -> tuple[str, ...]:
    """Return every E.164 form of the same handset, the canonical one first."""
    if forms := _TWO_FORMS.get(e164[:3]):
        both, *templates = forms
        if match := both.fullmatch(e164):
            return tuple(map(match.expand, templates))
    return (e164,)


def canonical(e164: str) -> str:
    return spellings(e164)[0]


def search_candidates(typed: str) -> list[str]:
    """Return every E.164 number that the input could mean in any country; none if it is not number-like."""
    try:
        dialled = spelling.dialled(spelling.tidy(typed))
    except BadNumber:
        return []
    return list(_candidates(dialled)) if len(dialled) >= _FEWEST_SEARCH_DIGITS else []


@lru_cache(maxsize=256)
def _candidates(dialled: str) -> tuple[str, ...]:
    ways: list[tuple[str, str | None]] = [(f"+{dialled.lstrip('+0')}", None)]
    if not dialled.startswith("+"):
        ways += [(dialled, region) for region in plans.dialling_regions()]
    found: set[str] = set()
    for digits, region in ways:
        with suppress(BadNumber):
            number = _parse(digits, region)
            if plans.is_possible(number):
                found.update(spellings(plans.e164_of(number)))
    return tuple(sorted(found))


def lacks_area_code(typed: str, region: str | None) -> bool:
    """Say whether the input could be the local part of a number in `region`, or without one in North America."""
    try:
        number = _parse(spelling.dialled(spelling.tidy(typed)), region or "US")
    except BadNumber:
        return False
    too_short = (ValidationResult.IS_POSSIBLE_LOCAL_ONLY, ValidationResult.TOO_SHORT)
    mobile_length = phonenumbers.is_possible_number_for_type_with_reason(number, PhoneNumberType.MOBILE)
    return mobile_length in too_short and len(phonenumbers.national_significant_number(number)) >= _FEWEST_SEARCH_DIGITS


def region_of(e164: str) -> str:
    """Return the ISO country code; "001" for a worldwide service, and "ZZ" if it is not known.

    Where countries share a calling code, a range that is newer than the library's data goes to the main one.
    """
    # In North America the area code decides, so one number stands for all of its area.
    return _region_of(f"{e164[:5]}2345678" if e164.startswith("+1") else e164)


@lru_cache(maxsize=4096)
def _region_of(e164: str) -> str:
    number = plans.split(canonical(e164))
    main_region = phonenumbers.region_code_for_country_code(number.country_code or 0)
    return phonenumbers.region_code_for_number(number) or main_region


@lru_cache(maxsize=4096)
def time_zones(e164: str) -> tuple[str, ...]:
    """Return every time zone that the number could be in."""
    from phonenumbers import timezone  # Its tables are needed only with quiet hours.

    number = plans.split(canonical(e164))
    if phonenumbers.is_valid_number(number):
        zones = timezone.time_zones_for_number(number)
    else:
        zones = timezone.time_zones_for_geographical_number(number)
    return tuple(zone for zone in zones if zone != timezone.UNKNOWN_TIMEZONE)


def mask(e164: str) -> str:
    """Return the country code and the last few digits: +1******0142."""
    prefix = plans.country_prefix(e164)
    national = e164[len(prefix) :]
    hidden = len(national) - min(4, len(national) * 2 // 5)
    return prefix + "*" * hidden + national[hidden:]


def scrub(text: str) -> str:
    """Mask anything like a phone number in free text. Ids, timestamps and IP addresses stay."""
    return _IN_TEXT.sub(_masked_match, text)


def _masked_match(match: regex.Match[str]) -> str:
    found = match["number"]
    if not found:
        return match[0]
    plus = "" if found[0].isdecimal() else "+"
    return mask(plus + phonenumbers.normalize_digits_only(found.replace("%20", "")))


@lru_cache(maxsize=16_384)
def _sendable(tidied: str, region: str | None) -> str:
    reading = _read(tidied, region)
    if reading.kind == PhoneNumberType.PREMIUM_RATE:
        raise BadNumber("The number is premium-rate, so it is never texted. Give the person's own number.")
    if not reading.is_known and (reading.lacks_ninth_digit or not reading.could_exist):
        raise _invalid(reading)
    return reading.e164


def _read(tidied: str, region: str | None, region_is_certain: bool = False) -> _Reading:
    dialled = spelling.dialled(tidied)
    if dialled.startswith("+"):
        return _read_international(dialled)
    exit_code = _EXIT_CODE.match(dialled)
    if not region:
        if not exit_code:
            raise BadNumber(f"The number has no country code. {EXAMPLE}")
        return _read_international("+" + dialled[exit_code.end() :])
    if exit_code:
        return _read_after_exit_code(dialled, exit_code.end(), region)
    at_home = _Reading.of(_parse(dialled, region))
    # Spreadsheets and programs drop the plus, so the first digits may be a country code.
    if not plans.has_a_used_length(f"+{dialled}"):
        return at_home
    with_plus = _Reading.of(plans.split(f"+{dialled}"))
    if not with_plus.is_known or with_plus.e164 == at_home.e164:
        return at_home
    if with_plus.number.country_code == at_home.number.country_code:
        return _likelier(at_home, with_plus)
    in_home_form = at_home.is_known and plans.digits_at_home(at_home.number) == dialled
    grouped_otherwise = spelling.first_group(tidied) not in ("", str(with_plus.number.country_code))
    if in_home_form or grouped_otherwise or (region_is_certain and at_home.is_mobile) or not with_plus.is_mobile:
        return at_home
    if at_home.could_exist:
        raise _ambiguous(at_home, with_plus)
    raise BadNumber(f"The number is not one of {region.upper()}, and has no + before its country code. {EXAMPLE}")


def _read_international(dialled: str) -> _Reading:
    # Most input is E.164 already, and parsing would cost more than the validation does.
    as_written = _Reading.of(plans.split(dialled))
    return as_written if as_written.is_known else _Reading.of(_parse(dialled, None))


def _read_after_exit_code(dialled: str, length: int, region: str) -> _Reading:
    """Read digits that start like a call abroad, though `region` may dial abroad in another way."""
    readings = []
    for digits in (dialled, "+" + dialled[length:]):
        with suppress(BadNumber):
            readings.append(_Reading.of(_parse(digits, region)))
    known = [reading for reading in readings if reading.is_known]
    if len({reading.e164 for reading in known}) > 1:
        return _likelier(*known)
    possible = known or [reading for reading in readings if plans.is_possible(reading.number)]
    return possible[0] if possible else _Reading.of(_parse(dialled, region))


def _likelier(one: _Reading, other: _Reading) -> _Reading:
    """Texts go to mobiles, so a mobile is clearly meant where the other reading is not one."""
    if (one.is_known, one.is_mobile) == (other.is_known, other.is_mobile):
        raise _ambiguous(one, other)
    return max(one, other, key=lambda reading: (reading.is_known, reading.is_mobile))


def _ambiguous(one: _Reading, other: _Reading) -> BadNumber:
    return BadNumber(f"The number could be {one.e164} or {other.e164}. Write the right one, with its +.")


def _parse(dialled: str, region: str | None) -> PhoneNumber:
    try:
        number = plans.parse(dialled.replace("+00", "+"), region and region.upper())
    except NumberParseException as error:
        if error.error_type == NumberParseException.INVALID_COUNTRY_CODE:
            raise BadNumber(f"The number has no known country code. {EXAMPLE}") from None
        if error.error_type == NumberParseException.TOO_LONG:
            raise BadNumber(TOO_LONG) from None
        raise BadNumber(f"The number is too short. {EXAMPLE}") from None
    if number.country_code == 52:  # Mexico's mobile 1 is retired, and the library no longer knows it.
        return plans.split(canonical(plans.e164_of(number)))
    return number


def _invalid(reading: _Reading) -> BadNumber:
    if len(reading.e164) - 1 > _MOST_DIGITS:
        return BadNumber(TOO_LONG)
    if reading.lacks_ninth_digit:
        return BadNumber("This Brazilian mobile number lacks its ninth digit. Add the 9 after the area code.")
    unassigned = "No such number exists in its country. Check its digits and country code."
    return BadNumber(_WRONG_LENGTH.get(phonenumbers.is_possible_number_with_reason(reading.number), unassigned))
