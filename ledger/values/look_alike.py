"""What is left of a text once the differences that a reader would not count are taken away."""

from unicodedata import normalize

import regex

_IGNORED = regex.compile(r"[\p{P}\p{Z}\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]+")
_IGNORED_ASCII = bytes(code for code in range(128) if _IGNORED.match(chr(code)))


def essence(text: str) -> str:
    """The text without case, spacing, punctuation or invisible characters. Symbols and emoji count."""
    if text.isascii():
        return text.encode().translate(None, _IGNORED_ASCII).lower().decode()
    folded = normalize("NFKC", text).casefold()
    # Folding and removal can each leave a letter apart from its accent.
    return normalize("NFKC", _IGNORED.sub("", folded))
