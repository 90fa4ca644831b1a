"""Phone numbers as people write them, turned into one E.164 form without guessing.

phonenumbers is built to find a number in anything: it dials letters, drops extensions and ignores
what follows. So the spelling is checked here first, and the library sees only digits.
"""

import re
from contextlib import suppress
from functools import cache, lru_cache

import phonenumbers
import regex
from phonenumbers import NumberParseException, PhoneMetadata, PhoneNumber, PhoneNumberType, ValidationResult


class BadNumber(ValueError):
    """The message names the cause and the fix. It never holds the number, so it may be logged."""


_EXAMPLE = "Write it with + and its country code, like +14155550142."
_LONGEST_SPELLING = 100
_MOST_DIGITS = 15
_FEWEST_SEARCH_DIGITS = 4

_PLAIN = re.compile(r"\+?[0-9]{1,20}")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]")
_SCHEME = re.compile(r"^(?:tel|sms):\s*", re.IGNORECASE)
# The Japanese long-vowel marks are what the hyphen key types in kana mode.
_SEPARATORS = r"\t\p{Zs}\p{Pd}−ーｰ.．()（）\[\]/／"
_WELL_FORMED = regex.compile(rf"[(（\[]?\s*(?P<plus>[+＋])?[\d{_SEPARATORS}]*\d[)）\]]?")
# A slash may follow an area code (030/123456); after a whole number it starts a second one.
_SECOND_NUMBER = r"(?:\d\D{0,3}){8}[/／]"
_SPREADSHEET_DECIMAL = r"^\+?\d{7,}[.,]0+$"
_DISGUISED = re.compile(f"{_SECOND_NUMBER}|{_SPREADSHEET_DECIMAL}")
_FAULTS = tuple(
    (regex.compile(pattern, regex.IGNORECASE), message)
    for pattern, message in (
        (r"^$", f"The number is empty. {_EXAMPLE}"),
        (
            r"^\+?\d[.,]?\d*e[+-]?\d+$",
            "The number is in scientific notation, so it may have lost digits. Take it from its source again, as text.",
        ),
        (_SPREADSHEET_DECIMAL, "The number has a decimal part. Give it as text, with its digits alone."),
        (
            r"[*•●·_?…]|(?<!\p{L})x{2,}(?!\p{L})|#{2}|\.\.",
            "The number is masked or cut short. Give all of its digits.",
        ),
        (
            rf"{_SECOND_NUMBER}|\d.*[+＋].*\d|\d\s*(?:[,;&|\r\n]|or|and)(?:\W*\d){{7}}",
            "This looks like two numbers. Give one number at a time.",
        ),
        (
            r"\d[\s,;(]*(?:x|ext\p{L}*|[#,;~])[\s.:=]*\d+[#)]?$",
            "The number has an extension, which a text cannot reach. Give a direct mobile number.",
        ),
        (r"\p{L}", f"The number contains letters. {_EXAMPLE}"),
    )
)
_WRONG_LENGTH = {
    ValidationResult.TOO_SHORT: "The number is too short for its country. Check for missing digits.",
    ValidationResult.IS_POSSIBLE_LOCAL_ONLY: "The number is too short: it lacks its area code. Add it.",
    ValidationResult.TOO_LONG: "The number is too long for its country. Check its digits and country code.",
}
_TOO_LONG = "The number is too long. Give one number, of at most 15 digits."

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
    rf"|(?P<number>[+＋]?\d(?:(?:[{_SEPARATORS}\p{{Cf}}+]|%20){{0,3}}\d){{6,}})"
)


def normalise(typed: str, region: str | None = None) -> str:
    """The E.164 number to send to. `region` is the country of numbers written without one."""
    return _sendable(_dialled(typed), region)


def identify(typed: str, region: str | None = None) -> str:
    """The E.164 number of a person, for opt-outs, erasure and replies, even if we would not send to it."""
    number, kind = _read(_dialled(typed), region)
    e164 = _format(number)
    if kind == PhoneNumberType.UNKNOWN and not phonenumbers.is_valid_number(_split(canonical(e164))):
        raise _invalid(number)
    return e164


def spellings(e164: str) -> tuple[str, ...]:
    """Every E.164 form of the same handset, the canonical one first."""
    if forms := _TWO_FORMS.get(e164[:3]):
        both, *templates = forms
        if match := both.fullmatch(e164):
            return tuple(map(match.expand, templates))
    return (e164,)


def canonical(e164: str) -> str:
    return spellings(e164)[0]


def search_candidates(typed: str) -> list[str]:
    """Every E.164 number that the input could mean in any country; empty if it is not number-like."""
    try:
        dialled = _dialled(typed)
    except BadNumber:
        return []
    if len(dialled) < _FEWEST_SEARCH_DIGITS:
        return []
    readings: list[tuple[str, str | None]] = [(f"+{dialled.lstrip('+0')}", None)]
    if not dialled.startswith("+"):
        readings += [(dialled, region) for region in _dialling_regions()]
    found: set[str] = set()
    for digits, region in readings:
        with suppress(BadNumber):
            number = _parse(digits, region)
            if phonenumbers.is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE:
                found.update(spellings(_format(number)))
    return sorted(found)


@lru_cache(maxsize=4096)
def region_of(e164: str) -> str:
    """The ISO country code; "001" for a worldwide service, and "ZZ" if it is not known."""
    return phonenumbers.region_code_for_number(_split(canonical(e164))) or phonenumbers.UNKNOWN_REGION


@lru_cache(maxsize=4096)
def time_zones(e164: str) -> tuple[str, ...]:
    from phonenumbers import timezone  # Its tables are needed only with quiet hours.

    zones = timezone.time_zones_for_number(_split(canonical(e164)))
    return tuple(zone for zone in zones if zone != timezone.UNKNOWN_TIMEZONE)


def mask(e164: str) -> str:
    """The country code and the last few digits: +1******0142."""
    prefix = _country_prefix(e164)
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


def _dialled(typed: str) -> str:
    """ASCII digits, after a plus if one was typed."""
    if _PLAIN.fullmatch(typed):
        return typed
    if len(typed) > _LONGEST_SPELLING:
        raise BadNumber(_TOO_LONG)
    visible = _SCHEME.sub("", _INVISIBLE.sub("", typed).strip())
    match = _WELL_FORMED.fullmatch(visible)
    if not match or _DISGUISED.search(visible):
        causes = (message for fault, message in _FAULTS if fault.search(visible))
        raise BadNumber(next(causes, f"This is not a phone number. {_EXAMPLE}"))
    return ("+" if match["plus"] else "") + phonenumbers.normalize_digits_only(visible)


@lru_cache(maxsize=16_384)
def _sendable(dialled: str, region: str | None) -> str:
    number, kind = _read(dialled, region)
    if kind == PhoneNumberType.UNKNOWN:
        raise _invalid(number)
    if kind == PhoneNumberType.PREMIUM_RATE:
        raise BadNumber("The number is premium-rate, so it is never texted. Give the person's own number.")
    return _format(number)


def _read(dialled: str, region: str | None) -> tuple[PhoneNumber, int]:
    """The number and its type, which is UNKNOWN exactly when it is not valid."""
    if dialled.startswith("+"):
        # Most input is E.164 already, and parsing would cost more than the validation does.
        number = _split(dialled)
        if (kind := _kind(number)) != PhoneNumberType.UNKNOWN:
            return number, kind
    number = _parse(dialled, region)
    return number, _kind(number)


def _kind(number: PhoneNumber) -> int:
    """Nearly all are mobiles, which the library tries last of ten kinds, and in North America twice."""
    mobiles = _mobile_pattern(number.country_code)
    if mobiles and mobiles.fullmatch(phonenumbers.national_significant_number(number)):
        return PhoneNumberType.MOBILE
    return phonenumbers.number_type(number)


@cache
def _mobile_pattern(country_code: int) -> re.Pattern[str] | None:
    """From the library's own data, for the main region with that code."""
    plan = PhoneMetadata.metadata_for_region(phonenumbers.region_code_for_country_code(country_code))
    if not (plan and plan.mobile):
        return None
    premium = plan.premium_rate.national_number_pattern if plan.premium_rate else ""
    return re.compile(f"(?!(?:{premium})$)(?:{plan.mobile.national_number_pattern})")


def _parse(dialled: str, region: str | None) -> PhoneNumber:
    if not region and not dialled.startswith("+"):
        raise BadNumber(f"The number has no country code. {_EXAMPLE}")
    try:
        number = phonenumbers.parse(dialled.replace("+00", "+"), region and region.upper())
    except NumberParseException as error:
        if error.error_type == NumberParseException.INVALID_COUNTRY_CODE:
            raise BadNumber(f"The number has no known country code. {_EXAMPLE}") from None
        if error.error_type == NumberParseException.TOO_LONG:
            raise BadNumber(_TOO_LONG) from None
        raise BadNumber(f"The number is too short. {_EXAMPLE}") from None
    if number.country_code == 52:  # Mexico's mobile 1 is retired, and the library no longer knows it.
        return _split(canonical(_format(number)))
    return number


def _invalid(number: PhoneNumber) -> BadNumber:
    e164 = _format(number)
    if len(e164) - 1 > _MOST_DIGITS:
        return BadNumber(_TOO_LONG)
    if number.country_code == 55 and canonical(e164) != e164:
        return BadNumber("This Brazilian mobile number lacks its ninth digit. Add the 9 after the area code.")
    unassigned = "No such number exists in its country. Check its digits and country code."
    return BadNumber(_WRONG_LENGTH.get(phonenumbers.is_possible_number_with_reason(number), unassigned))


def _country_prefix(e164: str) -> str:
    """The plus and the country code, or nothing. No code is the start of another."""
    prefixes = _country_prefixes()
    return next((e164[:end] for end in (2, 3, 4) if e164[:end] in prefixes), "")


@cache
def _country_prefixes() -> frozenset[str]:
    return frozenset(f"+{code}" for code in phonenumbers.COUNTRY_CODE_TO_REGION_CODE)


def _split(e164: str) -> PhoneNumber:
    """The number that these digits spell as they stand, with no dialling rule applied."""
    prefix = _country_prefix(e164)
    national = e164[len(prefix) :]
    if not prefix or not national.isdecimal():
        return PhoneNumber(country_code=0, national_number=0)
    zeros = len(national) - len(national.lstrip("0"))
    return PhoneNumber(
        country_code=int(prefix),
        national_number=int(national),
        italian_leading_zero=zeros > 0 or None,
        number_of_leading_zeros=zeros or None,
    )


def _format(number: PhoneNumber) -> str:
    return f"+{number.country_code}{phonenumbers.national_significant_number(number)}"


@cache
def _dialling_regions() -> tuple[str, ...]:
    """One region for each distinct way of dialling: the United States stands for Canada too."""
    regions = {}
    for region in sorted(phonenumbers.SUPPORTED_REGIONS, key=_is_main_region):
        if plan := PhoneMetadata.metadata_for_region(region):
            regions[plan.country_code, plan.international_prefix, plan.national_prefix_for_parsing] = region
    return tuple(regions.values())


def _is_main_region(region: str) -> bool:
    return phonenumbers.region_code_for_country_code(phonenumbers.country_code_for_region(region)) == region
