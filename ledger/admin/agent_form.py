"""An agent's settings, as an operator types them in the console or writes them in a file."""

import re
from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.core.validators import validate_email

from ledger import ids
from ledger.actions.agents import LARGEST_LIMIT, LONGEST_NAME
from ledger.admin import fields, pages
from ledger.models import Agent
from ledger.models.agents import LIMIT_SETTINGS
from ledger.providers import registry
from ledger.values import phones
from ledger.values.web_address import is_web_address

_E164 = re.compile(r"\+[0-9]{7,15}")
_SHORT_CODE = re.compile(r"[0-9]{3,8}")


def _limit(label: str, help_text: str) -> forms.IntegerField:
    return forms.IntegerField(label=label, help_text=help_text, required=False, min_value=0, max_value=LARGEST_LIMIT)


def _time(label: str, help_text: str) -> forms.TimeField:
    widget = forms.TimeInput({"type": "time"}, "%H:%M")
    return forms.TimeField(label=label, help_text=help_text, required=False, widget=widget)


def _tick(label: str) -> forms.BooleanField:
    return forms.BooleanField(label=label, required=False)


def _purpose(typed: str) -> str:
    if not ids.fold_purpose(typed):
        raise ValueError("A purpose needs a letter or a digit.")
    return typed


def _our_number(typed: str) -> str:
    return typed if _SHORT_CODE.fullmatch(typed) else phones.identify(typed, settings.SMSGUARD_DEFAULT_REGION)


def _email(typed: str) -> str:
    try:
        validate_email(typed)
    except forms.ValidationError:
        raise ValueError("This is not an email address.") from None
    return typed


def _provider(offered: list[str], kept: list[str], typed: str) -> str:
    """One that the agent has already may stay, so that a provider's removal does not block every other edit."""
    if typed.lower() not in offered + kept:
        raise ValueError(f"This is not a configured SMS provider. Configured: {', '.join(offered) or 'none'}.")
    return typed.lower()


class NewAgent(forms.Form):
    name = forms.CharField(max_length=LONGEST_NAME)
    sandbox = forms.BooleanField(
        label="Test agent",
        required=False,
        help_text="It reaches only the sandbox, never a real phone. This cannot be changed later.",
    )
    run_budget = _limit("Messages per run", "More wait for approval. Leave it empty for the default.")


class AgentSettings(forms.Form):
    name = forms.CharField(label="Name", max_length=LONGEST_NAME)
    run_budget = _limit("Messages per run", "Applies to new runs.")
    recipient_limit = _limit("Messages per recipient", "In any hour.")
    daily_limit = _limit("Segments per day", "Counted over each UTC day.")
    daily_spend = forms.DecimalField(
        label="Spend per day",
        help_text=f"In {settings.SMSGUARD_CURRENCY}, over each UTC day.",
        required=False,
        min_value=0,
        max_value=LARGEST_LIMIT,
        decimal_places=2,
    )
    hold_look_alikes = _tick("Hold the same text to the same person within 10 minutes")
    require_approval = _tick("Hold every message for approval")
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
    open_to_all = _tick("If I have emptied both lists, let it reach anyone")
    allow_non_geographic = _tick("Allow satellite and other worldwide codes, such as +881, which are costly")
    default_sender = forms.CharField(
        label="Default sender", max_length=200, required=False, help_text="Empty uses the provider's own."
    )
    allowed_senders = fields.ListField(label="Other senders", help_text="As the agent writes them. Empty allows any.")
    providers = fields.ListField()
    inbound_numbers = fields.ListField(
        label="Its own numbers",
        read=_our_number,
        help_text="It gets the texts that people send to these numbers or short codes unprompted.",
    )
    purposes = fields.ListField(
        label="Purposes",
        read=_purpose,
        help_text="A closed list stops a model from rewording its way to a second text. Empty allows any.",
    )
    urgent_purposes = fields.ListField(
        label="Urgent purposes", read=_purpose, help_text="These pass the backlog and quiet hours."
    )
    sensitive_purposes = fields.ListField(
        label="Sensitive purposes", read=_purpose, help_text="Their texts are hidden, and discarded once sent."
    )
    quiet_start = _time("From", "In the recipient's time zone.")
    quiet_end = _time("Until", "Messages wait until then.")
    alert_emails = fields.ListField(label="Email addresses", read=_email, separators=",; ")
    alert_webhook = forms.CharField(
        label="Alert webhook",
        required=False,
        max_length=2000,
        widget=forms.URLInput({"autocomplete": "off"}),
        help_text="Such as one of Slack's. It is a secret, so it is not shown again.",
    )
    remove_alert_webhook = _tick("Remove its alert webhook")
    note = pages.note_field()

    SECTIONS = {
        "": ["name"],
        "Past these limits, a message waits for approval": [
            "run_budget",
            "recipient_limit",
            "daily_limit",
            "daily_spend",
        ],
        "Also hold": ["hold_look_alikes", "require_approval"],
        "Who it may reach": [
            "allowed_countries",
            "allowed_numbers",
            "allowed_users",
            "open_to_all",
            "allow_non_geographic",
        ],
        "Senders": ["default_sender", "allowed_senders"],
        "Providers and replies": ["providers", "inbound_numbers"],
        "Purposes": ["purposes", "urgent_purposes", "sensitive_purposes"],
        "Quiet hours": ["quiet_start", "quiet_end"],
        "Also send its alerts to": ["alert_emails", "alert_webhook", "remove_alert_webhook"],
        "This change": ["note"],
    }

    def __init__(self, data: Any, agent: Agent) -> None:
        super().__init__(data, initial=settings_of(agent) | {"alert_webhook": ""})
        offered = [provider.name for provider in registry.for_sms()]
        self.fields["providers"] = fields.ListField(
            read=partial(_provider, offered, agent.providers),
            separators=",; ",
            help_text=f"In the order to try them. Empty uses all: {', '.join(offered) or 'none is configured'}.",
        )
        if not agent.allowed_recipients:
            del self.fields["open_to_all"]
        if agent.alert_webhook:
            self.fields["alert_webhook"].widget.attrs["placeholder"] = "Set. Leave empty to keep it."
        else:
            del self.fields["remove_alert_webhook"]
        for name, setting in LIMIT_SETTINGS.items():
            self.fields[name].widget.attrs["placeholder"] = f"{getattr(settings, setting):,} (default)"
        spend = settings.SMSGUARD_DAILY_SPEND
        self.fields["daily_spend"].widget.attrs["placeholder"] = f"{'No limit' if spend is None else spend} (default)"

    def sections(self) -> dict[str, list[forms.BoundField]]:
        return {title: [self[name] for name in names if name in self.fields] for title, names in self.SECTIONS.items()}

    def model_values(self) -> dict[str, Any]:
        """Return a valid form's settings, by the names of the Agent's fields."""
        data = self.cleaned_data
        values = {name: value for name, value in data.items() if hasattr(Agent, name)}
        values["allowed_recipients"] = data["allowed_numbers"] + data["allowed_users"]
        if not data["alert_webhook"] and not data.get("remove_alert_webhook"):
            del values["alert_webhook"]
        return values

    def clean_name(self) -> str:
        if not self.cleaned_data["name"].isprintable():
            raise forms.ValidationError("Use only printable characters.")
        return str(self.cleaned_data["name"])

    def clean_alert_webhook(self) -> str:
        address: str = self.cleaned_data["alert_webhook"]
        if address and not is_web_address(address):
            raise forms.ValidationError("Give a whole address that starts with https:// or http://.")
        return address

    def clean(self) -> dict[str, Any]:
        self._check_recipients()
        self._check_purposes("urgent_purposes")
        self._check_purposes("sensitive_purposes")
        self._check_quiet_hours()
        return self.cleaned_data

    def _check_recipients(self) -> None:
        """Tidying away the last entry, such as an erased person's, must not quietly open the agent to everyone."""
        data = self.cleaned_data
        if data.get("allowed_numbers") == data.get("allowed_users") == [] and not data.get("open_to_all", True):
            self.add_error("open_to_all", "With both lists empty it can reach anyone. Confirm that, or keep an entry.")

    def _check_purposes(self, name: str) -> None:
        listed = {ids.fold_purpose(purpose) for purpose in self.cleaned_data.get("purposes", ())}
        unlisted = [purpose for purpose in self.cleaned_data.get(name, ()) if ids.fold_purpose(purpose) not in listed]
        if listed and unlisted:
            self.add_error(name, f"Add these to the purposes too: {', '.join(unlisted)}.")

    def _check_quiet_hours(self) -> None:
        if self.has_error("quiet_start") or self.has_error("quiet_end"):
            return
        start, end = self.cleaned_data["quiet_start"], self.cleaned_data["quiet_end"]
        if (start is None) != (end is None):
            self.add_error("quiet_end" if start else "quiet_start", "Quiet hours need both a start and an end.")
        elif start is not None and start == end:
            self.add_error("quiet_end", "Quiet hours cannot end when they start.")


def settings_of(agent: Agent) -> dict[str, Any]:
    """Return an agent's settings by the names of the form's fields, the secret alert webhook among them."""
    recipients = {
        "allowed_numbers": [entry for entry in agent.allowed_recipients if _E164.fullmatch(entry)],
        "allowed_users": [entry for entry in agent.allowed_recipients if not _E164.fullmatch(entry)],
    }
    names = [name for name in AgentSettings.base_fields if name in recipients or hasattr(agent, name)]
    return {name: recipients[name] if name in recipients else getattr(agent, name) for name in names}
