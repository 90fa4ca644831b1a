"""Console users and their roles. A role is kept as the name of the user's one group."""

import secrets

from django.contrib.auth.models import AnonymousUser, Group, User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, models, transaction

from ledger.errors import Invalid, NotPossible
from ledger.models import Event
from ledger.models.accounts import Account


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
    return Account.objects.filter(user=user).first() or Account(user=user)


def add(name: str, role: str, *, by: str) -> str:
    """Returns the generated password."""
    name, group, password = _checked_name(name), _group(role), _new_password()
    try:
        with transaction.atomic():
            User.objects.create_user(name, password=password, is_staff=True).groups.add(group)
            Event.objects.create(kind=Event.Kind.USER_ADDED, actor=by, data={"user": name, "role": role})
    except IntegrityError:
        raise Invalid("name", f"There is already a user named {name!r}.") from None
    return password


def set_role(user: User, role: str, *, by: str, note: str = "") -> None:
    """Also lets a disabled user in again."""
    group = _group(role)
    _check_someone_else(user, by)
    with transaction.atomic():
        User.objects.filter(id=user.id).update(is_active=True, is_staff=True, is_superuser=False)
        user.groups.set([group])
        _record(user, f"role set to {role}", by=by, note=note)


def disable(user: User, *, by: str, note: str = "") -> None:
    """The row stays, so that nobody else can take the name that their events carry."""
    _check_someone_else(user, by)
    with transaction.atomic():
        User.objects.filter(id=user.id).update(is_active=False)
        _record(user, "disabled", by=by, note=note)


def reset_password(user: User, *, by: str, note: str = "") -> str:
    """Returns the new password. The user's sessions end with the old one."""
    password = _new_password()
    set_password(user, password, by=by, note=note)
    return password


def set_password(user: User, password: str, *, by: str, note: str = "") -> None:
    user.set_password(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        _record(user, "new password", by=by, note=note)


def named(name: str) -> User:
    try:
        return User.objects.get(username=User.normalize_username(name.strip()))
    except User.DoesNotExist:
        raise Invalid("name", f"There is no user named {name!r}; `smsguard user list` shows them.") from None


def _record(user: User, change: str, *, by: str, note: str = "") -> None:
    Event.objects.create(kind=Event.Kind.CHANGED, actor=by, note=note, data={"user": user.username, "change": change})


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


def _group(role: str) -> Group:
    if role not in Role.values:
        raise Invalid("role", f"The role must be one of: {', '.join(Role.values)}.")
    return Group.objects.get_or_create(name=role)[0]


def _new_password() -> str:
    return secrets.token_urlsafe(15)
