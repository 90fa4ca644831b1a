from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ledger.errors import LedgerError
from smsguard import startup
from smsguard.cli import COULD_NOT_RUN

_DJANGOS_OPTIONS = {
    "--version",
    "--verbosity",
    "--settings",
    "--pythonpath",
    "--traceback",
    "--no-color",
    "--force-color",
}


class PlainCommand(BaseCommand):
    """Skips Django's checks, which load every page, and keeps Django's options out of its help."""

    requires_system_checks = []
    suppressed_base_arguments = _DJANGOS_OPTIONS


class LedgerCommand(PlainCommand):
    """Works on a database that no server has set up yet, and reports a refusal in one line."""

    migrates = True

    def execute(self, *args: Any, **options: Any) -> str | None:
        if self.migrates:
            startup.migrate()
        try:
            return super().execute(*args, **options)
        except LedgerError as error:
            raise CommandError(str(error), returncode=COULD_NOT_RUN) from None
