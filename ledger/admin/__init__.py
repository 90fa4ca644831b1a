"""The console. Importing a module registers its pages."""

from ledger.admin import (  # noqa: F401
    agents,
    alerts,
    audit,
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
