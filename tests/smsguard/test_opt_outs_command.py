import pytest
from django.core.management import CommandError, call_command

from ledger.models import OptOut
from ledger.recipients import opt_outs, privacy

A, B, OURS = "+12025550123", "+447400654321", "+12025550100"
pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def load(tmp_path, capsys):
    """Import this text, and give the exit status, the printed numbers and what was said."""

    def run(text, *options):
        (tmp_path / "list.csv").write_text(text)
        try:
            call_command("opt-outs", "import", str(tmp_path / "list.csv"), *options)
            status, said = 0, ""
        except CommandError as error:
            status, said = error.returncode, str(error)
        printed = capsys.readouterr()
        return status, printed.out.splitlines(), printed.err + said

    return run


def listed():
    return sorted(OptOut.objects.values_list("number", flat=True))


def test_a_dry_run_prints_the_numbers_and_changes_nothing(load):
    assert (load(f"phone\n202 555 0123\n{B}\n{A}", "--region", "us", "--dry-run")[:2], listed()) == ((0, [A, B]), [])


def test_an_unread_line_is_named_and_the_rest_are_imported(load):
    status, numbers, said = load(f"phone\n2025550123\n{B}")

    assert (status, numbers, listed()) == (1, [B], [B])
    assert "Line 2: '2025550123': The number has no country code" in said


@pytest.mark.parametrize(
    ("text", "asked", "answer"),
    [
        (f"From,To\n{A},{OURS}", "--column", ["--column", "from"]),
        (f"phone,Opted out\n{A},Yes\n{B},No", "--where", ["--where", "opted out=yes"]),
        ("2025550123,US", "--country-column", ["--country-column", "2"]),
    ],
)
def test_nothing_is_imported_until_a_choice_is_made(load, text, asked, answer):
    status, numbers, said = load(text)
    assert (status, numbers, listed(), asked in said) == (2, [], [], True)

    assert (load(text, *answer)[:2], listed()) == ((0, [A]), [A])


@pytest.mark.parametrize("option", [["--column", "nobody"], ["--region", "XQ"], ["--where", "phone=maybe"]])
def test_an_option_that_names_nothing_is_refused(load, option):
    assert (load(f"phone\n{A}", *option)[0], listed()) == (2, [])


def test_an_export_reads_back_as_the_live_list(load, capsys):
    opt_outs.add([A], source=OptOut.Source.CONSOLE, by="ada")
    opt_outs.add([B], source=OptOut.Source.REPLY, by="ada")
    opt_outs.add([OURS], source=OptOut.Source.AGENT, by="ada", sandbox=True)

    call_command("opt-outs", "export")

    assert load(capsys.readouterr().out, "--dry-run")[:2] == (0, [A, B])


def test_an_export_says_how_many_erased_people_it_lacks(capsys):
    opt_outs.add([A, B], source=OptOut.Source.CONSOLE, by="ada")
    privacy.erase(A, channel="sms", by="ada")

    call_command("opt-outs", "export")

    listing, warning = capsys.readouterr()
    assert (A in listing, B in listing) == (False, True)
    assert warning.startswith("Left out 1 opt-out ")
