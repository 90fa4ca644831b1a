"""The suppression list as rows of a CSV file, which the import reads back."""

from collections.abc import Iterator

from ledger.models import Event, OptOut


def rows(*, by: str) -> Iterator[tuple[str, ...]]:
    """Yield a header, then each live opt-out. An erased person's has no number, and is left out."""
    listed = OptOut.objects.filter(sandbox=False).exclude(number="").order_by("id")
    Event.objects.create(kind=Event.Kind.EXPORTED, actor=by, data={"opt-outs": listed.count()})
    yield "phone", "since", "source"
    for number, since, source in listed.values_list("number", "created_at", "source").iterator(2000):
        yield number, f"{since:%Y-%m-%dT%H:%M:%SZ}", source
