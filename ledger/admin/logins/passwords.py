"""The login page, and its name and password."""

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.views.decorators.cache import never_cache
from unfold.forms import AuthenticationForm

from ledger.actions import second_factor, users
from ledger.actions.sessions import Proof
from ledger.admin import pages
from ledger.admin.logins import codes, shared


class LoginForm(AuthenticationForm):
    error_messages = {**AuthenticationForm.error_messages, "invalid_login": "That name or password is not right."}

    def clean_username(self) -> str:
        """Use the name as it is stored, which also makes the throttle count "ada" and "Ada" together."""
        typed: str = self.cleaned_data["username"]
        user = users.find(typed)
        return user.username if user else typed.casefold()

    def confirm_login_allowed(self, user: User) -> None:
        # Django's `changepassword` can give anyone a password.
        if users.uses_single_sign_on(user) or not users.role_of(user):
            raise self.get_invalid_login_error()


@never_cache
def log_in(request: HttpRequest) -> HttpResponse:
    then = shared.destination(request)
    form = LoginForm(request, pages.posted(request)) if settings.SMSGUARD_PASSWORD_LOGIN else None
    if form is not None and form.is_valid():
        user = form.get_user()
        if second_factor.is_set_up(user) or second_factor.is_required(user):
            return codes.begin(request, user, then)
        shared.start(request, user, Proof.PASSWORD)
        return HttpResponseRedirect(then)
    if request.method != "POST" and shared.is_logged_in(request):
        return HttpResponseRedirect(then)
    openid = settings.SMSGUARD_OIDC and shared.step("login_openid", then)
    return shared.page(request, "login", "Log in", form=form, openid=openid)
