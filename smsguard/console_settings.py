"""Settings of the admin console: its look and its logins."""

from datetime import timedelta

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
CSRF_FAILURE_VIEW = "ledger.admin.logins.shared.stale_form"
OTP_TOTP_ISSUER = "smsguard"
# A code that was typed slowly is no sign that the phone's clock is behind.
OTP_TOTP_SYNC = False

# The preview of an import of opt-outs carries its file in a hidden field. The API has a limit of its own.
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 2**20

# One name from one address, briefly, so that a stranger's guesses lock out only the stranger.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=5)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_CLIENT_IP_CALLABLE = "ledger.admin.logins.throttle.client_address"
AXES_LOCKOUT_CALLABLE = "ledger.admin.logins.shared.locked_out"
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False

_TEAL = ["#effcf9", "#d3f5ee", "#a7eadf", "#6fd8c9", "#3cbfb0", "#22a89b", "#0f766e", "#115e59", "#134e4a", "#12403d"]

UNFOLD = {
    "SITE_TITLE": "smsguard",
    "SITE_HEADER": "smsguard",
    "SITE_SYMBOL": "sms",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/console/icon.svg"}],
    "SHOW_HISTORY": False,
    "STYLES": [f"/static/console/{name}.css" for name in ("base", "parts", "pages", "login")],
    "SCRIPTS": ["/static/console/console.js"],
    "COLORS": {"primary": dict(zip(["50", *map(str, range(100, 1000, 100))], _TEAL, strict=True))},
    "ACCOUNT": {"navigation": "ledger.admin.logins.own.account_menu"},
    "GLOBAL_CALLBACK": "ledger.admin.frame.context",
}
