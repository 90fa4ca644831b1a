"""Form fields that take lists and texts as people type them."""

import re
from collections.abc import Callable
from typing import Any

import phonenumbers
from django import forms
from django.conf import settings

from ledger.values import phones

LONGEST_ENTRY = 200
MOST_ENTRIES = 1000


class TextField(forms.CharField):
    """A message's exact words. Browsers send each line break as two characters, which would cost segments."""

    def __init__(self, *, rows: int = 4, **options: Any) -> None:
        super().__init__(strip=False, widget=forms.Textarea({"rows": rows}), **options)

    def to_python(self, value: Any) -> str:
        return str(super().to_python(value)).replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.to_python(initial) != self.to_python(data)


class ListField(forms.CharField):
    """Entries on separate lines, or parted by `separators`. `read` gives one's stored form or a ValueError."""

    def __init__(self, *, read: Callable[[str], str] = str, separators: str = ",;", **options: Any) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 2}), **options)
        self._read, self._separators = read, separators

    def prepare_value(self, value: Any) -> Any:
        return (", " if self._separators else "\n").join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        typed = [entry.strip() for entry in re.split(f"[\r\n{self._separators}]", super().clean(value))]
        typed = [entry for entry in typed if entry]
        if len(typed) > MOST_ENTRIES:
            raise forms.ValidationError(f"Give at most {MOST_ENTRIES:,} entries.")
        entries, faults = [], []
        for entry in typed:
            try:
                entries.append(self._entry(entry))
            except ValueError as error:
                faults.append(f"{entry[:40]}: {error}")
        if faults:
            raise forms.ValidationError(faults)
        return list(dict.fromkeys(entries))

    def _entry(self, typed: str) -> str:
        if len(typed) > LONGEST_ENTRY:
            raise ValueError(f"Shorten it to {LONGEST_ENTRY} characters.")
        return self._read(typed)


def region(typed: str) -> str:
    code = "GB" if typed.upper() == "UK" else typed.upper()
    if code not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError("This is not a two-letter country code, such as US, CA or GB.")
    return code


def number(typed: str) -> str:
    return phones.normalise(typed, settings.SMSGUARD_DEFAULT_REGION)
