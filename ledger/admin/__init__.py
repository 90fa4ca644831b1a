"""The console. Importing a module registers its pages."""

from ledger.admin import alerts, reconciliations, site  # noqa: F401
