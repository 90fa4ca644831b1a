"""Refuses ids that a host failed to fill in. Taken as given, one would merge every conversation into a single run."""

import re

from rest_framework.exceptions import ValidationError

_PLACEHOLDER = re.compile(
    r"""
      [$#]\{.*\} | \$\(.+\)                         # ${RUN_ID}, #{id}, $(RUN_ID)
    | \{\{.*\}\} | \{%.*%\} | <%.*%>                # {{ $json.id }} and other template languages
    | \{(?:[A-Za-z_][A-Za-z_.]*)?\}                 # {run_id} from a string that lacks its f; a GUID has digits
    | %\(\w+\)[sd] | (?<!\d)%[sdv]$ | %[A-Z_]{3,}%  # printf, and %RUN_ID%
    | (?:^|[-_:/ ])\$(?:[A-Z_]{3,}|[A-Za-z_.]*[iI][dD])$  # $RUN_ID, ticket-$ticketId, $json.id
    | ^<[A-Za-z_ -]+>$                              # <run id>, <nil>, <no value>; a mail's Message-ID has an @
    | \[object\ \w+\]                               # JavaScript's string for an object
    | ^(?:None|null|NULL|undefined)$
    """,
    re.VERBOSE,
)
# These can be a person's user name, but are never the name of a piece of work.
_NO_VALUE = re.compile(r"(?i:none|null|undefined|nil|nan|\(null\))|[A-Za-z]+[-_:/# ]+(?:None|null|undefined|NaN)")


def check_name(value: str) -> None:
    if _PLACEHOLDER.search(value):
        raise _refusal(value)


def check_run_or_step(value: str) -> None:
    if _PLACEHOLDER.search(value) or _NO_VALUE.fullmatch(value):
        raise _refusal(value)


def _refusal(value: str) -> ValidationError:
    return ValidationError(f"{value!r} looks unfilled: it is a placeholder or a missing value. Send the real id.")
