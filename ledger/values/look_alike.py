"""What is left of a text once the differences that a reader would not count are taken away."""

from unicodedata import normalize

import regex

_IGNORED = regex.compile(r"[\p{P}\p{Z}\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]+")
_IGNORED_ASCII = bytes(code for code in range(128) if _IGNORED.match(chr(code)))
# A minus counts before a figure or its currency sign, and not between two words or figures.
_FIGURE = regex.compile(r"(?:(?<![\w%])(\p{Pd})\p{Sc}?)?((?:(?<![\w.,])\.)?\d+(?:[.,:/]\d+)*)\s?([%‰]?)")
_THOUSANDS = regex.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_ONE_POINT = str.maketrans(",:", "..")


def essence(text: str) -> str:
    """The text without case, spacing, punctuation or invisible characters. Symbols and emoji count."""
    if text.isascii():
        return text.encode().translate(None, _IGNORED_ASCII).lower().decode()
    folded = normalize("NFKC", text).casefold()
    # Folding and removal can each leave a letter apart from its accent.
    return normalize("NFKC", _IGNORED.sub("", folded))


def figures(text: str) -> list[str]:
    """List the numbers in a text, with the punctuation that `essence` drops although it changes their meaning."""
    found = []
    for minus, digits, percent in _FIGURE.findall(normalize("NFKC", text)):
        plain = digits.replace(",", "") if _THOUSANDS.fullmatch(digits) else digits
        found.append(f"{'-' if minus else ''}{plain.translate(_ONE_POINT)}{percent}")
    return found
