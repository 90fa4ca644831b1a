"""Console users."""

from functools import partial
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse

from ledger.actions import users
from ledger.actions.users import Role
from ledger.admin import pages
from ledger.admin.base import ReadOnlyAdmin
from ledger.templatetags import console

ROLES = [
    (Role.SUPPORT.value, "Support: reads everything, and can record an opt-out"),
    (Role.APPROVER.value, "Approver: also approves, denies and grants"),
    (Role.OPERATOR.value, "Operator: does everything"),
]
NO_ACCESS = "none"


class NewUser(forms.Form):
    name = forms.CharField(max_length=150)
    role = forms.ChoiceField(choices=ROLES, widget=forms.RadioSelect, initial=Role.SUPPORT)


class Access(forms.Form):
    role = forms.ChoiceField(choices=[*ROLES, (NO_ACCESS, "Disabled: cannot log in")], widget=forms.RadioSelect)
    note = pages.note_field()


admin.site.unregister(User)


@admin.register(User)
class UserAdmin(ReadOnlyAdmin):
    role = Role.OPERATOR
    intro = "People who can log in to this console."
    add_label = "Add a user"
    detail_template = "console/user.html"
    fields = ("username", "last_login", "date_joined")
    list_display = ("username", "access", "last_seen")
    ordering = ("username",)

    def routes(self) -> list[URLPattern]:
        route = partial(pages.route, role=Role.OPERATOR)
        return [
            route("add/", add, "auth_user_add"),
            route("<int:pk>/role/", set_access, "set_access"),
            route("<int:pk>/password/", reset_password, "reset_password"),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return User.objects.prefetch_related("groups")

    def detail_context(self, request: HttpRequest, row: User) -> dict[str, Any]:
        return {"access": self.access(row)}

    @admin.display(description="Role")
    def access(self, user: User) -> str:
        role = users.role_of(user)
        return console.badge(role.label, "info") if role else console.badge("Disabled")

    @admin.display(description="Last login")
    def last_seen(self, user: User) -> str:
        return console.ago(user.last_login)


def add(request: HttpRequest) -> HttpResponse:
    back = reverse("admin:auth_user_changelist")

    def act(data: dict[str, Any]) -> HttpResponse:
        password = users.add(data["name"], data["role"], by=pages.actor(request))
        return pages.show_once(request, f"Password for {data['name']}", password, back=back)

    return pages.ask(request, NewUser(pages.posted(request)), act, title="Add a user", button="Add", back=back)


def set_access(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    back = console.page_of(user)

    def act(data: dict[str, Any]) -> HttpResponse:
        if data["role"] == NO_ACCESS:
            users.disable(user, by=pages.actor(request), note=data["note"])
        else:
            users.set_role(user, data["role"], by=pages.actor(request), note=data["note"])
        messages.success(request, "Saved. It applies at once.")
        return redirect(back)

    form = Access(pages.posted(request), initial={"role": users.role_of(user) or NO_ACCESS})
    return pages.ask(request, form, act, title=f"Role of {user}", button="Save", back=back)


def reset_password(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    back = console.page_of(user)

    def act(data: dict[str, Any]) -> HttpResponse:
        password = users.reset_password(user, by=pages.actor(request), note=data["note"])
        return pages.show_once(request, f"Password for {user}", password, back=back)

    form, lead = pages.NoteForm(pages.posted(request)), "The old password stops working, and the user is logged out."
    return pages.ask(request, form, act, title=f"New password for {user}", button="Replace", back=back, lead=lead)


def change_own_password(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    form = PasswordChangeForm(user, pages.posted(request))
    form.fields["new_password1"].help_text = "At least 12 characters."

    def act(data: dict[str, Any]) -> HttpResponse:
        users.set_password(user, data["new_password1"], by=user.username)
        update_session_auth_hash(request, user)
        messages.success(request, "Your password is changed.")
        return redirect("admin:index")

    return pages.ask(request, form, act, title="Change your password", button="Change", back=reverse("admin:index"))
