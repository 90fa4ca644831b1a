import signal
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from smsguard.copies import backup
from smsguard.management.base import LedgerCommand, require_ledger


class Command(LedgerCommand):
    help = "Writes a whole, private backup of the ledger. It is safe while smsguard is sending."
    # A backup that is taken before an upgrade must still open in the old version.
    migrates = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="A SQLite database, or for PostgreSQL a file for pg_restore.")
        parser.add_argument("--overwrite", action="store_true", help="Replace the file, once the new one is whole.")

    def run_from_argv(self, argv: list[str]) -> None:
        # Stop as for Ctrl-C, which removes the partial copy.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        super().run_from_argv(argv)

    def handle(self, *args: Any, file: Path, overwrite: bool, **options: Any) -> None:
        require_ledger()
        backup.take(file, overwrite=overwrite)
        self.stdout.write(f"Backed up the ledger to {file} ({file.stat().st_size / 1e6:,.1f} MB).")
