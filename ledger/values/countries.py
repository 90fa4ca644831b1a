"""Countries as spreadsheets name them: by name in many languages, by ISO code or by calling code."""

import unicodedata
from functools import cache, lru_cache

import phonenumbers

_LANGUAGES = "ar cs da de el es fi fr he hi hu id it ja ko nb nl pl pt pt_PT ro ru sv th tr uk vi zh zh_Hant"
# Everyday and formal names that the Unicode CLDR's standard ones leave out.
_OTHER_NAMES = {
    "US": "United States of America|America|EEUU|EUA",
    "GB": "Great Britain|England|Scotland|Wales|Northern Ireland|Großbritannien",
    "NL": "The Netherlands|Holland",
    "RU": "Russian Federation",
    "KR": "Korea, Republic of|Republic of Korea",
    "CZ": "Czech Republic",
    "TR": "Turkey",
    "HK": "Hong Kong",
    "AE": "UAE",
}


@lru_cache(maxsize=1024)
def region_named(name: str) -> str | None:
    """Return the ISO code of the country that this names. A calling code gives its main country."""
    key = _key(name).lstrip("0")
    return _in_english().get(key) or (_in_other_languages().get(key) if key else None)


def calling_code(region: str) -> int:
    return phonenumbers.country_code_for_region(region)


@cache
def _in_english() -> dict[str, str]:
    from babel.core import get_global  # Only an import needs Babel and its tables.

    three_letter = {code: same[0] for code, same in get_global("territory_aliases").items() if code.isalpha()}
    named = {
        **{code: region for code, region in three_letter.items() if len(code) == 3 or code == "UK"},
        **{region: region for region in phonenumbers.SUPPORTED_REGIONS},
        **{str(code): regions[0] for code, regions in phonenumbers.COUNTRY_CODE_TO_REGION_CODE.items()},
        **{name: region for region, names in _OTHER_NAMES.items() for name in names.split("|")},
    }
    return {_key(name): region for name, region in named.items() if _has_numbers(region)} | _names_in("en")


@cache
def _in_other_languages() -> dict[str, str | None]:
    """A name that two languages give to different countries names none."""
    found: dict[str, str | None] = {}
    for language in _LANGUAGES.split():
        for key, region in _names_in(language).items():
            found[key] = region if found.get(key, region) == region else None
    return found


def _names_in(language: str) -> dict[str, str]:
    from babel import Locale

    return {_key(name): region for region, name in Locale.parse(language).territories.items() if _has_numbers(region)}


def _has_numbers(region: str) -> bool:
    return region in phonenumbers.SUPPORTED_REGIONS


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.replace("&", "and")).casefold()))
