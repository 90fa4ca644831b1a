"""Reports provider settings that are wrong on their face, in `smsguard check`."""

from typing import Any

from django.core import checks
from django.core.exceptions import ImproperlyConfigured


@checks.register("providers")
def provider_settings(**kwargs: Any) -> list[checks.CheckMessage]:
    # Every command loads this module, and most need no adapter or HTTP client.
    from ledger.providers import registry

    try:
        registry.configured()
    except ImproperlyConfigured as error:
        return [checks.Error(str(error), id="smsguard.E001")]
    return []
