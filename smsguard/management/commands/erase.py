import sys
from argparse import ArgumentParser
from typing import Any

from ledger.errors import Invalid, NotPossible
from ledger.models import Agent, Event
from ledger.recipients import privacy
from ledger.states import Channel
from ledger.values.plurals import counted
from smsguard.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Stops whatever waits for one person, then erases their number or user id and their texts for good."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("recipient", help="A phone number in any spelling, or with --push a user id.")
        parser.add_argument("--push", action="store_true", help="The recipient is a push user id.")
        whose = parser.add_mutually_exclusive_group()
        whose.add_argument("--agent", metavar="NAME", help="With --push: whose user it is, if several have that id.")
        whose.add_argument("--all-agents", action="store_true", help="With --push: the id is one person to them all.")
        parser.add_argument("--why", default="", help="Kept in the record of who did what.")
        parser.add_argument("--yes", action="store_true", help="Do not ask first.")

    def handle(self, *args: Any, recipient: str, push: bool, why: str, yes: bool, **options: Any) -> None:
        channel = Channel.PUSH if push else Channel.SMS
        agents = self._agents(options["agent"], all_agents=push and options["all_agents"])
        try:
            theirs = privacy.messages_to(recipient, channel=channel, agents=agents)
        except Invalid as error:
            advice = " Pass --agent NAME, or --all-agents." if push and error.field == "agent" else ""
            raise Invalid(error.field, f"{error}{advice}") from None
        if not yes:
            self._confirm(recipient, theirs.count())
        self.stdout.write(str(privacy.erase(recipient, channel=channel, agents=agents, by=Event.BY_COMMAND, note=why)))

    def _agents(self, name: str | None, *, all_agents: bool) -> list[Agent] | None:
        if name is None:
            return list(Agent.objects.all()) if all_agents else None
        named = list(Agent.objects.filter(name=name))
        if not named:
            raise Invalid("agent", f"There is no agent called {name!r}. `smsguard agent list` shows them all.")
        return named

    def _confirm(self, recipient: str, messages: int) -> None:
        self.stdout.write(
            f"{recipient} has {counted(messages, 'message')}. Erasure cannot be undone. Type yes to go on:"
        )
        self.stdout.flush()
        if sys.stdin.readline().strip().lower() != "yes":
            raise NotPossible("Nothing was erased. In a script, pass --yes.")
