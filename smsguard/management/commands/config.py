from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from ledger.core.changes import check_note
from ledger.errors import Invalid
from ledger.values.plurals import counted
from smsguard.config import apply, export, reading
from smsguard.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Makes agents and templates match a TOML file, or writes such a file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        applying = actions.add_parser("apply", help="Add and change what the file describes. Nothing is deleted.")
        applying.add_argument("file", help="A TOML file, or - for the standard input.")
        applying.add_argument("--dry-run", action="store_true", help="Show what would change, and change nothing.")
        applying.add_argument("--why", default="", help="Kept in the record of who did what.")
        exporting = actions.add_parser("export", help="Write every agent and template, with no secret.")
        exporting.add_argument("file", nargs="?", default="-", help="Default: the standard output.")

    def may_start_ledger(self, options: dict[str, Any]) -> bool:
        return bool(options["action"] == "apply")

    def handle(self, *args: Any, action: str, file: str, **options: Any) -> None:
        if action == "apply":
            self._apply(file, options["dry_run"], options["why"])
        elif file == "-":
            self.stdout.write(export.document())
        else:
            try:
                Path(file).write_text(export.document(), "utf-8")
            except OSError as error:
                raise Invalid("file", f"Cannot write {file}: {error.strerror}.") from None

    def _apply(self, file: str, dry_run: bool, why: str) -> None:
        check_note(why)
        differences = apply.apply(reading.read(file), dry_run=dry_run, note=why or f"config apply {Path(file).name}")
        for difference in differences:
            self.stdout.write("\n".join(difference.lines()))
        if not differences:
            self.stdout.write("No changes: the ledger already matches the file.")
        elif dry_run:
            self.stdout.write(f"Dry run: {counted(len(differences), 'change')} to make, and none was made.")
        else:
            self.stdout.write(f"Made {counted(len(differences), 'change')}.")
            if any(difference.is_new and difference.key.startswith("agents.") for difference in differences):
                self.stdout.write("A new agent has no API key yet. `smsguard agent key NAME` prints one.")
