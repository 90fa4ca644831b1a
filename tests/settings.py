"""The product's own settings, shut off from the developer's data folder, `.env` and provider accounts."""

import atexit
import os
import shutil
import tempfile

_OURS = ("SMSGUARD_", "INFRAI_", "TWILIO_", "VONAGE_", "APNS_", "FCM_", "MAX_SENDS_PER_RUN", "EMAIL_URL")
for _name in [name for name in os.environ if name.startswith(_OURS) or name.upper().endswith("_PROXY")]:
    del os.environ[_name]

_folder = tempfile.mkdtemp(prefix="smsguard-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ.update(SMSGUARD_DATA_DIR=_folder, SMSGUARD_ENV_FILE=os.devnull, SMSGUARD_SECRET_KEY="for-tests-only-" * 4)

from smsguard.settings import *  # noqa: E402, F403
from smsguard.settings import DATABASES  # noqa: E402

# A file, because other threads and processes share it; a name of its own, so that test runs can overlap.
_on_sqlite = DATABASES["default"]["ENGINE"].endswith("sqlite3")
DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3" if _on_sqlite else f"smsguard_test_{os.getpid()}"}
