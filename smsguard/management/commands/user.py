from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.utils.http import urlencode

from ledger.actions import login_links, second_factor, users
from ledger.models import Event
from smsguard.management.base import LedgerCommand

ACTIONS = {
    "add": "Create a user and print a generated password.",
    "role": "Change a password user's role, and let them in again if they were disabled.",
    "password": "Replace a user's password and print the new one.",
    "totp": "Require a second factor of a user, make it optional, or reset it.",
    "link": "Print a link that logs a user in once, also while password logins are off.",
    "disable": "Stop a user from logging in, and end their sessions.",
    "enable": "Undo `disable`.",
}


class Command(LedgerCommand):
    help = "Adds and lists console users, and changes how they log in and what they may do."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        parsers = {action: actions.add_parser(action, help=purpose) for action, purpose in ACTIONS.items()}
        for action_parser in parsers.values():
            action_parser.add_argument("name")
        for action in ("add", "role"):
            parsers[action].add_argument("--role", required=True, choices=users.Role.values)
        parsers["totp"].add_argument("change", choices=["require", "optional", "reset"])
        parsers["link"].add_argument(
            "--url", default=settings.SMSGUARD_PUBLIC_URL or "http://127.0.0.1:8000", help="Default: %(default)s."
        )
        actions.add_parser("list", help="List users with their roles.")

    def may_start_ledger(self, options: dict[str, Any]) -> bool:
        return bool(options["action"] == "add")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "list":
            for user in User.objects.order_by("username").prefetch_related("groups"):
                role = users.role_of(user) or ("none" if user.is_active else "disabled")
                self.stdout.write(f"{user.username}\t{role}")
        elif action == "add":
            self.stdout.write(users.add(options["name"], options["role"], by=Event.BY_COMMAND))
        else:
            self._change(users.named(options["name"]), action, options)

    def _change(self, user: User, action: str, options: dict[str, Any]) -> None:
        by = Event.BY_COMMAND
        match action:
            case "role":
                users.set_role(user, options["role"], by=by)
            case "password":
                self.stdout.write(users.reset_password(user, by=by))
            case "totp" if options["change"] == "reset":
                second_factor.reset(user, by=by)
            case "totp":
                second_factor.require(user, options["change"] == "require", by=by)
            case "link":
                query = urlencode({"token": login_links.issue(user, by=by)})
                self.stdout.write(f"{options['url'].rstrip('/')}/admin/login/link/?{query}")
            case "disable":
                users.disable(user, by=by)
            case "enable":
                users.enable(user, by=by)
