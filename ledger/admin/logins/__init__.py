"""The ways into the console. Each ends in `shared.start`, and nobody is logged in before that."""

from django.urls import URLPattern, path

from ledger.admin import pages
from ledger.admin.logins import codes, links, openid, own, passwords


def routes() -> list[URLPattern]:
    return [
        path("login/", passwords.log_in, name="login"),
        path("login/code/", codes.ask_for_code, name="login_code"),
        path("login/link/", links.log_in, name="login_link"),
        path("login/openid/", openid.leave, name="login_openid"),
        path("login/openid/callback/", openid.come_back, name="login_openid_callback"),
        pages.route("password_change/", own.change_password, "password_change"),
        pages.route("second_factor/", own.manage_second_factor, "second_factor"),
    ]
