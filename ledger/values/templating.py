"""Named `{variable}` substitution that evaluates nothing. `{{` and `}}` are literal braces."""

import re
from collections.abc import Mapping
from functools import lru_cache

_BRACES = re.compile(r"\{\{|\}\}|\{(?P<name>[^{}]*)\}|[{}]")
_LONGEST_QUOTE = 40


class BrokenTemplate(ValueError):
    """The template cannot give a text. The message names the fault and holds no variable's value."""


def variables_of(source: str) -> list[str]:
    """The template's variables, each once, in order of appearance."""
    return list(dict.fromkeys(name for _, name in _pieces(source) if name))


def render(source: str, variables: Mapping[str, str]) -> str:
    if missing := [name for name in variables_of(source) if name not in variables]:
        raise BrokenTemplate(f"The template needs a value for: {', '.join(missing)}.")
    return "".join([literal + variables[name] if name else literal for literal, name in _pieces(source)])


@lru_cache(maxsize=256)
def _pieces(source: str) -> tuple[tuple[str, str], ...]:
    """Pairs of literal text and the name of the variable that follows it, if one does."""
    pieces, position = [], 0
    for match in _BRACES.finditer(source):
        literal, position = source[position : match.start()], match.end()
        if match[0] in ("{{", "}}"):
            pieces.append((literal + match[0][0], ""))
        else:
            pieces.append((literal, _variable_name(match)))
    return (*pieces, (source[position:], ""))


def _variable_name(match: re.Match[str]) -> str:
    name, place = match["name"], f"at character {match.start() + 1}"
    if name is None:
        raise BrokenTemplate(f"The {match[0]} {place} has no partner. Write {match[0] * 2} for a literal brace.")
    if not name.isidentifier():
        raise BrokenTemplate(
            f"{{{name[:_LONGEST_QUOTE]}}} {place} is not a variable. A name starts with a letter and has "
            "only letters, digits and underscores, like {first_name}."
        )
    return name
