from argparse import SUPPRESS, ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from smsguard import cluster, startup
from smsguard.processes import when_orphaned


class Command(BaseCommand):
    help = "Runs the background worker alone: retries, receipts, alerts and reconciliation."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--parent", type=int, help=SUPPRESS)

    def handle(self, *args: Any, parent: int | None, **options: Any) -> None:
        startup.prepare()
        if parent:
            when_orphaned(parent, cluster.stop)
        cluster.run()
