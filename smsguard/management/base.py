from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ledger.errors import LedgerError
from smsguard import startup
from smsguard.cli import COULD_NOT_RUN


class LedgerCommand(BaseCommand):
    """Works on a database that no server has set up yet, and reports a refusal in one line."""

    requires_system_checks = []

    def execute(self, *args: Any, **options: Any) -> str | None:
        startup.migrate()
        try:
            return super().execute(*args, **options)
        except LedgerError as error:
            raise CommandError(str(error), returncode=COULD_NOT_RUN) from None
