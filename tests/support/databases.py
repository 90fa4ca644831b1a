"""Scratch databases beside the test's own, reached without Django."""

import sqlite3
import uuid
from contextlib import closing, contextmanager

import psycopg
from django.db import connection

from tests.support.processes import database_url


class SQLiteFile:
    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"

    def run(self, statement):
        with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
            return database.execute(statement).fetchall()

    def tables(self):
        return {name for (name,) in self.run("SELECT name FROM sqlite_master WHERE type = 'table'")}


class PostgreSQLDatabase:
    def __init__(self, url):
        self.url = url

    def run(self, statement):
        with psycopg.connect(self.url, autocommit=True) as database:
            cursor = database.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def tables(self):
        return {name for (name,) in self.run("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}


@contextmanager
def empty_postgresql(server_url):
    server, name = PostgreSQLDatabase(server_url), f"smsguard_scratch_{uuid.uuid4().hex}"
    server.run(f"CREATE DATABASE {name}")
    try:
        yield PostgreSQLDatabase(f"{server_url.rpartition('/')[0]}/{name}")
    finally:
        server.run(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def empty_database(folder):
    """Of the kind that the tests are running on."""
    if connection.vendor == "sqlite":
        yield SQLiteFile(folder / "scratch.sqlite3")
    else:
        with empty_postgresql(database_url()) as database:
            yield database
