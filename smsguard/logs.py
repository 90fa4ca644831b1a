"""One JSON object a line. Fields come from `extra={"ids": {...}}`; keys, texts and whole numbers stay out."""

import logging
import os
import re
import sqlite3
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import orjson
import psycopg
from django import db
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.template import TemplateDoesNotExist

from ledger.values import phones

logger = logging.getLogger(__name__)

# An exception's own words can quote a row, with its text and number. The first line of these never does.
_SAFE_WORDS = (
    *(
        getattr(driver, name)
        for driver in (db, psycopg, sqlite3)
        for name in ("OperationalError", "InterfaceError", "IntegrityError")
    ),
    db.InternalError,
    AttributeError,
    ImportError,
    NameError,
    ImproperlyConfigured,
    TemplateDoesNotExist,
)
_SECRET_SETTING = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|WEBHOOK)$")
_SHORTEST_SECRET = 8
_CREDENTIAL = re.compile(r"\bsg_(?:live|test)_\w+|(?<=\bBearer )\S+|(?<=://)[^\s/]+(?=@)|(?<=\S\?)[^\s\"']+")
# granian and django-q2 put a whole traceback into the message. The second also quotes the exception before it.
_FRAME = re.compile(r'^  File "([^"]+)", line (\d+), in (\S+)$', re.MULTILINE)
_RAISED = re.compile(r"^  .*\n([\w.]+)(?::|$)", re.MULTILINE)
_TASK_RESULT = re.compile(r"(?<=\)) - .*")
LONGEST_LINE = 500
STANDARD_ERROR = 2


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": datetime.fromtimestamp(record.created, UTC), "level": record.levelname, "logger": record.name}
        line |= {"event": record.getMessage(), **record.ids} if hasattr(record, "ids") else _of_library(record)
        if record.exc_info and record.exc_info[1]:
            line |= _of_exception(record.exc_info[1])
        return orjson.dumps(line, default=str).decode()


class LineHandler(logging.Handler):
    """Writes each line to standard error in one call, so that hundreds of senders need not queue for a lock."""

    def handle(self, record: logging.LogRecord) -> bool:
        try:
            os.write(STANDARD_ERROR, f"{self.format(record)}\n".encode())
        except Exception:
            self.handleError(record)
        return True


def skip_unlogged_details() -> None:
    """Stop collecting what no line of ours shows, with the switches that the logging HOWTO gives."""
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False


def capture_strays() -> None:
    """Log warnings and uncaught exceptions, which Python would write to standard error with all their words."""
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: logger.critical("process_failed", exc_info=error)
    threading.excepthook = lambda failure: logger.error("thread_failed", exc_info=failure.exc_value)


@contextmanager
def exit_on_failure() -> Iterator[None]:
    """Log an exception and exit. It is for a child of multiprocessing, which prints its own and has no hook."""
    try:
        yield
    except Exception:
        logger.critical("process_failed", exc_info=True)
        sys.exit(1)


def _of_library(record: logging.LogRecord) -> dict[str, Any]:
    if record.name == "django.request":
        # The path can hold a number or a user id; its route cannot.
        match = getattr(getattr(record, "request", None), "resolver_match", None)
        return {"event": "request_failed", "status": getattr(record, "status_code", 0), "route": match and match.route}
    message = record.getMessage()
    fields: dict[str, Any] = {"event": _clean(_TASK_RESULT.sub("", message) if record.name == "django-q" else message)}
    if frames := _FRAME.findall(message):
        fields["exception"] = next(reversed(_RAISED.findall(message)), None)
        fields["stack"] = [f"{file}:{number} {name}" for file, number, name in frames]
    return fields


def _of_exception(error: BaseException) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "exception": type(error).__name__,
        "causes": list(dict.fromkeys(map(_cause, _chain(error)))),
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _cause(error: BaseException) -> str:
    if isinstance(error, _SAFE_WORDS):
        words = str(error)
    elif isinstance(error, psycopg.Error):
        words = f"SQLSTATE {error.sqlstate}"
    else:
        words = str(error.strerror or "") if isinstance(error, OSError) else ""
    return f"{type(error).__name__}: {_clean(words)}" if words else type(error).__name__


def _clean(words: str) -> str:
    line = words.strip().partition("\n")[0]
    for name, value in settings.SMSGUARD_PROVIDER_SETTINGS.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_SETTING.search(name):
            line = line.replace(value, "[secret]")
    return phones.scrub(_CREDENTIAL.sub("[secret]", line))[:LONGEST_LINE].encode(errors="replace").decode()
