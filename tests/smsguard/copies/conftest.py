import os

if not os.environ.get("DATABASE_URL", "").startswith("postgres"):
    collect_ignore = ["test_move.py"]
