def redact_old() -> None:
    pass
