"""What a message says: checked, measured and frozen."""

import re
from collections.abc import Mapping

import regex

from ledger import ids
from ledger.errors import Invalid
from ledger.models import Message, Template
from ledger.providers.push import MAX_PAYLOAD, payload_size
from ledger.states import Channel
from ledger.values import segments, templating

LONGEST_TEXT = 1600
_VISIBLE = regex.compile(r"[^\s\p{Cc}\p{Default_Ignorable_Code_Point}]")
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_CODE = re.compile(r"[\w.-]{0,40}")


def storable(text: str, longest: int) -> str:
    """Outside text in a form that both databases accept."""
    return _UNSTORABLE.sub("\ufffd", text[:longest]) if text else ""


def if_a_code(said: str) -> str:
    """Keep a provider's code, and drop a sentence in its place, which could be quoting the person or their text."""
    return said if _CODE.fullmatch(said) else ""


def check_storable(field: str, text: str) -> None:
    if found := _UNSTORABLE.search(text):
        what = "a NUL character" if found[0] == "\x00" else "half of a surrogate pair"
        raise Invalid(field, f"{field} contains {what} at position {found.start()}; remove it.")


def check(channel: str, title: str, text: str) -> None:
    # By default `regex` lets go of the GIL, which costs a busy server more than the search does.
    if not _VISIBLE.search(text, concurrent=False):
        raise Invalid("text", "text is blank; give the words to send.")
    # Providers count in UTF-16, where most emoji take two.
    length = len(text.encode("utf-16-le", "surrogatepass")) // 2
    if channel == Channel.SMS and length > LONGEST_TEXT:
        counted = f"{length:,} characters{'' if length == len(text) else ', counting an emoji as two or more'}"
        raise Invalid("text", f"text has {counted}; shorten it to {LONGEST_TEXT:,} or fewer.")
    check_storable("text", text)
    check_storable("title", title)
    if channel == Channel.PUSH and (size := payload_size(title, text)) > MAX_PAYLOAD:
        raise Invalid("text", f"title and text make a payload of {size:,} bytes; shorten them to fit {MAX_PAYLOAD:,}.")


def freeze(message: Message, title: str, text: str) -> None:
    message.title, message.text, message.variables = title, text, None
    message.fingerprint = ids.fingerprint(message.channel, message.recipient, title, text)
    if message.channel == Channel.SMS:
        size = segments.measure(text)
        message.encoding, message.segments = size.encoding, size.segments
    else:
        message.segments = 1


def missing_variables(template: Template, channel: str, variables: Mapping[str, str]) -> list[str]:
    try:
        needed = [name for source in _sources(template, channel) for name in templating.variables_of(source)]
    except templating.BrokenTemplate:
        return []
    return [name for name in dict.fromkeys(needed) if name not in variables]


def render(message: Message, template: Template | None) -> str:
    """Freeze the template's text on the message, or say why it gives none."""
    if template is None:
        return f"The template {message.template!r} no longer exists."
    try:
        title, text = (templating.render(s, message.variables or {}) for s in _sources(template, message.channel))
        check(message.channel, title, text)
    except (templating.BrokenTemplate, Invalid) as fault:
        return f"The template {template.name!r} does not give a text that can be sent: {fault}"
    freeze(message, title, text)
    return ""


def _sources(template: Template, channel: str) -> tuple[str, str]:
    return (template.title if channel == Channel.PUSH else "", template.text)
