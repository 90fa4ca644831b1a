from argparse import ArgumentParser
from typing import Any

from smsguard.copies import move
from smsguard.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Copies a stopped SQLite ledger into an empty PostgreSQL database, checks it, and retires the old one."
    # The move does, once it knows that the ledger is stopped.
    migrates = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("url", metavar="POSTGRES_URL", help="Such as postgres://user:password@host:5432/name.")

    def handle(self, *args: Any, url: str, **options: Any) -> None:
        move.to_postgresql(url, self._say)
        self._say("Moved. Set SMSGUARD_DATABASE_URL to that URL, keep the secret key, and start smsguard.")
        self._say("The SQLite file can no longer send. It still holds every text, so delete it once all is well.")

    def _say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()
