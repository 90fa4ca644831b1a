import json
import os
from argparse import ArgumentParser
from ipaddress import ip_address
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection, transaction

from ledger.actions import agents, users
from ledger.models import Agent, Event
from smsguard import server, startup
from smsguard.management.base import PlainCommand

EXAMPLE = {
    "run_id": "ticket-8842",
    "purpose": "escalation",
    "to": "+14155550142",
    "text": "Ticket 8842 is escalated.",
}


class Command(PlainCommand):
    help = "Migrates, then runs the web server and the background worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="Address to listen on (default: loopback).")
        parser.add_argument("--port", type=int, default=8000, help="Port to listen on (default: %(default)s).")
        parser.add_argument(
            "--processes", type=int, help="Web processes (default: 1 on SQLite, else one for each core, up to 4)."
        )
        parser.add_argument("--no-worker", action="store_true", help="Leave the background work to `qcluster`.")

    def handle(self, *args: Any, host: str, port: int, processes: int | None, no_worker: bool, **options: Any) -> None:
        address, port = server.free_address(host, port)
        startup.prepare()
        local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, host)
        local = f"[{local}]" if ":" in local else local
        os.environ["SMSGUARD_ALLOWED_HOSTS"] = " ".join([*settings.ALLOWED_HOSTS, local])
        url = f"http://{local}:{port}"
        greeting = [
            f"smsguard is serving. {connection.display_name} database: {connection.settings_dict['NAME']}",
            f"  Console   {settings.SMSGUARD_PUBLIC_URL or url}/admin/",
            f"  API docs  {settings.SMSGUARD_PUBLIC_URL or url}/docs/",
        ]
        # Such a server's output goes to a log, which is kept, and read by people who are not its operators.
        is_service = (settings.SMSGUARD_PUBLIC_URL or not ip_address(address).is_loopback) and not self.stdout.isatty()
        first_secrets = [] if is_service else _first_start(url)
        greeting += first_secrets or ["  For a new login or key, run `smsguard user add` or `smsguard agent add`."]
        if processes is None:
            processes = 1 if connection.vendor == "sqlite" else min(4, os.cpu_count() or 1)
        server.run(address, port, web_processes=processes, worker=not no_worker, greet=lambda: self._greet(greeting))

    def _greet(self, lines: list[str]) -> None:
        self.stdout.write("\n".join(lines))
        self.stdout.flush()


def _first_start(url: str) -> list[str]:
    """Creates what a newcomer needs. Only hashes are kept, so these lines cannot be shown again."""
    lines = []
    with startup.exclusively(), transaction.atomic():
        if settings.SMSGUARD_PASSWORD_LOGIN and not User.objects.exists():
            lines.append(f"  Login     operator / {users.add('operator', 'operator', by=Event.BY_SMSGUARD)}")
        if not Agent.objects.exists():
            _, key = agents.add("test", sandbox=True, by=Event.BY_SMSGUARD)
            lines += [
                f"  Test key  {key}",
                "",
                "Send a text to the sandbox, then paste it again in other words:",
                f"  curl {url}/v1/sms/send -H 'Authorization: Bearer {key}' -H 'Content-Type: application/json'"
                f" -d '{json.dumps(EXAMPLE)}'",
            ]
    return [*lines, "", "Keep these; they are shown only once."] if lines else []
