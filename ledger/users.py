"""Console users and their roles."""

import secrets

from django.contrib.auth.models import User


def add(name: str, role: str, *, by: str) -> str:
    """Returns the generated password."""
    password = secrets.token_urlsafe(15)
    User.objects.create_superuser(name, password=password)
    return password
