import os
import subprocess
import sys

import pytest

PROGRAM = """
from django.db import connection
from tests.benchmarks import rig, scratch
with scratch.scratch_database() as url:
    scratch.use_in_this_process(url)
    print(connection.connection.info.dbname)
"""


@pytest.mark.skipif(not os.environ.get("DATABASE_URL", "").startswith("postgres"), reason="Benchmarks need PostgreSQL")
def test_a_benchmark_fills_its_scratch_database_and_never_the_one_that_it_was_given():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)

    assert done.stdout.startswith("smsguard_benchmark_")
