"""The phrases of one language, as the reader needs them."""

from typing import NamedTuple

# Up to two, or up to four, other words of the same clause.
NEAR = r"(?: \w+){0,2}"
GAP = r"(?: \w+){0,4}"


class Language(NamedTuple):
    """Each entry is a regular expression for whole words, in lower case and without accents or apostrophes.

    Each clause of a reply is a line, so ^ and $ mark the ends of a clause.
    """

    # They mean stop even as one clause of a longer reply.
    keywords: str
    # They mean stop only as the whole reply: "Cancel, I am ill" is about an appointment.
    weak_keywords: str
    # Courtesies and curses, which change no meaning.
    fillers: str
    # Wherever they are, these ask us to stop.
    requests: tuple[str, ...]
    # Wherever they are, these may ask us to stop.
    hints: tuple[str, ...]
    # As a whole clause, these may ask us to stop.
    outbursts: tuple[str, ...] = ()
    # For wordings that no phrase above foresees. A clause may ask us to stop if it has a refusal and a word for our
    # texts, or a refusal and nothing but neutral words. A weak refusal, such as "cancel", needs the word for our texts.
    refusals: str = ""
    weak_refusals: str = ""
    our_texts: str = ""
    neutral: str = ""
    # These only look like requests or hints, and are taken out first.
    harmless: tuple[str, ...] = ()
    # In the clause of a request, these leave it to a person to say what was meant.
    doubts: tuple[str, ...] = ()
    # What a phone adds under a reply, or makes of a tap on our own text.
    signatures: tuple[str, ...] = ()
    reactions: tuple[str, ...] = ()
    # With a name after it, this says that we have the wrong person: "This is not Ada".
    before_a_name: str = ""
    # Short forms, with the words that the phrases use for them.
    shorthand: dict[str, str] = {}
    # Long words that are still recognised with a slip of the finger.
    often_mistyped: str = ""
