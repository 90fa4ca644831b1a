import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from smsguard.environment import POSTGRESQL

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "smsguard.settings")

database = settings.DATABASES["default"]
if database["ENGINE"] == POSTGRESQL:
    # Hundreds of request threads would exceed PostgreSQL's connections. The worker has no pool,
    # because its forks would share one.
    database["CONN_MAX_AGE"] = 0
    database["OPTIONS"]["pool"] = {"min_size": 2, "max_size": 10, "timeout": 5}

application = get_wsgi_application()
# Load the views now, so that the first callers do not wait for them.
get_resolver().check()
