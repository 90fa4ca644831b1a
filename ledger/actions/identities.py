"""The users of single sign-on. One is known by the provider's id for them, never by name or address."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, count

from django.conf import settings
from django.contrib.auth.models import User

from ledger.actions import sessions, users
from ledger.actions.turns import one_at_a_time
from ledger.actions.users import Role
from ledger.errors import NotPossible
from ledger.models import Account, Event

# Leaves room for the ending that parts a name from a namesake's.
LONGEST_NAME = 140


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    name: str
    groups: Collection[str]


def admit(identity: Identity) -> User:
    """Return the identity's user, with the role that its groups give now, or raise NotPossible."""
    role = _role_for(identity.groups)
    with one_at_a_time():
        user = User.objects.filter(account__issuer=identity.issuer, account__subject=identity.subject).first()
        if user:
            _follow_groups(user, role)
        elif role:
            user = users.create(_free_name(identity.name), role, password=None, by=Event.BY_SMSGUARD)
            Account.objects.create(user=user, issuer=identity.issuer, subject=identity.subject)
    if user is None or role is None:
        raise NotPossible(f"{identity.name} is in no group that may use smsguard. Ask whoever manages your sign-on.")
    if not user.is_active:
        raise NotPossible(f"An operator has disabled {user}.")
    return user


def _role_for(groups: Collection[str]) -> Role | None:
    granting = settings.SMSGUARD_OIDC["groups"]
    return next((role for role in reversed(Role) if granting[role.value].intersection(groups)), None)


def _follow_groups(user: User, role: Role | None) -> None:
    wanted = [users.group_of(role)] if role else []
    if list(user.groups.all()) == wanted:
        return
    user.groups.set(wanted)
    users.record(user, f"role set to {role or 'none'} by their groups", by=Event.BY_SMSGUARD)
    if role is None:
        sessions.end_all_of(user)


def _free_name(wanted: str) -> str:
    """Give "ada+sso" where "ada" is taken, so that the audit log tells the two apart."""
    name = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(wanted))[:LONGEST_NAME]
    candidates = chain([name, f"{name}+sso"], (f"{name}+sso{number}" for number in count(2)))
    return next(candidate for candidate in candidates if not users.namesakes(candidate))
