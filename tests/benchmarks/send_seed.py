"""Grows a ledger by copying one real message, with its run and attempt, under new keys."""

import psycopg


def copy_accepted(database, count):
    """Spread over the past 60 days."""
    moment = f"now() - interval '2 hours' - (n::float / {count}) * interval '60 days'"
    with psycopg.connect(database, autocommit=True) as connection:
        _copy_messages(connection, "stored", count, moment, {})
        attempt = {
            "id": _id("attempt", moment),
            "message_id": _id("stored", moment),
            "started_at": moment,
            "provider_message_id": "'msg_' || md5(n::text)",
            "request_id": "'req_' || md5(n::text)",
            "poll_at": "NULL",
        }
        _copy(connection, "ledger_attempt", count, attempt)
        _settle(connection)


def copy_as_backlog(database, count):
    """Waiting for the morning, so that it stays a backlog for the whole measurement."""
    waiting = {"state": "'queued'", "due_at": "now() + interval '8 hours'", "left_at": "NULL"}
    with psycopg.connect(database, autocommit=True) as connection:
        _copy_messages(connection, "backlog", count, "now() - n * interval '10 milliseconds'", waiting)
        _settle(connection)


def bytes_per_message(database):
    sizes = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE relname LIKE 'ledger%'"
    with psycopg.connect(database) as connection:
        return int(connection.execute(f"SELECT ({sizes}) / count(*) FROM ledger_message").fetchone()[0])


def _copy_messages(connection, kind, count, moment, more):
    # One clock for all statements, since ids are made from it.
    connection.execute("BEGIN")
    run_id = f"md5('{kind} run' || n)::uuid"
    _copy(connection, "ledger_run", count, {"id": run_id, "name": f"'{kind}-' || n", "created_at": moment})
    message = {
        "id": _id(kind, moment),
        "run_id": run_id,
        "dedupe_key": f"encode(sha256(('{kind}' || n)::bytea), 'hex')",
        "recipient": "'+1415' || (2000000 + n * 7 % 3000000)",
        "created_at": moment,
        "admitted_at": moment,
        "left_at": moment,
        "expires_at": f"{moment} + interval '1 day'",
    }
    _copy(connection, "ledger_message", count, message | more)


def _settle(connection):
    for statement in ("COMMIT", "VACUUM ANALYZE", "CHECKPOINT"):
        connection.execute(statement)


def _id(kind, moment):
    milliseconds = f"lpad(to_hex((extract(epoch FROM {moment}) * 1000)::bigint), 12, '0')"
    return f"({milliseconds} || left(md5('{kind}' || n), 20))::uuid"


def _copy(connection, table, count, changes):
    columns = [column.name for column in connection.execute(f"SELECT * FROM {table} LIMIT 0").description]
    values = ", ".join(changes.get(column, f'model."{column}"') for column in columns)
    model = f"(SELECT * FROM {table} ORDER BY id DESC LIMIT 1) model"
    connection.execute(f"INSERT INTO {table} SELECT {values} FROM {model}, generate_series({count}, 1, -1) n")
