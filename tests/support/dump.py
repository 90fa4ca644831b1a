from django.db import connection


def tables_holding(*needles):
    """Searches every row of every table, whoever's it is, and gives the table and needle of each find."""
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            dumped = str(cursor.fetchall())
            found |= {(table, needle) for needle in needles if needle in dumped}
    return found
