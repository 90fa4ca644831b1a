"""An agent's settings, as an operator types them."""

import re
from typing import Any

from django import forms
from django.conf import settings

from ledger import ids
from ledger.actions.agents import LARGEST_LIMIT, LONGEST_NAME
from ledger.admin import fields, pages
from ledger.models import Agent
from ledger.models.agents import LIMIT_SETTINGS

_E164 = re.compile(r"\+[0-9]{7,15}")


def _limit(label: str, help_text: str) -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=help_text, required=False, min_value=0, max_value=LARGEST_LIMIT)


def _time(label: str, help_text: str) -> forms.TimeField:
    widget = forms.TimeInput({"type": "time"}, "%H:%M")
    return forms.TimeField(label=label, help_text=help_text, required=False, widget=widget)


def _purpose(typed: str) -> str:
    if not ids.fold_purpose(typed):
        raise ValueError("A purpose needs a letter or a digit.")
    return typed


class NewAgent(forms.Form):
    name = forms.CharField(max_length=LONGEST_NAME)
    sandbox = forms.BooleanField(
        label="Test agent",
        required=False,
        help_text="It reaches only the sandbox, never a real phone. This cannot be changed later.",
    )
    run_budget = _limit("Messages per run", "More wait for approval. Leave it empty for the default.")


class AgentSettings(forms.Form):
    name = forms.CharField(max_length=LONGEST_NAME)
    run_budget = _limit("Messages per run", "Applies to new runs.")
    daily_limit = _limit("Segments per day", "Counted over each UTC day.")
    recipient_limit = _limit("Messages per recipient", "In any hour.")
    hold_look_alikes = forms.BooleanField(
        label="Hold the same text to the same person within 10 minutes", required=False
    )
    require_approval = forms.BooleanField(label="Hold every message for approval", required=False)
    allowed_countries = fields.ListField(
        label="Countries", read=fields.region, separators=",; ", help_text="Such as US, CA, GB. Empty allows all."
    )
    allowed_numbers = fields.ListField(
        label="Only these phone numbers", read=fields.number, help_text="In any spelling, with the country code."
    )
    allowed_users = fields.ListField(
        label="Only these push user ids",
        separators="",
        help_text="One per line. With either list filled, everyone on neither list is refused.",
    )
    open_to_all = forms.BooleanField(label="If I have emptied both lists, let it reach anyone", required=False)
    default_sender = forms.CharField(max_length=200, required=False, help_text="Empty uses the provider's own.")
    allowed_senders = fields.ListField(label="Other senders", help_text="As the agent writes them. Empty allows any.")
    purposes = fields.ListField(
        read=_purpose,
        help_text="A closed list stops a model from rewording its way to a second text. Empty allows any.",
    )
    urgent_purposes = fields.ListField(read=_purpose, help_text="These pass the backlog and quiet hours.")
    quiet_start = _time("From", "In the recipient's time zone.")
    quiet_end = _time("Until", "Messages wait until then.")
    note = pages.note_field()
    # A digest of the settings that the page was opened with.
    seen = forms.CharField(widget=forms.HiddenInput)

    SECTIONS = {
        "": ["name"],
        "Past these limits, a message waits for approval": ["run_budget", "daily_limit", "recipient_limit"],
        "Also hold": ["hold_look_alikes", "require_approval"],
        "Who it may reach": ["allowed_countries", "allowed_numbers", "allowed_users", "open_to_all"],
        "Senders": ["default_sender", "allowed_senders"],
        "Purposes": ["purposes", "urgent_purposes"],
        "Quiet hours": ["quiet_start", "quiet_end"],
        "This change": ["note", "seen"],
    }

    def __init__(self, data: Any, agent: Agent) -> None:
        initial = {name: getattr(agent, name) for name in self.base_fields if hasattr(agent, name)}
        initial["allowed_numbers"] = [entry for entry in agent.allowed_recipients if _E164.fullmatch(entry)]
        initial["allowed_users"] = [entry for entry in agent.allowed_recipients if not _E164.fullmatch(entry)]
        initial["seen"] = ids.digest(repr(initial)).hex()
        super().__init__(data, initial=initial)
        if not agent.allowed_recipients:
            del self.fields["open_to_all"]
        for name, setting in LIMIT_SETTINGS.items():
            self.fields[name].widget.attrs["placeholder"] = f"{getattr(settings, setting):,} (default)"

    def sections(self) -> dict[str, list[forms.BoundField]]:
        return {title: [self[name] for name in names if name in self.fields] for title, names in self.SECTIONS.items()}

    def clean_name(self) -> str:
        if not self.cleaned_data["name"].isprintable():
            raise forms.ValidationError("Use only printable characters.")
        return str(self.cleaned_data["name"])

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        self._check_unchanged(data.pop("seen", ""))
        data["allowed_recipients"] = self._allowed_recipients(data)
        listed = {ids.fold_purpose(purpose) for purpose in data.get("purposes", ())}
        if listed and (strays := [p for p in data.get("urgent_purposes", ()) if ids.fold_purpose(p) not in listed]):
            self.add_error("urgent_purposes", f"Add these to the purposes too: {', '.join(strays)}.")
        start, end = data.get("quiet_start"), data.get("quiet_end")
        if (start is None) != (end is None):
            self.add_error("quiet_end" if start else "quiet_start", "Quiet hours need both a start and an end.")
        elif start is not None and start == end:
            self.add_error("quiet_end", "Quiet hours cannot end when they start.")
        return data

    def _allowed_recipients(self, data: dict[str, Any]) -> list[str]:
        """Tidying away the last entry, such as an erased person's, must not quietly open the agent to everyone."""
        allowed: list[str] = data.pop("allowed_numbers", []) + data.pop("allowed_users", [])
        confirmed = data.pop("open_to_all", True)
        if not (allowed or confirmed or self.has_error("allowed_numbers") or self.has_error("allowed_users")):
            self.add_error("open_to_all", "With both lists empty it can reach anyone. Tick this, or keep an entry.")
        return allowed

    def _check_unchanged(self, seen: str) -> None:
        if seen != self.initial["seen"]:
            self.add_error(None, "Someone changed this agent after you opened the page. Saving again overwrites that.")
            self.data = {**{name: self.data.get(name) for name in self.data}, "seen": self.initial["seen"]}
