"""The `smsguard` command: Django's management commands, with one clear line for a bad set-up."""

import os
import sys
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

# Distinct from 1, which `reconcile` keeps for a gap.
COULD_NOT_RUN = 2
INTERRUPTED = 130


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "smsguard.settings"
    try:
        # Django would swallow an error here and report an unknown command in its place.
        import_module("smsguard.settings")
        execute_from_command_line(["smsguard", *sys.argv[1:]])
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except ImproperlyConfigured as error:
        _fail(str(error))
    except OperationalError as error:
        _fail(f"cannot use the database (check DATABASE_URL): {str(error).splitlines()[0]}")


def _fail(cause: str) -> None:
    print(f"smsguard: {cause}", file=sys.stderr)
    sys.exit(COULD_NOT_RUN)
