import os
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from django.contrib.auth.models import User

from ledger.actions import users
from tests.browser.people import browsers, press, shows
from tests.support.processes import Process, eventually, free_port

LINK = "/admin/ledger/message/?q=a+b&p=1"


@pytest.fixture
def sign_on(processes, tmp_path, monkeypatch):
    """Start a provider, and a server on which it is the only way in."""
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    port, providers_port = free_port(), free_port()
    issuer, callback = f"http://localhost:{providers_port}/o", f"http://127.0.0.1:{port}/admin/login/openid/callback/"
    command = [sys.executable, "-P", Path(__file__).with_name("openid_provider.py"), str(providers_port), callback]
    provider = Process(command, os.environ, tmp_path / "provider.log")
    processes.started.append(provider)
    server = processes.serve(
        "--no-worker",
        port=port,
        SMSGUARD_OIDC_ISSUER=issuer,
        SMSGUARD_OIDC_CLIENT_ID="smsguard",
        SMSGUARD_OIDC_CLIENT_SECRET="the client's secret",
        SMSGUARD_OIDC_OPERATOR_GROUPS="Platform Team, on-call",
        SMSGUARD_OIDC_SUPPORT_GROUPS="helpdesk",
        SMSGUARD_PASSWORD_LOGIN="off",
    )

    def provider_is_up():
        assert provider.popen.poll() is None, provider.output
        with suppress(httpx.TransportError):
            return httpx.get(f"{issuer}/.well-known/openid-configuration").is_success

    eventually(provider_is_up)
    with browsers(server) as open_page:
        yield server, provider, open_page


def sign_in(page, name, groups):
    page.get_by_role("link", name="Continue with single sign-on").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("Groups").fill(groups)
    press(page, "Sign in")
    return page


def roles():
    return {user.username: users.role_of(user) for user in User.objects.all()}


def test_people_get_the_role_of_their_groups_at_each_login_and_never_a_local_users(sign_on):
    server, _, open_page = sign_on
    password = users.add("ada", "approver", by="tests")

    assert shows(sign_in(open_page(LINK), "stranger", "sales"), "stranger is in no group")
    first = sign_in(open_page(LINK), "Ada", "helpdesk,Platform Team")
    assert (first.url, roles()) == (server.url + LINK, {"ada": "approver", "Ada+sso": "operator"})
    assert users.named("ada").check_password(password)

    sign_in(open_page("/admin/"), "Ada", "helpdesk")
    assert first.goto("/admin/auth/user/").status == 403

    assert shows(sign_in(open_page("/admin/"), "Ada", "sales"), "is in no group")
    sign_in(open_page("/admin/"), "Ada", "on-call")
    first.goto("/admin/")
    assert "/admin/login/" in first.url

    users.disable(users.named("Ada+sso"), by="tests")
    assert shows(sign_in(open_page("/admin/"), "Ada", "on-call"), "An operator has disabled")

    sign_in(open_page("/admin/"), "brief", "helpdesk")
    assert roles() == {"ada": "approver", "Ada+sso": None, "brief": "support"}


def test_with_passwords_off_and_the_provider_down_a_command_lets_someone_in(sign_on, processes):
    server, provider, open_page = sign_on
    users.add("ada", "operator", by="tests")
    provider.kill()

    page = open_page("/admin/")
    assert page.get_by_label("Password").count() == 0
    page.get_by_role("link", name="Continue with single sign-on").click()
    page.get_by_text("no usable answer from the sign-on provider").wait_for()

    link = processes.run("user", "link", "ada", "--url", server.url).stdout.strip()
    page.goto(link)
    press(page, "Log in as ada")
    assert page.url == f"{server.url}/admin/"
    assert shows(open_page(link), "This link has been used")
