"""The pages on which a user changes their own password and second factor."""

from typing import Any, cast

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from ledger.actions import second_factor, users
from ledger.admin import pages
from ledger.admin.logins import codes, shared
from ledger.errors import Invalid
from ledger.values.plurals import counted


class SecondFactorChange(codes.CodeForm):
    change = forms.ChoiceField(
        choices=[("codes", "Replace my recovery codes"), ("remove", "Remove it, or move it to another phone")],
        widget=forms.RadioSelect,
        initial="codes",
    )
    field_order = ["change", "code"]

    def __init__(self, data: Any, user: User) -> None:
        super().__init__(data)
        self.user = user
        self.fields["code"].help_text = "From your app, or a recovery code."

    def clean_code(self) -> None:
        try:
            second_factor.verify(self.user, self.cleaned_data["code"])
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None


def account_menu(request: HttpRequest) -> list[dict[str, str]]:
    user = request.user
    if not (isinstance(user, User) and user.has_usable_password() and settings.SMSGUARD_PASSWORD_LOGIN):
        return []
    return [
        {"title": "Change password", "link": reverse("admin:password_change")},
        {"title": "Second factor", "link": reverse("admin:second_factor")},
    ]


def change_password(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    form = PasswordChangeForm(user, pages.posted(request))
    form.fields["new_password1"].help_text = "At least 12 characters."

    def act(data: dict[str, Any]) -> HttpResponse:
        users.set_password(user, data["new_password1"], by=user.username)
        update_session_auth_hash(request, user)
        messages.success(request, "Your password is changed.")
        return redirect("admin:index")

    return pages.ask(request, form, act, title="Change your password", button="Change", back=reverse("admin:index"))


def manage_second_factor(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    return _change(request, user) if second_factor.is_set_up(user) else _set_up(request, user)


def _set_up(request: HttpRequest, user: User) -> HttpResponse:
    device = codes.new_device(request, user)

    def act(data: dict[str, Any]) -> HttpResponse:
        return _show(request, codes.confirm_device(request, device, data["code"]))

    return pages.ask(
        request,
        codes.CodeForm(pages.posted(request)),
        act,
        template="registration/set_up_second_factor.html",
        title="Set up a second factor",
        button="Confirm",
        back=reverse("admin:index"),
        app=codes.for_the_app(device),
    )


def _change(request: HttpRequest, user: User) -> HttpResponse:
    def act(data: dict[str, Any]) -> HttpResponse:
        if data["change"] == "codes":
            return _show(request, second_factor.renew_recovery_codes(user))
        second_factor.reset(user, by=user.username)
        needed = " You need one to log in, so set up the next now." if second_factor.is_required(user) else ""
        messages.success(request, f"Your second factor is removed.{needed}")
        return redirect("admin:second_factor")

    form = SecondFactorChange(pages.posted(request), user)
    lead = f"It is on, and you have {counted(second_factor.recovery_codes_left(user), 'recovery code')} left."
    return pages.ask(
        request, form, act, title="Second factor", button="Confirm", back=reverse("admin:index"), lead=lead
    )


def _show(request: HttpRequest, recovery_codes: list[str]) -> HttpResponse:
    then = reverse("admin:index")
    return shared.page(request, "recovery_codes", "Your recovery codes", codes=recovery_codes, then=then)
