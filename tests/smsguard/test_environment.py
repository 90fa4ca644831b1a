import os

import environ
import pytest
from django.core.exceptions import ImproperlyConfigured

from smsguard import environment


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read_file(content):
        (tmp_path / "settings").write_bytes(content)
        monkeypatch.setattr(environ.Env, "ENVIRON", found := {})
        monkeypatch.setitem(os.environ, "SMSGUARD_ENV_FILE", str(tmp_path / "settings"))
        environment.read_env_file()
        return found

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
    ],
)
def test_a_line_is_read_as_people_type_it(read, line, value):
    assert read(f" # A comment\n \n{line}\r\n".encode()) == {"KEY": value}


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"A=1\nDATABASE_URL: hunter2", "line 2 of"), ("KEY=hunter2".encode("utf-16"), "not UTF-8")],
)
def test_what_cannot_be_read_is_refused_and_not_quoted(read, content, cause):
    with pytest.raises(ImproperlyConfigured, match=cause) as refusal:
        read(content)

    assert "hunter2" not in str(refusal.value)
