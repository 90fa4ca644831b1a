import pytest

from ledger.actions import users


@pytest.fixture
def password(db, settings):
    """Of the user "ada"."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return users.add("ada", "support", by="tests")
