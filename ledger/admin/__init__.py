"""The console. Importing a module registers its pages."""

from ledger.admin import (  # noqa: F401
    agents,
    alerts,
    devices,
    messages,
    opt_outs,
    reconciliations,
    records,
    runs,
    site,
    templates,
    users,
)
