from argparse import ArgumentParser
from typing import Any

from ledger.actions import agents
from ledger.errors import Invalid
from ledger.feed import webhooks
from ledger.models import Agent, Event
from smsguard.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Adds and lists agents, issues and revokes their API keys, and sets their webhooks."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="Create an agent and print its key.")
        add.add_argument("name")
        add.add_argument("--test", action="store_true", help="Reach only the sandbox.")
        add.add_argument("--budget", type=int, help="Messages per run (default: MAX_SENDS_PER_RUN).")
        actions.add_parser("key", help="Print a further key for an agent.").add_argument("name")
        revoke = actions.add_parser("revoke", help="Revoke one of an agent's keys.")
        revoke.add_argument("name")
        revoke.add_argument("key", help="The key, or its start as `agent list` shows it.")
        webhook = actions.add_parser("webhook", help="Post an agent's events to a URL, and print the signing secret.")
        webhook.add_argument("name")
        change = webhook.add_mutually_exclusive_group(required=True)
        change.add_argument("url", nargs="?", help="An http or https address. It replaces any earlier one.")
        change.add_argument("--remove", action="store_true", help="Stop posting its events.")
        actions.add_parser("list", help="List agents with the start of each working key.")

    def may_start_ledger(self, options: dict[str, Any]) -> bool:
        return bool(options["action"] == "add")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "add":
            _, key = agents.add(
                options["name"], sandbox=options["test"], run_budget=options["budget"], by=Event.BY_COMMAND
            )
            self.stdout.write(key)
        elif action == "key":
            self.stdout.write(agents.issue_key(agents.named(options["name"]), by=Event.BY_COMMAND))
        elif action == "revoke":
            self._revoke(agents.named(options["name"]), options["key"])
        elif action == "webhook" and options["remove"]:
            webhooks.remove(agents.named(options["name"]), by=Event.BY_COMMAND)
        elif action == "webhook":
            self.stdout.write(webhooks.set_address(agents.named(options["name"]), options["url"], by=Event.BY_COMMAND))
        else:
            for agent in Agent.objects.order_by("name").prefetch_related("keys"):
                keys = " ".join(key.prefix for key in agent.keys.all() if not key.revoked_at)
                self.stdout.write(f"{agent.name}\t{'test' if agent.sandbox else 'live'}\t{keys}")

    def _revoke(self, agent: Agent, given: str) -> None:
        for key in agent.keys.filter(revoked_at=None):
            if given.startswith(key.prefix):
                agents.revoke_key(key, by=Event.BY_COMMAND)
                self.stdout.write(f"Revoked {key}")
                return
        raise Invalid("key", f"{agent.name} has no such working key; `smsguard agent list` shows them.")
