import io
import tomllib
from datetime import time
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command

from ledger.actions import agents
from ledger.models import Agent, ApiKey, Event, Template

WEBHOOK = "https://hooks.example.test/T0/hunter2"
EVERYTHING = f"""
[agents.billing]
run_budget = 3
recipient_limit = 4
daily_limit = 500
daily_spend = 25.5
hold_look_alikes = false
require_approval = true
allowed_countries = ["us", "UK"]
allowed_numbers = ["+1 (415) 555-0142"]
allowed_users = ["a,b"]
allow_non_geographic = true
default_sender = "Acme"
allowed_senders = ["Acme Two"]
providers = ["Infrai"]
inbound_numbers = ["+1 415 555 0100", "72345"]
purposes = ["invoice", "page", "code"]
urgent_purposes = ["page"]
sensitive_purposes = ["code"]
quiet_start = 21:00:00
quiet_end = "08:00"
alert_emails = ["billing@example.test"]
alert_webhook = "{WEBHOOK}"

[agents."night shift"]
sandbox = true

[templates.ready]
text = '''It’s ready, {{name}}.
  See you. '''
"""


@pytest.fixture
def apply(db, infrai, tmp_path):
    def run(content, *options):
        (tmp_path / "agents.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return config("apply", str(tmp_path / "agents.toml"), *options)

    return run


def config(*arguments):
    output = io.StringIO()
    call_command("config", *arguments, stdout=output)
    return output.getvalue()


def everything_stored():
    return [list(model.objects.order_by("id").values()) for model in (Agent, Template, Event, ApiKey)]


def test_a_file_sets_every_setting_shows_it_and_is_audited(apply):
    shown = apply(EVERYTHING)

    agent = agents.named("billing")
    kept_elsewhere = {"id", "name", "sandbox", "created_at", "paused_at"}
    settings = [field.name for field in Agent._meta.fields if field.name not in kept_elsewhere]
    assert [name for name in settings if getattr(agent, name) == getattr(Agent(), name)] == []
    assert (agent.allowed_countries, agent.allowed_recipients) == (["US", "GB"], ["+14155550142", "a,b"])
    assert (agent.daily_spend, agent.quiet_start, agent.providers) == (Decimal("25.50"), time(21), ["infrai"])
    assert (agents.named("night shift").sandbox, Template.objects.get().text) == (
        True,
        "It’s ready, {name}.\n  See you. ",
    )
    assert all(
        words in shown for words in ("Add agents.billing\n  run_budget: 3", 'Add agents."night shift"', "3 changes")
    )
    assert Event.objects.get(kind="changed", agent=agent).note == "config apply agents.toml"
    assert "hunter2" not in f"{shown}{list(Event.objects.values())}{config('export')}"


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_second_run_does_nothing_however_the_file_was_saved(apply, saved):
    apply(EVERYTHING)
    before = everything_stored()

    assert apply(saved(EVERYTHING)).startswith("No changes")
    assert apply(config("export")).startswith("No changes")
    assert everything_stored() == before


def test_an_export_undoes_later_changes(apply):
    apply("[agents.billing]\n[templates.ready]\ntext = 'Hello'")
    exported = config("export")
    apply(EVERYTHING.partition('[agents."night')[0])

    shown = apply(exported.replace("[agents.billing]", "[agents.billing]\nopen_to_all = true"))

    assert 'run_budget: 3 -> "default"' in shown
    assert config("export") == exported
    assert tomllib.loads(exported)["templates"]["ready"]["text"] == "Hello"


def test_what_a_file_leaves_out_stays(apply):
    apply(EVERYTHING)

    assert apply("[agents.billing]\nrun_budget = 9") == "Change agents.billing\n  run_budget: 3 -> 9\nMade 1 change.\n"
    assert (agents.named("billing").alert_webhook, Agent.objects.count(), Template.objects.count()) == (WEBHOOK, 2, 1)
    assert "alert_webhook: removed" in apply("[agents.billing]\nalert_webhook = ''")
    assert agents.named("billing").alert_webhook == ""


def test_a_dry_run_shows_the_same_and_changes_nothing(apply):
    planned = apply(EVERYTHING, "--dry-run").splitlines()

    assert everything_stored() == [[], [], [], []]
    assert apply(EVERYTHING).splitlines()[: len(planned) - 1] == planned[:-1]


def test_one_file_can_pass_a_number_to_another_agent(apply):
    apply(EVERYTHING)

    apply('[agents.support]\ninbound_numbers = ["72345"]\n[agents.billing]\ninbound_numbers = []')

    assert agents.named("support").inbound_numbers == ["72345"]


def test_an_empty_file_is_not_taken_for_a_match(apply):
    assert apply(config("export")).startswith("No changes")
    with pytest.raises(CommandError, match="is empty"):
        apply("")


def test_an_export_is_utf_8_in_any_locale(apply, processes):
    apply(EVERYTHING)

    assert "It’s ready" in processes.run("config", "export", PYTHONIOENCODING="ascii").stdout


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("run_budgte = 1", "agents.billing.run_budgte: .* Did you mean run_budget"),
        ("run_budget = -1", "agents.billing.run_budget: "),
        ("run_budget = 1.5", "agents.billing.run_budget: "),
        ("run_budget = true", "agents.billing.run_budget: "),
        ("run_budget = [1]", "agents.billing.run_budget: "),
        ("run_budget = ", "line 4"),
        ("daily_spend = nan", "agents.billing.daily_spend: "),
        ("daily_spend = 0.001", "agents.billing.daily_spend: "),
        ("require_approval = 'no'", "require_approval: Write true or false"),
        ("allowed_numbers = [+14155550142]", "allowed_numbers: .* in quotes"),
        ("default_sender = +14155550142", "default_sender: .* in quotes"),
        ("allowed_countries = ['USA']", "allowed_countries: USA"),
        ("allowed_numbers = []\nallowed_users = []", "open_to_all: .* anyone"),
        ("quiet_end = ''", "quiet_end: .* both"),
        ("providers = ['twilio']", "providers: twilio: .* Configured: infrai"),
        ("sensitive_purposes = ['other']", "sensitive_purposes: Add these"),
        ("alert_emails = ['nobody']", "alert_emails: nobody"),
        ("alert_webhook = 'hooks/hunter2'", "alert_webhook: Give a whole address"),
        ("sandbox = true", "sandbox: .* cannot change"),
        ("[agents.other]\ninbound_numbers = ['+14155550100']", "agents.other.inbound_numbers: .* belongs to billing"),
        (f"[agents.{'x' * 101}]", "1 to 100"),
        ("[agents.'billing ']", "no space"),
        ("[agent.other]", "agent: Every setting goes under"),
        ("[[templates]]", "templates: Every setting goes under"),
        ("[templates.new]", "templates.new.text: .* required"),
        ("[templates.ready]\ntext = 'Hello {name'", "templates.ready.text: .* no partner"),
        ("[templates.'two words']\ntext = 'Hello'", 'templates."two words": '),
        ("default_sender = 'Caf\udce9'", "Line 4 .* not UTF-8"),
    ],
)
def test_a_bad_file_gets_its_key_or_line_named_and_changes_nothing(apply, lines, cause):
    apply(EVERYTHING)
    before = everything_stored()

    with pytest.raises(CommandError, match=cause) as refusal:
        apply(f"[agents.first]\nrun_budget = 1\n[agents.billing]\n{lines}\n".encode(errors="surrogateescape"))

    assert (refusal.value.returncode, everything_stored()) == (2, before)
    assert "hunter2" not in str(refusal.value)
