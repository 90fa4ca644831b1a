"""Takes a backup of one moment of the ledger, while it goes on sending."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from django.db import connection

from ledger.errors import NotPossible
from smsguard import database_guard
from smsguard.copies import restores


def take(destination: Path, *, overwrite: bool) -> None:
    """Write a file that only its owner can read. It has its name only once it is whole and on the disk."""
    if not database_guard.has_ledger(connection):
        raise NotPossible(f"There is no ledger in {connection.settings_dict['NAME']}. Use the server's settings.")
    try:
        _check_destination(destination, overwrite)
        with tempfile.TemporaryDirectory(prefix=".smsguard-backup-", dir=destination.parent) as folder:
            partial = Path(folder) / "partial"
            partial.touch(mode=0o600)
            (_copy_sqlite if connection.vendor == "sqlite" else _dump_postgresql)(partial)
            _flush(partial)
            partial.replace(destination)
        _flush(destination.parent)
    except (OSError, sqlite3.Error) as error:
        raise NotPossible(f"Cannot write {destination}: {getattr(error, 'strerror', error)}.") from None


def _check_destination(destination: Path, overwrite: bool) -> None:
    live = Path(connection.settings_dict["NAME"]).resolve()
    in_use = [Path(f"{live}{ending}") for ending in ("", "-wal", "-shm", ".lock")]
    if connection.vendor == "sqlite" and destination.resolve() in in_use:
        raise NotPossible(f"{destination} is the ledger itself.")
    if destination.exists() and not destination.is_file():
        raise NotPossible(f"{destination} is not a file. Name the file to write.")
    if destination.exists() and not overwrite:
        raise NotPossible(f"{destination} exists already. Choose another name, or pass --overwrite.")


def _copy_sqlite(partial: Path) -> None:
    with closing(sqlite3.connect(partial)) as copy:
        # All pages in one step, which reads one snapshot. In smaller steps it starts again after every write.
        connection.connection.backup(copy, pages=-1)
        # A backup is then one file, which can be read from a read-only disk.
        copy.execute("PRAGMA journal_mode=DELETE")
        restores.mark(copy)
        [verdict] = copy.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise NotPossible(f"The copy is damaged, so it was not kept: {verdict}")


def _dump_postgresql(partial: Path) -> None:
    program = shutil.which("pg_dump")
    if program is None:
        raise NotPossible("A backup of PostgreSQL needs its pg_dump program. Install the PostgreSQL client.")
    # The arguments that `dbshell` gives to psql, with the password in the environment.
    arguments, environment = connection.client.settings_to_cmd_args_env(
        connection.settings_dict, ["--format=custom", "--no-password", f"--file={partial}"]
    )
    dump = subprocess.run(
        [program, *arguments[1:]], env=os.environ | (environment or {}), capture_output=True, text=True
    )
    if dump.returncode:
        raise NotPossible(dump.stderr.strip() or f"pg_dump ended with {dump.returncode}.")


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
