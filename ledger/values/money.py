"""Money is stored as whole millionths, and shown as a decimal string."""


def as_decimal(micros: int) -> str:
    whole, fraction = divmod(abs(micros), 1_000_000)
    return f"{'-' * (micros < 0)}{whole}.{fraction:06}"
