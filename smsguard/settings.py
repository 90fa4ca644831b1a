"""Django's settings, derived from the environment. docs/settings.md describes each variable."""

import math
import os
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext

from smsguard import env_file, sign_on_settings, worker_settings
from smsguard import environment as env
from smsguard.api_settings import *  # noqa: F403
from smsguard.console_settings import *  # noqa: F403

django_stubs_ext.monkeypatch()
env_file.load()

HOUR = 3600

SMSGUARD_DATA_DIR = env.data_dir()
SMSGUARD_PUBLIC_URL = env.url("SMSGUARD_PUBLIC_URL").rstrip("/")
SMSGUARD_DEFAULT_REGION = env.region("SMSGUARD_DEFAULT_REGION")

MAX_SENDS_PER_RUN = env.count("MAX_SENDS_PER_RUN", 5)
SMSGUARD_DAILY_LIMIT = env.count("SMSGUARD_DAILY_LIMIT", 1000)
SMSGUARD_RECIPIENT_LIMIT = env.count("SMSGUARD_RECIPIENT_LIMIT", 10)
SMSGUARD_CURRENCY = env.currency("SMSGUARD_CURRENCY")
SMSGUARD_DAILY_SPEND = env.money("SMSGUARD_DAILY_SPEND") if env.text("SMSGUARD_DAILY_SPEND") else None
SMSGUARD_CAUTIOUS_PRICE = env.money("SMSGUARD_CAUTIOUS_PRICE", "0.50")
SMSGUARD_REPEAT_WINDOW = env.seconds("SMSGUARD_REPEAT_WINDOW", 24 * HOUR)
SMSGUARD_EXPIRY = env.seconds("SMSGUARD_EXPIRY", 24 * HOUR)
SMSGUARD_RETENTION = env.seconds("SMSGUARD_RETENTION", 90 * 24 * HOUR)

SMSGUARD_PROVIDERS = [name.lower() for name in env.names("SMSGUARD_PROVIDERS")]
# Each adapter reads its own variables, so that a new provider needs no line here.
SMSGUARD_PROVIDER_SETTINGS = {name: env.text(name) for name in os.environ if env.text(name)}
SMSGUARD_PROVIDER_TIMEOUT = env.seconds("SMSGUARD_PROVIDER_TIMEOUT", 10)
SMSGUARD_RETRY_BASE = env.seconds("SMSGUARD_RETRY_BASE", 1)
SMSGUARD_RETRY_CAP = env.seconds("SMSGUARD_RETRY_CAP", 60)
SMSGUARD_MAX_ATTEMPTS = env.count("SMSGUARD_MAX_ATTEMPTS", 8, least=1)
SMSGUARD_BILL_LAG = env.seconds_or_zero("SMSGUARD_BILL_LAG", 900)

SMSGUARD_ALERT_WEBHOOK = env.url("SMSGUARD_ALERT_WEBHOOK")
SMSGUARD_ALERT_EMAILS = env.names("SMSGUARD_ALERT_EMAILS")
SMSGUARD_METRICS_TOKEN = env.text("SMSGUARD_METRICS_TOKEN")
SMSGUARD_MAX_WAITING = env.count("SMSGUARD_MAX_WAITING", 320, least=1)
SMSGUARD_MAX_IN_FLIGHT = env.count("SMSGUARD_MAX_IN_FLIGHT", 64, least=1)
# Calls that wait for news, with `wait=`. They have threads of their own.
SMSGUARD_MAX_WAITERS = env.count("SMSGUARD_MAX_WAITERS", 600)
SMSGUARD_PIN_CORES = env.switch("SMSGUARD_PIN_CORES", False)

SESSION_COOKIE_AGE = math.ceil(env.seconds("SMSGUARD_SESSION_LENGTH", 12 * HOUR))
SMSGUARD_REQUIRE_TOTP = env.switch("SMSGUARD_REQUIRE_TOTP", False)
SMSGUARD_PASSWORD_LOGIN = env.switch("SMSGUARD_PASSWORD_LOGIN", True)
SMSGUARD_OIDC = sign_on_settings.openid(required=not SMSGUARD_PASSWORD_LOGIN)

DEFAULT_FROM_EMAIL = env.text("SMSGUARD_EMAIL_FROM", "smsguard@localhost")
SMSGUARD_HAS_MAIL_SERVER = bool(env.text("EMAIL_URL"))
MAILERS = {"default": env.mailer("EMAIL_URL")}

SECRET_KEY = env.secret_key(SMSGUARD_DATA_DIR)
DATABASES = {"default": env.database(SMSGUARD_DATA_DIR)}
# DATABASE_URL may be meant for another application, but nobody sets this by accident.
SMSGUARD_MAY_SHARE_DATABASE = bool(env.text("SMSGUARD_DATABASE_URL"))
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DEBUG = False
TIME_ZONE = "UTC"
USE_I18N = False
ROOT_URLCONF = "smsguard.urls"

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.names("SMSGUARD_ALLOWED_HOSTS")]
_public = urlsplit(SMSGUARD_PUBLIC_URL)
if _public.hostname:
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _public.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * HOUR
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    # First, because its commands replace those of the same name below.
    "smsguard",
    "unfold",
    # Without autodiscovery: the URLs import the console, so commands and workers load no page.
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_otp.plugins.otp_static",
    "django_otp.plugins.otp_totp",
    "django_q",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "ledger",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "api.middleware.WhiteNoiseMiddleware",
    "api.middleware.SessionMiddleware",
    "api.middleware.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "api.middleware.AuthenticationMiddleware",
    "api.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
    "api.middleware.ErrorsAsJson",
]

_package = Path(__file__).resolve().parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel carries the templates inside this package; a checkout has them beside it.
        "DIRS": [_package / "templates", _package.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

Q_CLUSTER = worker_settings.cluster(SMSGUARD_PROVIDER_TIMEOUT)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "smsguard.logs.JSONFormatter"}},
    "handlers": {"stderr": {"class": "smsguard.logs.LineHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "ledger": {"level": "INFO"},
        "django": {"handlers": [], "level": "ERROR"},
        "django-q": {"handlers": ["stderr"], "propagate": False},
    },
}
