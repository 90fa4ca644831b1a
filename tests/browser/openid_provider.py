"""A real OpenID provider, django-oauth-toolkit, as a project of one file.

    python openid_provider.py PORT REDIRECT_URI

Its login page asks for a name and that person's groups. It is on `localhost`, so cookies cross sites.
"""

import sys

import django
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.conf import settings
from django.core.management import call_command
from django.http import HttpResponse, HttpResponseRedirect
from django.urls import include, path

PORT, REDIRECT_URI = sys.argv[1:]
KEY = rsa.generate_private_key(65537, 2048).private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
)
APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "oauth2_provider"]
settings.configure(
    ALLOWED_HOSTS=["localhost"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "provider.sqlite3"}},
    INSTALLED_APPS=APPS,
    LOGIN_URL="/login/",
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    # Tables straight from the models, which is quicker.
    MIGRATION_MODULES={app.rpartition(".")[2]: None for app in APPS},
    OAUTH2_PROVIDER={
        "OAUTH2_VALIDATOR_CLASS": "__main__.Validator",
        "OIDC_ENABLED": True,
        "OIDC_RSA_PRIVATE_KEY": KEY.decode(),
        "PKCE_REQUIRED": True,
        "SCOPES": dict.fromkeys(["openid", "profile", "email", "groups"], ""),
    },
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="for-tests-only",
)
django.setup()

from django.contrib.auth import login  # noqa: E402
from django.contrib.auth.models import Group, User  # noqa: E402
from oauth2_provider.models import Application  # noqa: E402
from oauth2_provider.oauth2_validators import OAuth2Validator  # noqa: E402

FORM = """<form method="post"><label>Name <input name="name"></label> <label>Groups <input name="groups"></label>
<button>Sign in</button></form>"""


class Validator(OAuth2Validator):
    oidc_claim_scope = OAuth2Validator.oidc_claim_scope | {"groups": "groups"}

    def get_additional_claims(self, request):
        groups = [group.name for group in request.user.groups.all()]
        return {"preferred_username": request.user.username, "groups": groups}

    def get_id_token_dictionary(self, token, token_handler, request):
        """Some providers give groups only at their userinfo endpoint. This one does so for "brief"."""
        claims, expiry = super().get_id_token_dictionary(token, token_handler, request)
        if request.user.username == "brief":
            del claims["groups"]
        return claims, expiry


def log_in(request):
    if request.method != "POST":
        return HttpResponse(FORM)
    user, _ = User.objects.get_or_create(username=request.POST["name"])
    user.groups.set(Group.objects.get_or_create(name=name)[0] for name in request.POST["groups"].split(","))
    login(request, user)
    return HttpResponseRedirect(request.GET["next"])


urlpatterns = [path("login/", log_in), path("o/", include("oauth2_provider.urls"))]

call_command("migrate", run_syncdb=True, verbosity=0)
Application.objects.create(
    client_id="smsguard",
    client_secret="the client's secret",
    client_type=Application.CLIENT_CONFIDENTIAL,
    authorization_grant_type=Application.GRANT_AUTHORIZATION_CODE,
    algorithm=Application.RS256_ALGORITHM,
    redirect_uris=REDIRECT_URI,
    skip_authorization=True,
)
call_command("runserver", f"127.0.0.1:{PORT}", use_reloader=False, skip_checks=True)
