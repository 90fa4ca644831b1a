import subprocess
import sys

PROGRAM = """
from django.db import connection
from tests.benchmarks import rig, scratch
with scratch.scratch_database() as url:
    scratch.use_in_this_process(url)
    print(connection.connection.info.dbname)
"""


def test_a_benchmark_fills_its_scratch_database_and_never_the_one_that_it_was_given():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)

    assert done.stdout.startswith("smsguard_benchmark_")
