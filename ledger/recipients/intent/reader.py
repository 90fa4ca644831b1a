"""Decides what a reply asks for, from phrases alone.

A wrong opt-out silences texts that somebody wants, so only plain requests count as one. Whatever is less plain is
a likely opt-out, which a person then decides.
"""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from enum import Enum
from functools import cache, lru_cache

import regex

from ledger.recipients.intent.english import ENGLISH
from ledger.recipients.intent.french import FRENCH
from ledger.recipients.intent.german import GERMAN
from ledger.recipients.intent.others import DUTCH, ELSEWHERE, ITALIAN
from ledger.recipients.intent.portuguese import PORTUGUESE
from ledger.recipients.intent.spanish import SPANISH

LANGUAGES = (ENGLISH, SPANISH, FRENCH, GERMAN, PORTUGUESE, ITALIAN, DUTCH, ELSEWHERE)


class Intent(Enum):
    OPT_OUT = "opt_out"
    LIKELY = "likely"
    START = "start"
    ORDINARY = "ordinary"


_START = re.compile(r"start|unstop")
_STOP_SIGNS = re.compile("[🛑⛔🚫🖕]")
_IGNORED = regex.compile(r"[\p{Mn}\p{Cf}]")
_APOSTROPHES = re.compile("['’‘`´]")
_BETWEEN_CLAUSES = regex.compile(r"(?:[.,;:!?¿¡…()\n\r–—。、\p{Extended_Pictographic}]| -+ )+")
_NUMBER_SIGN = re.compile(r"#(?!\s*\w)")
_CENSORED = re.compile(r"\bfu?\*+c?k?")
_DRAWN_OUT = re.compile(r"([a-z])\1{2,}")
# A name after a dash or a tilde, which ends the reply.
_SIGNED = re.compile(r"\s[-–—~]+ ?\w+(?: \w+\.?)?\s*$")
# Our own last line, which comes back in quotations, forwards and other machines' answers.
_FOOTER = re.compile(
    r"\b(?:(?:reply|text|txt|send|respond[ae]?|envi[ae]|repondez|envoyez|antworte\w*)(?: with| con| com| mit)? )?"
    r"\W?(?:stop|stopp|alto|baja|sair|arret|end)\W? ?(?:to|2|para|pour|zum|=) ?"
    r"(?:opt[- ]?out|unsub\w*|end|stop|quit|cancel\w*|salir|sair|darse de baja|(?:vous|se) des\w+|abmelden)\b"
)
# One wrong, missing, extra or swapped letter, short of another word.
_KEYWORD_MISTYPED = regex.compile(
    r"(?!(?:shop|step|top|stomp|strop|stow|slop|sop|stops)$)"
    r"(?:(?:stop){e<=1}|sotp|stpo|tsop|stahp|s+t+o+p+|(?:optout){e<=1}|optuot|cancle|canel|cancell|cansel|quitt|qiut)"
)
_SLIPS_OF_STOP = re.compile(r"\b(?:stpo|sotp|tsop|stahp|st0p|stip|srop|syop|dtop|stoo|stol|stp)\b(?= \w)")
_NOT_NAMES = (
    r"(?:\w+days?|\w+tag|Lunes|Martes|Miercoles|Jueves|Viernes|\w+ing|Home|Sure|Happy|Ready|Well|Here|There|Right"
    r"|Correct|Good|Ok|Okay|Yet|Now|Today|Tomorrow|Available|Zuhause|Hause)"
)
_CLOSE_ENOUGH = 0.82
# Real words that are one slip away from those that we mend.
_OTHER_WORDS = re.compile(
    r"(?:re)?subscri\w+|unsubscrib(?:ed|ing)|testing|(?:mes|men)sa[gj]e[dm]?|contact(?:ed|s|o|e)?|massag\w+"
    r"|remo(?:te|ved|ver?|va|vam|ves)|numbers"
    r"|numer[oi]|nummer|(?:p?lease|receive)[ds]?|contra\w+|connecting|nachricht|equivoca\w+|(?:be|re)stellen"
    r"|des\w+[^r]|s?abonner"
)
_OFTEN_MISTYPED = [word for language in LANGUAGES for word in language.often_mistyped.split()]
_SHORTHAND = {short: full for language in LANGUAGES for short, full in language.shorthand.items()}
_SHORT_FORM = re.compile(rf"\b(?:{'|'.join(_SHORTHAND)})\b")


def read(text: str) -> Intent:
    folded = _fold(text)
    if _reaction().match(folded):
        return Intent.ORDINARY
    own_words = _FOOTER.sub("\n", folded)
    clauses = _clauses(own_words)
    if not clauses:
        return Intent.LIKELY if own_words != folded or _STOP_SIGNS.search(text) else Intent.ORDINARY
    # Without spaces, so that "S T O P" and "STOPSTOP" count too.
    letters = "".join(clauses).replace(" ", "")
    if _START.fullmatch(letters):
        return Intent.START
    if _only_keywords().fullmatch(" ".join(clauses)) or _only_keywords().fullmatch(letters):
        return Intent.OPT_OUT
    if _KEYWORD_MISTYPED.fullmatch(letters):
        return Intent.LIKELY
    return _read_sentences(text, _phrases("harmless").sub("_", "\n".join(clauses)))


def _read_sentences(text: str, said: str) -> Intent:
    requests = list(_phrases("requests").finditer(said))
    if any(not _phrases("doubts").search(_clause_around(request.start(), request.end(), said)) for request in requests):
        return Intent.OPT_OUT
    rest, keywords = _clause_of("keywords").subn("", said)
    hints = (_phrases("hints").search(rest), _clause_of("outbursts").search(rest), _other_name().search(_plain(text)))
    has_hint = bool(requests) or any(hints) or any(map(_refuses_our_texts, rest.splitlines()))
    if keywords:
        return Intent.OPT_OUT if has_hint or _opens_with_keyword(text) else Intent.LIKELY
    return Intent.LIKELY if has_hint or _opens_with_keyword(text) else Intent.ORDINARY


def _refuses_our_texts(clause: str) -> bool:
    if _phrases("our_texts").search(clause):
        return bool(_phrases("refusals").search(clause) or _phrases("weak_refusals").search(clause))
    rest, refusals = _phrases("refusals").subn("", clause)
    return bool(refusals) and all(map(_phrases("neutral").fullmatch, rest.split()))


def _clause_around(start: int, end: int, said: str) -> str:
    return said[:start].rpartition("\n")[2] + said[start:end] + said[end:].partition("\n")[0]


def _opens_with_keyword(text: str) -> bool:
    """Say whether a keyword has the first line to itself, or opens the reply in capitals."""
    first_line = text.strip().splitlines()[0]
    first_clause = _BETWEEN_CLAUSES.split(first_line)[0]
    opening = first_clause if first_clause.isupper() and not text.isupper() else first_line
    return bool(_only_keywords().fullmatch(" ".join(_clauses(_fold(opening)))))


def _plain(text: str) -> str:
    """Return the text without accents, apostrophes or invisible characters."""
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", _APOSTROPHES.sub("", text)))
    return unicodedata.normalize("NFC", bare).strip()


def _fold(text: str) -> str:
    return _plain(text).casefold()


def _clauses(folded: str) -> list[str]:
    """Return the clauses in standard spelling, without fillers or a signature."""
    unsigned = _phrases("signatures").sub("", _SIGNED.sub(_unless_keyword, folded))
    clauses = []
    for written in _BETWEEN_CLAUSES.split(_CENSORED.sub("fuck", _NUMBER_SIGN.sub(" number ", unsigned))):
        words = " ".join(_mend(word) for word in re.findall(r"[^\W_]+", written))
        spelled_out = _SHORT_FORM.sub(lambda short: _SHORTHAND[short[0]], _SLIPS_OF_STOP.sub("stop", words))
        clauses.append(" ".join(_phrases("fillers").sub("", spelled_out).split()))
    return [clause for clause in clauses if clause]


def _unless_keyword(signed: re.Match[str]) -> str:
    """Keep what follows a dash where it is a request and not a name: "Moved away - unsubscribe"."""
    tail = signed[0].strip(" \n-–—~")
    return (
        f"\n{tail}"
        if any(_phrases(kind).search(tail) for kind in ("keywords", "requests", "hints", "outbursts"))
        else ""
    )


@lru_cache(maxsize=4096)
def _mend(word: str) -> str:
    word = _DRAWN_OUT.sub(r"\1", word)
    if len(word) < 5 or _OTHER_WORDS.fullmatch(word):
        return word
    return next(iter(get_close_matches(word, _OFTEN_MISTYPED, 1, _CLOSE_ENOUGH)), word)


def _any_of(kinds: Iterable[str]) -> str:
    entries = [getattr(language, kind) for language in LANGUAGES for kind in kinds]
    patterns = [pattern for entry in entries for pattern in ([entry] if isinstance(entry, str) else entry)]
    return "(?:" + "|".join(filter(None, patterns)) + ")"


# Compiled on first use: that takes a moment, and most processes never read a reply.
@cache
def _phrases(kind: str) -> regex.Pattern[str]:
    return regex.compile(rf"\b{_any_of([kind])}\b", regex.MULTILINE)


@cache
def _clause_of(kind: str) -> regex.Pattern[str]:
    return regex.compile(rf"^(?:{_any_of([kind])} ?)++$", regex.MULTILINE)


@cache
def _only_keywords() -> regex.Pattern[str]:
    return regex.compile(rf"(?:{_any_of(['keywords', 'weak_keywords'])} ?){{1,8}}")


@cache
def _other_name() -> regex.Pattern[str]:
    name = rf"(?!{_NOT_NAMES}\b)\p{{Lu}}\p{{Ll}}+"
    return regex.compile(rf"\b(?i:{_any_of(['before_a_name'])}) {name}(?: {name})?\s*(?:$|[.,!\n])")


@cache
def _reaction() -> regex.Pattern[str]:
    """A tap on our text reaches us as a verb and a quotation of that text."""
    return regex.compile(rf"\W*{_any_of(['reactions'])}:?\s*[\"“„«].*[\"”“»][^\"”“»\n]{{0,40}}$", regex.DOTALL)
