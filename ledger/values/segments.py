"""How a text is encoded on the air, and how many billed parts it takes."""

import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import regex

_GSM_BASIC = (
    string.ascii_letters + string.digits + " \n\r!\"#$%&'()*+,-./:;<=>?@_¡£¤¥§¿ÄÅÆÇÉÑÖØÜßàäåæèéìñòöøùüΓΔΘΛΞΠΣΦΨΩ"
)
# Each is sent as an escape and a second septet, and the two stay in one part.
_GSM_EXTENDED = "^{}[]~\\|€\f"
_GSM_ALONE, _GSM_PART = 160, 153
_UCS2_ALONE, _UCS2_PART = 70, 67

_NON_GSM = re.compile(f"[^{re.escape(_GSM_BASIC + _GSM_EXTENDED)}]")
_EXTENDED = re.compile(f"[{re.escape(_GSM_EXTENDED)}]")
_CLUSTER = regex.compile(r"\r|\X")  # CR LF is one cluster to Unicode, but two characters on the air.


@dataclass(frozen=True, slots=True)
class Size:
    encoding: Literal["GSM-7", "UCS-2"]
    segments: int


def measure(text: str) -> Size:
    if _NON_GSM.search(text):
        return Size("UCS-2", _ucs2_segments(text))
    return Size("GSM-7", _gsm_segments(text))


def non_gsm_characters(text: str) -> list[str]:
    """The characters that force UCS-2, each once, in order of appearance."""
    return list(dict.fromkeys(_NON_GSM.findall(text)))


def _gsm_segments(text: str) -> int:
    septets = len(text) + len(_EXTENDED.findall(text))
    if septets <= _GSM_ALONE:
        return 1
    # Between two extended characters the text can be cut anywhere, so only the cuts need a look.
    escaped = _EXTENDED.sub("\x1b.", text)
    parts = position = 0
    while position < septets:
        position += _GSM_PART
        position -= escaped.startswith("\x1b", position - 1)
        parts += 1
    return parts


def _ucs2_segments(text: str) -> int:
    if _utf16_units(text) <= _UCS2_ALONE:
        return 1
    return _pack(_unbreakable_widths(text), _UCS2_PART)


def _unbreakable_widths(text: str) -> Iterator[int]:
    for cluster in _CLUSTER.findall(text):
        if len(cluster) == 1:
            yield 1 if cluster <= "\uffff" else 2
        elif (width := _utf16_units(cluster)) <= _UCS2_PART:
            yield width
        else:  # No part can hold it, so it is cut between code points.
            yield from map(_utf16_units, cluster)


def _pack(widths: Iterable[int], capacity: int) -> int:
    parts, used = 1, 0
    for width in widths:
        used += width
        if used > capacity:
            parts, used = parts + 1, width
    return parts


def _utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
