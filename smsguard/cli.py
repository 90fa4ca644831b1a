"""The `smsguard` command: Django's management commands, with one clear line for a bad set-up."""

import gc
import io
import multiprocessing
import os
import sys
from importlib import import_module

# Distinct from 1, which `reconcile` and `check` keep for what they find.
COULD_NOT_RUN = 2
INTERRUPTED = 130

COMMANDS = {
    "serve": "Run the web server and the background worker.",
    "qcluster": "Run the background worker alone.",
    "demo": "Play a talkative agent against the running server, in the sandbox.",
    "check": "Check the settings and each provider's account; --send-to tries a real text.",
    "agent": "Add and list agents; issue and revoke their API keys.",
    "user": "Add and list console users; change their roles and how they log in.",
    "config": "Apply a TOML file of agents and templates, or export one.",
    "pause": "Stop sending, for one agent or for everything.",
    "resume": "Undo `pause`.",
    "reconcile": "Compare the ledger with each provider's bill.",
    "opt-outs": "Import or export the list of opt-outs.",
    "erase": "Erase one person's number or user id, and their texts.",
    "backup": "Write a whole backup of the ledger, also while it is sending.",
    "move": "Move a stopped SQLite ledger into an empty PostgreSQL database.",
    "rekey": "Make this machine's secret key the one that all must have.",
}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Commands print people's texts, and files that must be UTF-8, whatever the machine's locale.
        sys.stdout.reconfigure(encoding="utf-8")
    arguments = sys.argv[1:]
    if arguments in ([], ["help"], ["--help"], ["-h"]):
        print(_usage())
    elif arguments in (["version"], ["--version"]):
        print(_version())
    else:
        try:
            _run(arguments)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


def _version() -> str:
    from importlib import metadata

    return f"smsguard {metadata.version('smsguard')}"


def _usage() -> str:
    listed = "\n".join(f"  {name:<11}{purpose}" for name, purpose in COMMANDS.items())
    return f"usage: smsguard COMMAND [--help]\n\n{listed}\n\n`smsguard help --commands` also lists Django's own."


def _run(arguments: list[str]) -> None:
    # Importing makes many objects and little garbage.
    gc.set_threshold(50_000)
    # django-q2 makes a queue as it is imported. Under any other method that starts a process to track its locks.
    multiprocessing.set_start_method("fork", force=True)
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line
    from django.db import DatabaseError, OperationalError

    from smsguard.environment import database_variable

    os.environ["DJANGO_SETTINGS_MODULE"] = "smsguard.settings"
    try:
        # Left to Django, an error in the settings would be swallowed and reported as an unknown command.
        import_module("smsguard.settings")
        execute_from_command_line(["smsguard", *arguments])
    except ImproperlyConfigured as error:
        _fail(str(error))
    except DatabaseError as error:
        # A damaged or unreachable database. The other kinds are our own faults, and need their traceback.
        if type(error) not in (DatabaseError, OperationalError):
            raise
        _fail(f"cannot use the database (check {database_variable()}): {str(error).splitlines()[0]}")
    finally:
        # Spares the exit a search of every module for garbage.
        gc.freeze()


def _fail(cause: str) -> None:
    print(f"smsguard: {cause}", file=sys.stderr)
    sys.exit(COULD_NOT_RUN)
