"""The step after the password: a code from the authenticator app, or setting that app up."""

from base64 import b32encode
from textwrap import wrap
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django_otp.plugins.otp_totp.models import TOTPDevice

from ledger.actions import second_factor
from ledger.actions.sessions import Proof
from ledger.admin import pages
from ledger.admin.logins import shared
from ledger.errors import LedgerError
from ledger.values.plurals import counted

SECONDS_FOR_A_CODE = 600
FEW_RECOVERY_CODES = 3
# Keys of the session.
_WAITING = "waiting for a code"
_NEW_KEY = "new authenticator key"


class CodeForm(forms.Form):
    code = forms.CharField(
        max_length=40,
        widget=forms.TextInput({"autocomplete": "one-time-code", "autocapitalize": "none", "autofocus": True}),
    )


def begin(request: HttpRequest, user: User, then: str) -> HttpResponse:
    """Remember that the password was right. The user is not logged in yet."""
    request.session.flush()
    until = timezone.now().timestamp() + SECONDS_FOR_A_CODE
    request.session[_WAITING] = {"user": user.id, "password": user.get_session_auth_hash(), "until": until}
    return HttpResponseRedirect(shared.step("login_code", then))


@never_cache
def ask_for_code(request: HttpRequest) -> HttpResponse:
    then, user = shared.destination(request), _waiting_user(request)
    if user is None and shared.is_logged_in(request):
        return HttpResponseRedirect(then)
    if user is None:
        return shared.back_to_login(request, "That took too long. Please log in again.", then)
    form = CodeForm(pages.posted(request))
    device = None if second_factor.is_set_up(user) else new_device(request, user)
    if form.is_valid():
        try:
            if device:
                return _set_up(request, device, form.cleaned_data["code"], then)
            return _verify(request, user, form.cleaned_data["code"], then)
        except LedgerError as error:
            form.add_error("code", str(error))
    if device:
        return shared.page(request, "code", "Set up a second factor", form=form, app=for_the_app(device))
    return shared.page(request, "code", "Enter your code", form=form)


def new_device(request: HttpRequest, user: User) -> TOTPDevice:
    """Return an unsaved device. Its key lives in this session, so no other holder of the password has seen it."""
    device = TOTPDevice(user=user)
    device.key = request.session.setdefault(_NEW_KEY, device.key)
    return device


def confirm_device(request: HttpRequest, device: TOTPDevice, code: str) -> list[str]:
    recovery_codes = second_factor.set_up(device, code)
    del request.session[_NEW_KEY]
    return recovery_codes


def for_the_app(device: TOTPDevice) -> dict[str, Any]:
    # Few requests draw a QR code, so no process loads this at its start.
    import segno

    picture = segno.make(device.config_url).svg_data_uri(scale=4, light="white")
    return {"picture": picture, "key": " ".join(wrap(b32encode(device.bin_key).decode(), 4))}


def _set_up(request: HttpRequest, device: TOTPDevice, code: str, then: str) -> HttpResponse:
    recovery_codes = confirm_device(request, device, code)
    _finish(request, device.user)
    return shared.page(request, "recovery_codes", "Your recovery codes", codes=recovery_codes, then=then)


def _verify(request: HttpRequest, user: User, code: str, then: str) -> HttpResponse:
    second_factor.verify(user, code)
    _finish(request, user)
    left = second_factor.recovery_codes_left(user)
    if left <= FEW_RECOVERY_CODES:
        advice = "Get new ones under Second factor, in the menu under your name."
        messages.warning(request, f"You have {counted(left, 'recovery code')} left. {advice}")
    return HttpResponseRedirect(then)


def _finish(request: HttpRequest, user: User) -> None:
    del request.session[_WAITING]
    shared.start(request, user, Proof.PASSWORD_AND_CODE)


def _waiting_user(request: HttpRequest) -> User | None:
    waiting = request.session.get(_WAITING)
    if not waiting or waiting["until"] < timezone.now().timestamp():
        return None
    user = User.objects.filter(id=waiting["user"], is_active=True).first()
    return user if user and user.get_session_auth_hash() == waiting["password"] else None
