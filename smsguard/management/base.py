from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import connection

from ledger.errors import LedgerError, NotPossible
from smsguard import database_guard, startup
from smsguard.cli import COULD_NOT_RUN
from smsguard.copies import restores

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
    """Brings the ledger up to date first, and reports a refusal in one line."""

    migrates = True

    def may_start_ledger(self, options: dict[str, Any]) -> bool:
        """Say whether to set up an empty database. If not, it is taken as a sign of the wrong settings."""
        return False

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            if self.migrates:
                if not self.may_start_ledger(options):
                    require_ledger()
                startup.migrate()
                restores.pause_if_restored()
            return super().execute(*args, **options)
        except LedgerError as error:
            raise CommandError(str(error), returncode=COULD_NOT_RUN) from None


def require_ledger() -> None:
    startup.connect()
    if not database_guard.has_ledger(connection):
        raise NotPossible(
            f"There is no ledger in {connection.settings_dict['NAME']}, so nothing was done. Use the server's "
            "settings, or start a new ledger with `smsguard serve` or `smsguard agent add`."
        )
