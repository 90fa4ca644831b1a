import sys
from argparse import ArgumentParser
from typing import Any

from ledger.errors import NotPossible
from ledger.models import Event
from ledger.recipients import privacy
from ledger.states import Channel
from smsguard.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Stops whatever waits for one person, then erases their number or user id and their texts for good."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("recipient", help="A phone number in any spelling, or with --push a user id.")
        parser.add_argument("--push", action="store_true", help="The recipient is a push user id.")
        parser.add_argument("--why", default="", help="Kept in the record of who did what.")
        parser.add_argument("--yes", action="store_true", help="Do not ask first.")

    def handle(self, *args: Any, recipient: str, push: bool, why: str, yes: bool, **options: Any) -> None:
        channel = Channel.PUSH if push else Channel.SMS
        if not yes:
            self._confirm(recipient, privacy.messages_to(recipient, channel=channel).count())
        self.stdout.write(str(privacy.erase(recipient, channel=channel, by=Event.BY_COMMAND, note=why)))

    def _confirm(self, recipient: str, messages: int) -> None:
        self.stdout.write(f"{recipient} has {messages:,} message(s). Erasure cannot be undone. Type yes to go on:")
        self.stdout.flush()
        if sys.stdin.readline().strip().lower() != "yes":
            raise NotPossible("Nothing was erased. In a script, pass --yes.")
