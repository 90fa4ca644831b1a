import os
from unittest import mock

import pytest
from django.core.exceptions import ImproperlyConfigured

from smsguard import env_file


@pytest.fixture
def read(tmp_path):
    def read_file(content, **given):
        (tmp_path / "settings").write_bytes(content)
        with mock.patch.dict(os.environ, {"SMSGUARD_ENV_FILE": str(tmp_path / "settings"), **given}, clear=True):
            env_file.load()
            return {name: value for name, value in os.environ.items() if name != "SMSGUARD_ENV_FILE"}

    return read_file


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("KEY = secret", "secret"),
        ("  export  KEY=secret ", "secret"),
        ("KEY=secret  # for production", "secret"),
        ('KEY="secret" # the "new" one', "secret"),
        ("KEY = 'se # cret' ", "se # cret"),
        ("KEY=se#cr=et", "se#cr=et"),
        ("KEY=a@example.com, b@example.com", "a@example.com, b@example.com"),
        ("KEY= # none yet", ""),
        ("KEY=pa$${HOME}", "pa$${HOME}"),
    ],
)
def test_a_line_is_read_as_people_type_it(read, line, value):
    assert read(f" # A comment\n \n{line}\r\n".encode()) == {"KEY": value}


def test_a_quoted_value_may_span_lines(read):
    assert read(b'KEY="first\nsecond"\nNEXT=1') == {"KEY": "first\nsecond", "NEXT": "1"}


def test_a_line_that_was_appended_replaces_an_earlier_one(read):
    assert read(b"DATABASE_URL=\nDATABASE_URL=postgres://db/name") == {"DATABASE_URL": "postgres://db/name"}


@pytest.mark.parametrize(("name", "cause"), [("missing", "No such file"), (".", "Is a directory")])
def test_a_file_that_was_named_is_never_skipped(read, tmp_path, name, cause):
    with pytest.raises(ImproperlyConfigured, match=f"SMSGUARD_ENV_FILE.*{cause}"):
        read(b"", SMSGUARD_ENV_FILE=str(tmp_path / name))


def test_settings_may_come_through_a_pipe(read):
    reading, writing = os.pipe()
    os.write(writing, b"KEY=secret")
    os.close(writing)

    assert read(b"", SMSGUARD_ENV_FILE=f"/dev/fd/{reading}") == {"KEY": "secret"}
    os.close(reading)


def test_the_environment_wins_over_the_file(read):
    assert read("\ufeffA=file\nB=file".encode(), B="given") == {"A": "file", "B": "given"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"A=1\n\n\nDATABASE_URL: hunter2", "line 4 of"),
        (b"DATABASE_URL:postgres://me:hunter2@db/name?sslmode=require", "line 1 of"),
        (b"# The key\r\nhunter2\r\n", "line 2 of"),
        (b'KEY="hunter2', "line 1 of"),
        ("KEY=hunter2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_cannot_be_read_is_refused_and_not_quoted(read, content, cause):
    with pytest.raises(ImproperlyConfigured, match=cause) as refusal:
        read(content)

    assert "hunter2" not in str(refusal.value)
