from typing import Any

from django.core.management.commands import migrate

from smsguard import startup


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        if not (options["plan"] or options["check_unapplied"] or options["fake"]):
            startup.claim_database()
        super().handle(*args, **options)
