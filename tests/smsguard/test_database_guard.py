import pytest

from ledger.models import Agent
from tests.support.databases import SQLiteFile, empty_database

MIGRATIONS = "CREATE TABLE django_migrations (id integer, app text, name text, applied timestamp)"


@pytest.fixture
def shop(db, tmp_path):
    with empty_database(tmp_path) as database:
        database.run("CREATE TABLE orders (id integer)")
        yield database


@pytest.mark.parametrize("command", ["agent list", "migrate", "flush --no-input", "serve --port 0"])
def test_no_command_writes_to_another_applications_database(processes, shop, command):
    result = processes.run(*command.split(), DATABASE_URL=shop.url)

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert all(words in result.stderr for words in ("orders", "SMSGUARD_DATABASE_URL"))
    assert shop.tables() == {"orders"}


def test_a_refused_sqlite_file_keeps_every_byte(processes, tmp_path):
    (tmp_path / "shop").mkdir()
    shop = SQLiteFile(tmp_path / "shop" / "db.sqlite3")
    shop.run("CREATE TABLE orders (id integer)")
    before = shop.path.read_bytes()

    assert processes.run("agent", "list", DATABASE_URL=shop.url).returncode == 2
    assert {path: path.read_bytes() for path in shop.path.parent.iterdir()} == {shop.path: before}


def test_a_file_that_is_no_database_is_refused_in_one_line(processes, tmp_path):
    (tmp_path / "notes").write_text("Not a database, but long enough to hold the header of one.")

    result = processes.run("agent", "list", DATABASE_URL=f"sqlite:///{tmp_path}/notes")

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_our_own_variable_wins(processes, shop):
    ours = processes.environment["DATABASE_URL"]

    processes.run("agent", "add", "bot", DATABASE_URL=shop.url, SMSGUARD_DATABASE_URL=ours)

    assert (Agent.objects.get().name, shop.tables()) == ("bot", {"orders"})


def test_a_database_is_shared_on_request_even_if_its_first_set_up_was_cut_short(processes, shop):
    assert processes.run("migrate", "contenttypes", SMSGUARD_DATABASE_URL=shop.url).returncode == 0

    assert processes.run("agent", "add", "bot", DATABASE_URL=shop.url).stdout.startswith("sg_live_")
    assert {"orders", "auth_user"} <= shop.tables()


@pytest.mark.parametrize(
    "statements",
    [
        [MIGRATIONS, "INSERT INTO django_migrations VALUES (1, 'ledger', '0001_initial', '2026-01-01')"],
        ["CREATE TABLE auth_user (id integer)"],
    ],
)
def test_another_django_project_is_never_shared_with(processes, shop, statements):
    for statement in statements:
        shop.run(statement)
    before = shop.tables()

    result = processes.run("migrate", SMSGUARD_DATABASE_URL=shop.url)

    assert (result.returncode, "another Django project" in result.stderr, shop.tables()) == (2, True, before)
