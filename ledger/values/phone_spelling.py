"""Takes the digits out of a phone number as somebody typed it, or says why that would be a guess.

phonenumbers is built to find a number in anything: it dials letters, drops extensions and ignores
what follows. So the spelling is checked here first, and the library sees only digits.
"""

import re

import phonenumbers
import regex


class BadNumber(ValueError):
    """The message names the cause and the fix."""


EXAMPLE = "Write it with + and its country code, like +14155550142."
TOO_LONG = "The number is too long. Give one number, of at most 15 digits."
_LONGEST_SPELLING = 100

_PLAIN = re.compile(r"\+?[0-9]{1,20}")
_NO_DIGITS = re.compile(r"[^0-9]+")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]")
# A link's scheme, a spreadsheet's apostrophe, quotation marks, or the one stop that ended a sentence.
_WRAPPING = re.compile(r"""^(?:tel:|sms:|['‘’"“])\s*|(?<=[\d)])(?:['’"”]\.?|[.,])$""", re.IGNORECASE)
# Brazilians write (0xx11), where xx stands for the carrier that the caller picks.
_ANY_CARRIER = re.compile(r"^(\(?0) ?xx(?= ?\(?\d\d)", re.IGNORECASE)
# The Japanese long-vowel marks are what the hyphen key types in kana mode.
SEPARATORS = r"\t\p{Zs}\p{Pd}−ーｰ.．()（）\[\]/／"
_WELL_FORMED = regex.compile(rf"[(（\[]?\s*[+＋]?[\d{SEPARATORS}]*\d[)）\]]?")
# A slash may follow an area code (030/123456); after a whole number it starts a second one.
_SECOND_NUMBER = r"(?:\d\D{0,3}){8}[/／]"
_SPREADSHEET_DECIMAL = r"^\+?\d{7,}[.,]0+$"
_DISGUISED = re.compile(f"{_SECOND_NUMBER}|{_SPREADSHEET_DECIMAL}")
_FAULTS = tuple(
    (regex.compile(pattern, regex.IGNORECASE), message)
    for pattern, message in (
        (r"^$", f"The number is empty. {EXAMPLE}"),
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
        (r"\p{L}", f"The number contains letters. {EXAMPLE}"),
    )
)


def tidy(typed: str) -> str:
    """Return the number without what surrounds it. It then holds only digits, separators and perhaps a plus."""
    if _PLAIN.fullmatch(typed):
        return typed
    if len(typed) > _LONGEST_SPELLING:
        raise BadNumber(TOO_LONG)
    visible = _INVISIBLE.sub("", typed).strip()
    number = _ANY_CARRIER.sub(r"\1", _WRAPPING.sub("", visible))
    if not _WELL_FORMED.fullmatch(number) or _DISGUISED.search(number):
        causes = (message for fault, message in _FAULTS if fault.search(number))
        raise BadNumber(next(causes, f"This is not a phone number. {EXAMPLE}"))
    return number


def dialled(tidied: str) -> str:
    """Return the digits in ASCII, after a plus if one was typed."""
    if _PLAIN.fullmatch(tidied):
        return tidied
    plus = "+" if "+" in tidied or "＋" in tidied else ""
    return plus + _digits(tidied)


def first_group(tidied: str) -> str:
    """Return the digits before the first separator, or nothing if the number was typed without one."""
    groups = re.findall(r"\d+", tidied)
    return _digits(groups[0]) if len(groups) > 1 else ""


def _digits(text: str) -> str:
    # The library reads the digits of every script, but a character at a time.
    return _NO_DIGITS.sub("", text) if text.isascii() else phonenumbers.normalize_digits_only(text)
