from argparse import SUPPRESS, ArgumentParser
from typing import Any

from smsguard import cluster, startup
from smsguard.management.base import PlainCommand
from smsguard.processes import when_orphaned


class Command(PlainCommand):
    help = "Runs the background worker alone: retries, receipts, alerts and reconciliation."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--parent", type=int, help=SUPPRESS)

    def handle(self, *args: Any, parent: int | None, **options: Any) -> None:
        startup.prepare()
        if parent:
            when_orphaned(parent, cluster.stop)
        cluster.run()
