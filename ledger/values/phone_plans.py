"""What the countries' numbering plans say of a number, as far as phonenumbers knows them."""

import re
from functools import cache

import phonenumbers
import regex
from phonenumbers import PhoneMetadata, PhoneNumber, PhoneNumberType, ValidationResult

# The library has one type for both where a plan does not tell them apart, as in North America.
MOBILE_TYPES = (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE_OR_MOBILE)
# An area code has no 9 in the middle, and those that end in a pair (411, 555, 900) are kept for services.
_NORTH_AMERICAN = re.compile(r"[2-9]([0-8])(?!\1)\d[2-9]\d{6}")
_PLACEHOLDER = re.compile(r"(\d)\1{6}|1234567|7654321")


def split(e164: str) -> PhoneNumber:
    """Return the number that these digits spell as they stand, with no dialling rule applied."""
    prefix = country_prefix(e164)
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


def parse(dialled: str, region: str | None) -> PhoneNumber:
    """Do as phonenumbers.parse does with digits. It is slow, and most national numbers have no prefix to take off."""
    plan = PhoneMetadata.metadata_for_region(region) if region else None
    if region and plan and _unprefixed(region).fullmatch(dialled):
        return PhoneNumber(country_code=plan.country_code, national_number=int(dialled))
    return phonenumbers.parse(dialled, region)


@cache
def _unprefixed(region: str) -> re.Pattern[str]:
    plan = PhoneMetadata.metadata_for_region(region)
    assert plan
    prefixes = (plan.national_prefix_for_parsing, plan.international_prefix, str(plan.country_code))
    return re.compile(rf"(?!{'|'.join(filter(None, prefixes))})[1-9][0-9]{{3,14}}")


def e164_of(number: PhoneNumber) -> str:
    return f"+{number.country_code}{phonenumbers.national_significant_number(number)}"


def country_prefix(e164: str) -> str:
    """Return the plus and the country code, or nothing. No code is the start of another."""
    prefixes = _country_prefixes()
    return next((e164[:end] for end in (2, 3, 4) if e164[:end] in prefixes), "")


def is_possible(number: PhoneNumber) -> bool:
    """Say whether the number has a length that its country uses, with its area code."""
    return phonenumbers.is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE


def has_a_used_length(e164: str) -> bool:
    """Say whether any country with that calling code has numbers so long. This is the quickest way to rule one out."""
    prefix = country_prefix(e164)
    return bool(prefix) and len(e164) - len(prefix) in _lengths(int(prefix))


@cache
def _lengths(code: int) -> frozenset[int]:
    regions = phonenumbers.region_codes_for_country_code(code)
    plans = (PhoneMetadata.metadata_for_region_or_calling_code(code, region) for region in regions)
    return frozenset(n for plan in plans if plan and plan.general_desc for n in plan.general_desc.possible_length)


def could_be_new(number: PhoneNumber) -> bool:
    """Say whether a number that the library does not know could be a mobile in a range opened since."""
    code, national = number.country_code or 0, phonenumbers.national_significant_number(number)
    if code == 1:
        return bool(_NORTH_AMERICAN.fullmatch(national))
    plan = PhoneMetadata.metadata_for_region_or_calling_code(code, phonenumbers.region_code_for_country_code(code))
    if not (plan and plan.mobile and plan.mobile.national_number_pattern) or _PLACEHOLDER.search(national):
        return False
    starts_like_a_mobile = regex.match(plan.mobile.national_number_pattern, national[0], partial=True)
    length = phonenumbers.is_possible_number_for_type_with_reason(number, PhoneNumberType.MOBILE)
    return bool(starts_like_a_mobile) and length == ValidationResult.IS_POSSIBLE


def digits_at_home(number: PhoneNumber) -> str:
    """Return the digits as people in its own country write them, such as with a leading 0."""
    written = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    return phonenumbers.normalize_digits_only(written)


@cache
def dialling_regions() -> tuple[str, ...]:
    """Return one region for each distinct way of dialling: the United States stands for Canada too."""
    regions = {}
    for region in sorted(phonenumbers.SUPPORTED_REGIONS, key=_is_main_region):
        if plan := PhoneMetadata.metadata_for_region(region):
            regions[plan.country_code, plan.international_prefix, plan.national_prefix_for_parsing] = region
    return tuple(regions.values())


def _is_main_region(region: str) -> bool:
    return phonenumbers.region_code_for_country_code(phonenumbers.country_code_for_region(region)) == region


@cache
def _country_prefixes() -> frozenset[str]:
    return frozenset(f"+{code}" for code in phonenumbers.COUNTRY_CODE_TO_REGION_CODE)
