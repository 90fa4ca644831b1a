from argparse import ArgumentParser
from typing import Any

from django.db import connection

from ledger.actions import agents, pause
from ledger.models import Event
from smsguard.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Stops handing messages to providers, for one agent or for everything. They wait."
    paused = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", nargs="?", help="An agent's name (default: everything).")
        parser.add_argument("--why", default="", help="Kept in the record of who did what.")

    def handle(self, *args: Any, agent: str | None, why: str, **options: Any) -> None:
        subject = None if agent is None else agents.named(agent)
        changed = pause.set_paused(subject, paused=self.paused, by=Event.BY_COMMAND, note=why)
        # With other settings than the server's, this has paused another ledger.
        database = connection.settings_dict["NAME"]
        news = f"{'is now' if changed else 'was already'} {'paused' if self.paused else 'on'}"
        self.stdout.write(f"Sending for {subject or 'the installation'} {news}. Database: {database}")
        if subject and not self.paused and pause.everything_paused():
            self.stdout.write("Its messages still wait, because everything is paused; run `smsguard resume`.")
