"""Ends console sessions. They are deleted, so nothing can bring one back."""

from collections.abc import Callable
from datetime import timedelta
from enum import StrEnum
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone

# The key under which a session keeps its Proof.
PROOF = "logged in by"


class Proof(StrEnum):
    PASSWORD = "password"
    PASSWORD_AND_CODE = "password and code"
    SINGLE_SIGN_ON = "single sign-on"
    LINK = "link"


def end_all_of(user: User) -> None:
    _end(lambda session: session.get(SESSION_KEY) == str(user.pk))


def hold_to_settings() -> None:
    """Shorten or end the sessions that began under laxer settings than the present ones."""
    latest = timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE)
    Session.objects.filter(expire_date__gt=latest).update(expire_date=latest)
    if not settings.SMSGUARD_PASSWORD_LOGIN:
        _end_those_proved_by(Proof.PASSWORD, Proof.PASSWORD_AND_CODE)
    elif settings.SMSGUARD_REQUIRE_TOTP:
        _end_those_proved_by(Proof.PASSWORD)


def _end_those_proved_by(*proofs: Proof) -> None:
    _end(lambda session: SESSION_KEY in session and session.get(PROOF, Proof.PASSWORD) in proofs)


def _end(is_over: Callable[[dict[str, Any]], bool]) -> None:
    live = Session.objects.filter(expire_date__gt=timezone.now())
    Session.objects.filter(pk__in=[row.pk for row in live if is_over(row.get_decoded())]).delete()
