"""Console users."""

from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse

from ledger.actions import second_factor, users
from ledger.actions.turns import one_at_a_time
from ledger.actions.users import Role
from ledger.admin import pages, shown_once
from ledger.admin.base import ReadOnlyAdmin
from ledger.templatetags import console

ROLES = [
    (Role.SUPPORT.value, "Support: reads everything, and can record an opt-out"),
    (Role.APPROVER.value, "Approver: also approves, denies and grants"),
    (Role.OPERATOR.value, "Operator: does everything"),
]
NO_ACCESS, BY_GROUPS = "none", "groups"


class NewUser(forms.Form):
    name = forms.CharField(max_length=150)
    role = forms.ChoiceField(choices=ROLES, widget=forms.RadioSelect, initial=Role.SUPPORT)


class Access(forms.Form):
    """For a user with a password."""

    role = forms.ChoiceField(choices=[*ROLES, (NO_ACCESS, "Disabled: cannot log in")], widget=forms.RadioSelect)
    needs_second_factor = forms.BooleanField(label="Require a second factor", required=False)
    note = pages.note_field()


class SignOnAccess(forms.Form):
    role = forms.ChoiceField(
        choices=[(BY_GROUPS, "Whatever their groups give, at each login"), (NO_ACCESS, "Disabled: cannot log in")],
        widget=forms.RadioSelect,
    )
    note = pages.note_field()


class NewPassword(pages.NoteForm):
    ticket = forms.CharField(widget=forms.HiddenInput)


@admin.register(User)
class UserAdmin(ReadOnlyAdmin):
    role = Role.OPERATOR
    intro = "People who can log in to this console."
    add_label = "Add a user"
    detail_template = "console/user.html"
    fields = ("username", "last_login", "date_joined")
    list_display = ("username", "access", "logs_in_with", "last_seen")
    ordering = ("username",)

    def routes(self) -> list[URLPattern]:
        route = partial(pages.route, role=Role.OPERATOR)
        return [
            route("add/", add, "auth_user_add"),
            route("<int:pk>/role/", set_access, "set_access"),
            route("<int:pk>/password/", reset_password, "reset_password"),
            route("<int:pk>/second_factor/", reset_second_factor, "reset_second_factor"),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return User.objects.select_related("account").prefetch_related("groups", "totpdevice_set")

    def detail_context(self, request: HttpRequest, row: User) -> dict[str, Any]:
        return {
            "access": self.access(row),
            "logs_in_with": self.logs_in_with(row),
            "has_password": not users.uses_single_sign_on(row),
            "has_second_factor": second_factor.is_set_up(row),
        }

    @admin.display(description="Role")
    def access(self, user: User) -> str:
        role = users.role_of(user)
        return console.badge(role.label, "info") if role else console.badge("No role" if user.is_active else "Disabled")

    def logs_in_with(self, user: User) -> str:
        if users.uses_single_sign_on(user):
            return "Single sign-on"
        if second_factor.is_set_up(user):
            return "Password and code"
        return "Password; must set up a second factor" if second_factor.is_required(user) else "Password"

    @admin.display(description="Last login")
    def last_seen(self, user: User) -> str:
        return console.ago(user.last_login)


def add(request: HttpRequest) -> HttpResponse:
    back = reverse("admin:auth_user_changelist")

    def act(data: dict[str, Any]) -> HttpResponse:
        password = users.add(data["name"], data["role"], by=pages.actor(request))
        return pages.show_once(request, f"Password for {data['name']}", password, back=back)

    lead = settings.SMSGUARD_OIDC and "This user gets a password. Those who use single sign-on need not be added."
    warning = not settings.SMSGUARD_PASSWORD_LOGIN and "Password logins are off, so it will not work yet."
    form = NewUser(pages.posted(request))
    return pages.ask(request, form, act, title="Add a user", button="Add", back=back, lead=lead, warning=warning)


def set_access(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    back, before = console.page_of(user), _access_of(user)

    def act(data: dict[str, Any]) -> HttpResponse:
        who = {"by": pages.actor(request), "note": data["note"]}
        if data["role"] == NO_ACCESS:
            users.disable(user, **who)
        elif data["role"] == BY_GROUPS:
            users.enable(user, **who)
        elif data["role"] != before["role"]:
            users.set_role(user, data["role"], **who)
        if "needs_second_factor" in data:
            second_factor.require(user, data["needs_second_factor"], **who)
        messages.success(request, "Saved. It applies at once.")
        return redirect(back)

    def stored() -> dict[str, Any]:
        with one_at_a_time():
            return {name.replace("_", " "): value for name, value in _access_of(User.objects.get(pk=pk)).items()}

    form = (SignOnAccess if users.uses_single_sign_on(user) else Access)(pages.posted(request), initial=before)
    return pages.ask(request, form, act, title=f"Access of {user}", button="Save", back=back, stored=stored)


def _access_of(user: User) -> dict[str, Any]:
    if users.uses_single_sign_on(user):
        return {"role": BY_GROUPS if user.is_active else NO_ACCESS}
    role = users.role_of(user)
    return {
        "role": role.value if role else NO_ACCESS,
        "needs_second_factor": users.account_of(user).needs_second_factor,
    }


def reset_password(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    back, latest = console.page_of(user), User.objects.filter(pk=pk).values_list("password").get

    def replace(note: str) -> HttpResponse:
        password = users.reset_password(user, by=pages.actor(request), note=note)
        update_session_auth_hash(request, user)
        return pages.show_once(request, f"Password for {user}", password, back=back)

    def act(data: dict[str, Any]) -> HttpResponse:
        return shown_once.issue(request, latest, partial(replace, data["note"]), what="password", back=back)

    form = NewPassword(pages.posted(request), initial={"ticket": shown_once.ticket(latest())})
    lead = "The old password stops working, and the user is logged out."
    return pages.ask(request, form, act, title=f"New password for {user}", button="Replace", back=back, lead=lead)


def reset_second_factor(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    back = console.page_of(user)

    def act(data: dict[str, Any]) -> HttpResponse:
        second_factor.reset(user, by=pages.actor(request), note=data["note"])
        messages.success(request, f"The second factor of {user} is reset.")
        return redirect(back)

    lead = "Their app and recovery codes stop working, and their password alone lets them in. Make sure who is asking."
    form, title = pages.NoteForm(pages.posted(request)), f"Reset the second factor of {user}"
    return pages.ask(request, form, act, title=title, button="Reset", back=back, lead=lead, danger=True)
