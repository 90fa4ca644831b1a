"""A password user's authenticator app and recovery codes. django-otp checks codes, once each, and slows guessing."""

import math
import re
import secrets

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from django_otp.plugins.otp_static.models import StaticDevice
from django_otp.plugins.otp_totp.models import TOTPDevice

from ledger import ids
from ledger.actions import sessions, users
from ledger.actions.turns import one_at_a_time
from ledger.errors import Invalid, NotPossible
from ledger.models import Account
from ledger.values.plurals import counted

RECOVERY_CODES = 10
# No two of these are easily mistaken for each other.
_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
_WRONG = "That code is wrong, or has been used. Wait for the app's next one."


def is_set_up(user: User) -> bool:
    return bool(user.totpdevice_set.all())  # type: ignore[attr-defined]


def is_required(user: User) -> bool:
    return settings.SMSGUARD_REQUIRE_TOTP or users.account_of(user).needs_second_factor


def recovery_codes_left(user: User) -> int:
    return int(StaticDevice.objects.filter(user=user, token_set__isnull=False).count())


def set_up(device: TOTPDevice, code: str) -> list[str]:
    """Store a new device once `code` shows that the app has its key, and return the recovery codes."""
    user = device.user
    users.check_password_user(user)
    with one_at_a_time():
        if is_set_up(user):
            raise NotPossible("A second factor is already set up.")
        if not device.verify_token(_plain(code)):
            raise Invalid("code", "That code is wrong. Check that the phone's clock is right, and try its next one.")
        users.record(user, "second factor set up", by=user.username)
        return _new_recovery_codes(user)


def verify(user: User, code: str) -> None:
    """Use up a code from the app, or a recovery code, or raise Invalid. Call it outside any transaction."""
    code = _plain(code)
    from_app = len(code) <= 8
    with transaction.atomic():
        device = (TOTPDevice if from_app else StaticDevice).objects.select_for_update().filter(user=user).first()
        if device is None:
            raise Invalid("code", _WRONG)
        allowed, reason = device.verify_is_allowed()
        if not allowed:
            wait = math.ceil((reason["locked_until"] - timezone.now()).total_seconds())
            raise Invalid("code", f"After a wrong code there is a wait. Try again in {counted(wait, 'second')}.")
        right = device.verify_token(code if from_app else _stored_form(code))
        if right and not from_app:
            users.record(user, "recovery code used", by=user.username)
    # Raised after the commit, which counts the failure.
    if not right:
        raise Invalid("code", _WRONG if from_app else "That recovery code is wrong, or has been used.")


def renew_recovery_codes(user: User) -> list[str]:
    with one_at_a_time():
        users.record(user, "new recovery codes", by=user.username)
        return _new_recovery_codes(user)


def reset(user: User, *, by: str, note: str = "") -> None:
    """Forget the app and the recovery codes. Done by someone else, it also ends the user's sessions."""
    users.check_password_user(user)
    with transaction.atomic():
        TOTPDevice.objects.filter(user=user).delete()
        StaticDevice.objects.filter(user=user).delete()
        users.record(user, "second factor reset", by=by, note=note)
        if by != user.username:
            sessions.end_all_of(user)


def require(user: User, required: bool, *, by: str, note: str = "") -> None:
    """Say whether a user must have a second factor. One who must and has none is logged out, to set it up."""
    users.check_password_user(user)
    with transaction.atomic():
        account, _ = Account.objects.get_or_create(user_id=user.id)
        if account.needs_second_factor == required:
            return
        account.needs_second_factor = required
        account.save()
        users.record(user, f"second factor {'required' if required else 'optional'}", by=by, note=note)
        if required and not is_set_up(user):
            sessions.end_all_of(user)


def _new_recovery_codes(user: User) -> list[str]:
    codes = ["-".join(_random_group() for _ in range(3)) for _ in range(RECOVERY_CODES)]
    StaticDevice.objects.filter(user=user).delete()
    device = StaticDevice.objects.create(user=user)
    for code in codes:
        device.token_set.create(token=_stored_form(_plain(code)))
    return codes


def _random_group() -> str:
    return "".join(secrets.choice(_ALPHABET) for _ in range(4))


def _plain(typed: str) -> str:
    return re.sub(r"[\s-]", "", typed).lower()


def _stored_form(code: str) -> str:
    """A digest, cut to the length of django-otp's column, so that a backup holds no code that works."""
    return ids.digest("recovery code", code).hex()[:16]
