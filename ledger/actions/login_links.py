"""Links that log a user in once. They are the way back in when single sign-on is down and passwords are off."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.core import signing
from django.db import transaction
from django.utils import timezone

from ledger.actions import users
from ledger.errors import NotPossible

LIFETIME = timedelta(minutes=15)
_SALT = "smsguard login link"
_SPENT = "This link has been used, or is more than 15 minutes old. Run `smsguard user link` for another."


def issue(user: User, *, by: str) -> str:
    """Return the link's token. Nothing is stored: the user's next login of any kind ends it."""
    if not users.role_of(user):
        raise NotPossible(f"{user} is disabled or has no role. `smsguard user add` makes a user who has one.")
    users.record(user, "login link issued", by=by)
    return signing.dumps([(timezone.now() + LIFETIME).timestamp(), *_state(user)], salt=_SALT)


def holder(token: str) -> User:
    try:
        until, *state = signing.loads(token, salt=_SALT)
    except signing.BadSignature:
        raise NotPossible(_SPENT) from None
    user = User.objects.filter(id=state[0]).first()
    if until < timezone.now().timestamp() or user is None or _state(user) != state or not users.role_of(user):
        raise NotPossible(_SPENT)
    return user


def redeem(token: str) -> User:
    user = holder(token)
    with transaction.atomic():
        if not User.objects.filter(id=user.id, last_login=user.last_login).update(last_login=timezone.now()):
            raise NotPossible(_SPENT)
        users.record(user, "logged in by link", by=user.username)
    return user


def _state(user: User) -> list[int | str]:
    return [user.id, str(user.last_login), user.get_session_auth_hash()[:16]]
