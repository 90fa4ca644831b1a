from django.db import connection


def release_connection() -> None:
    """Give this thread's pooled connection back before a wait, since hundreds of threads share ten."""
    connection.close_if_unusable_or_obsolete()
