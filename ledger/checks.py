"""Provider settings that are wrong on their face stop every command before it starts."""

from typing import Any

from django.core import checks
from django.core.exceptions import ImproperlyConfigured

from ledger.providers import registry


@checks.register("providers")
def provider_settings(**kwargs: Any) -> list[checks.CheckMessage]:
    try:
        registry.configured()
    except ImproperlyConfigured as error:
        return [checks.Error(str(error), id="smsguard.E001")]
    return []
