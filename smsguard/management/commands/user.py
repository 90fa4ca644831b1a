from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User

from ledger.actions import users
from ledger.models import Event
from smsguard.management.base import LedgerCommand


class Command(LedgerCommand):
    help = "Adds and lists console users, and changes their roles and passwords."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        for action, purpose in [
            ("add", "Create a user and print a generated password."),
            ("role", "Change a user's role, or let a disabled user in again."),
        ]:
            with_role = actions.add_parser(action, help=purpose)
            with_role.add_argument("name")
            with_role.add_argument("--role", required=True, choices=users.Role.values)
        actions.add_parser("password", help="Replace a user's password and print the new one.").add_argument("name")
        actions.add_parser("disable", help="Stop a user from logging in.").add_argument("name")
        actions.add_parser("list", help="List users with their roles.")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "add":
            self.stdout.write(users.add(options["name"], options["role"], by=Event.BY_COMMAND))
        elif action == "role":
            users.set_role(users.named(options["name"]), options["role"], by=Event.BY_COMMAND)
        elif action == "password":
            self.stdout.write(users.reset_password(users.named(options["name"]), by=Event.BY_COMMAND))
        elif action == "disable":
            users.disable(users.named(options["name"]), by=Event.BY_COMMAND)
        else:
            for user in User.objects.order_by("username").prefetch_related("groups"):
                self.stdout.write(f"{user.username}\t{users.role_of(user) or 'disabled'}")
