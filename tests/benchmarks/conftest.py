from django.db import connection

if connection.vendor != "postgresql":
    collect_ignore = ["test_scratch.py"]
