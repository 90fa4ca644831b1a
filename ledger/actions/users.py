"""Console users and their roles. A role is kept as the name of the user's one group."""

import secrets

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import AnonymousUser, Group, User
from django.core.exceptions import ValidationError
from django.db import models, transaction

from ledger.actions import sessions
from ledger.actions.turns import one_at_a_time
from ledger.errors import Invalid, NotPossible
from ledger.models import Account, Event


class Role(models.TextChoices):
    """Each may do all that the one before it may."""

    SUPPORT = "support"
    APPROVER = "approver"
    OPERATOR = "operator"


def role_of(user: User | AnonymousUser) -> Role | None:
    if not isinstance(user, User) or not (user.is_active and user.is_staff):
        return None
    if user.is_superuser:
        return Role.OPERATOR
    # Loads the groups once for this object, however often a page asks.
    models.prefetch_related_objects([user], "groups")
    names = {group.name for group in user.groups.all()}
    return next((role for role in reversed(Role) if role in names), None)


def has_role(user: User | AnonymousUser, needed: Role) -> bool:
    role = role_of(user)
    return role is not None and Role.values.index(role) >= Role.values.index(needed)


def account_of(user: User) -> Account:
    return getattr(user, "account", None) or Account(user_id=user.id)


def uses_single_sign_on(user: User) -> bool:
    return bool(account_of(user).subject)


def find(name: str) -> User | None:
    """Find a user by name, in any case. Where a ledger has both "ada" and "Ada", each needs its exact name."""
    name = User.normalize_username(name.strip())
    alike = namesakes(name)
    return alike[0] if len(alike) == 1 else next((user for user in alike if user.username == name), None)


def named(name: str) -> User:
    user = find(name)
    if user is None:
        raise Invalid("name", f"There is no user named {name!r}; `smsguard user list` shows them.")
    return user


def namesakes(name: str) -> list[User]:
    # Compared here, because SQLite knows the case of ASCII letters only.
    names = User.objects.values_list("username", flat=True)
    return list(User.objects.filter(username__in=[other for other in names if other.casefold() == name.casefold()]))


def add(name: str, role: str, *, by: str) -> str:
    """Create a user who logs in with a password, and return that password."""
    password = _new_password()
    create(name, role, password=password, by=by)
    return password


def create(name: str, role: str, *, password: str | None, by: str) -> User:
    name, group, hashed = _checked_name(name), group_of(role), make_password(password)
    with one_at_a_time():
        taken = namesakes(name)
        if taken:
            raise Invalid("name", f"There is already a user named {taken[0].username!r}.")
        user = User.objects.create(username=name, password=hashed, is_staff=True)
        user.groups.add(group)
        Event.objects.create(kind=Event.Kind.USER_ADDED, actor=by, data={"user": name, "role": role})
    return user


def set_role(user: User, role: str, *, by: str, note: str = "") -> None:
    """Give a password user a role, and let them in again if they were disabled."""
    group = group_of(role)
    _check_someone_else(user, by)
    if uses_single_sign_on(user):
        raise NotPossible(f"{user} uses single sign-on, so their role follows their groups. Change those instead.")
    with transaction.atomic():
        User.objects.filter(id=user.id).update(is_staff=True, is_superuser=False)
        user.groups.set([group])
        record(user, f"role set to {role}", by=by, note=note)
        enable(user, by=by, note=note)


def disable(user: User, *, by: str, note: str = "") -> None:
    """Stop a user from logging in. The row stays, so that nobody else can take the name that their events carry."""
    _check_someone_else(user, by)
    _set_active(user, False, by, note)


def enable(user: User, *, by: str, note: str = "") -> None:
    _set_active(user, True, by, note)


def _set_active(user: User, active: bool, by: str, note: str) -> None:
    with transaction.atomic():
        if User.objects.filter(id=user.id, is_active=not active).update(is_active=active):
            # Also on the way back in: a login may have been under way as the user was disabled.
            sessions.end_all_of(user)
            record(user, "let in again" if active else "disabled", by=by, note=note)


def reset_password(user: User, *, by: str, note: str = "") -> str:
    """Replace a user's password, and return the new one. Their sessions end with the old one."""
    password = _new_password()
    set_password(user, password, by=by, note=note)
    return password


def set_password(user: User, password: str, *, by: str, note: str = "") -> None:
    check_password_user(user)
    user.set_password(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        record(user, "new password", by=by, note=note)


def check_password_user(user: User) -> None:
    if uses_single_sign_on(user):
        raise NotPossible(f"{user} uses single sign-on, so their password and second factor are the provider's.")


def record(user: User, change: str, *, by: str, note: str = "") -> None:
    Event.objects.create(kind=Event.Kind.CHANGED, actor=by, note=note, data={"user": user.username, "change": change})


def group_of(role: str) -> Group:
    if role not in Role.values:
        raise Invalid("role", f"The role must be one of: {', '.join(Role.values)}.")
    return Group.objects.get_or_create(name=role)[0]


def _check_someone_else(user: User, by: str) -> None:
    if user.username == by:
        raise NotPossible("You cannot take away your own access. Ask another operator.")


def _checked_name(name: str) -> str:
    name = User.normalize_username(name.strip())
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError:
        raise Invalid("name", "A user's name needs 1 to 150 letters, digits or @ . + - _ and no spaces.") from None
    return name


def _new_password() -> str:
    return secrets.token_urlsafe(15)
