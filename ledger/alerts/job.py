def raise_and_deliver() -> None:
    pass
