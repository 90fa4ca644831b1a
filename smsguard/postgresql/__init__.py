"""Django's PostgreSQL backend, made fit for poolers, failovers and hundreds of threads."""
