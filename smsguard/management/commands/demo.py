from argparse import ArgumentParser
from typing import Any

from smsguard import demo
from smsguard.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Plays a talkative agent against the running server, in the sandbox. No real message is sent."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--url", default="http://127.0.0.1:8000", help="The server (default: %(default)s).")

    def handle(self, *args: Any, url: str, **options: Any) -> None:
        demo.play((url if "://" in url else f"http://{url}").rstrip("/"), self._say)

    def _say(self, line: str) -> None:
        self.stdout.write(line or "\n")
        self.stdout.flush()
