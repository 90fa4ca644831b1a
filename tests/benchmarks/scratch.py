"""A database that a benchmark may fill, on the PostgreSQL server that DATABASE_URL names."""

import os
import secrets
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import django
import psycopg
from django.conf import settings


@contextmanager
def scratch_database():
    server = os.environ.get("DATABASE_URL", "")
    if not server.startswith("postgres"):
        sys.exit("Set DATABASE_URL to a PostgreSQL server on which a scratch database may be created.")
    name = f"smsguard_benchmark_{secrets.token_hex(4)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
    finally:
        os.environ["DATABASE_URL"] = server
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def use_in_this_process(url):
    """Set Django up on that database, with no real provider's settings, and migrate it."""
    os.environ.update(DATABASE_URL=url, DJANGO_SETTINGS_MODULE="tests.settings")
    # The settings may have been read already, while DATABASE_URL still named the caller's own database.
    settings.DATABASES["default"]["NAME"] = urlsplit(url).path.removeprefix("/")
    django.setup()
    from smsguard import startup

    startup.prepare()
