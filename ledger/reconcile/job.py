def run_daily() -> None:
    pass
