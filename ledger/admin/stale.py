"""Stops a form from saving over a change that was made after its page was opened."""

from collections.abc import Iterable, Mapping

from django.db.models import Model

from ledger import ids
from ledger.errors import NotPossible

type Values = Mapping[str, object]
LONGEST_QUOTE = 200


def values_of(row: Model, names: Iterable[str]) -> Values:
    """Read these fields of a row afresh, by their labels, and lock the row until the transaction ends."""
    stored = type(row)._default_manager.select_for_update().filter(pk=row.pk).values(*names).first()
    if stored is None:
        raise NotPossible("Someone deleted this after you opened the page, so nothing was changed.")
    labels = {field.name: field.verbose_name for field in row._meta.fields}
    return {str(labels[name]): value for name, value in stored.items()}


def digests(values: Values) -> str:
    """Return what a form carries to prove which values its page showed."""
    return " ".join(_digest(label, value) for label, value in values.items())


def check(values: Values, seen: str) -> None:
    """Raise NotPossible, naming each value that differs from what the page showed."""
    changed = [label for label, value in values.items() if _digest(label, value) not in seen.split()]
    if changed:
        news = "; ".join(f"{label} is now {_quoted(values[label])}" for label in changed)
        raise NotPossible(
            f"Someone changed this after you opened the page, so nothing was saved: {news}. "
            "Send the form again to overrule that."
        )


def _digest(label: str, value: object) -> str:
    return ids.digest(label, repr(value)).hex()[:16]


def _quoted(value: object) -> str:
    if value in (None, "", []):
        return "empty"
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"“{text[:LONGEST_QUOTE]}…”" if len(text) > LONGEST_QUOTE else f"“{text}”"
