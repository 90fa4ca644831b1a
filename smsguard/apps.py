from django.apps import AppConfig
from django.db.backends.signals import connection_created


class SmsguardConfig(AppConfig):
    name = "smsguard"

    def ready(self) -> None:
        from smsguard import database_guard

        connection_created.connect(database_guard.on_connect)
