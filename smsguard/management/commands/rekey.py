from typing import Any

from smsguard import startup
from smsguard.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Makes this machine's secret key the one that every machine on the database must have."

    def handle(self, *args: Any, **options: Any) -> None:
        startup.adopt_secret_key()
        self.stdout.write("Restart every server and worker with this key. Console users must log in again.")
