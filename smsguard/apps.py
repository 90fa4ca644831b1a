from typing import Any

from django.apps import AppConfig
from django.core import checks
from django.db.backends.signals import connection_created


class SmsguardConfig(AppConfig):
    name = "smsguard"

    def ready(self) -> None:
        from smsguard import database_guard

        connection_created.connect(database_guard.on_connect)


@checks.register("smsguard", deploy=True)
def check_deployment(**kwargs: Any) -> list[checks.CheckMessage]:
    # Every command loads this module, and few need what those checks import.
    from smsguard import deployment_checks

    return deployment_checks.production()
