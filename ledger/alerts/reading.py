from ledger.models import Alert


def open_alerts() -> list[Alert]:
    """Return the open alerts, newest first. Test agents' come last, so that their noise hides nothing real."""
    newest = Alert.objects.filter(resolved_at=None).order_by("-raised_at", "-id")
    return sorted(newest, key=lambda alert: alert.title.startswith(Alert.SANDBOX_LABEL))
