from ledger.models import Alert


def open_alerts() -> list[Alert]:
    """Newest first."""
    return list(Alert.objects.filter(resolved_at=None).order_by("-raised_at", "-id"))
