def refresh() -> None:
    pass
