import csv
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from ledger.errors import Invalid
from ledger.models import Event, OptOut
from ledger.recipients import opt_out_columns, opt_out_file, opt_outs
from ledger.recipients.opt_out_file import BadFile, Choices, Table
from ledger.reports import opt_out_list
from ledger.values import countries
from ledger.values.plurals import counted
from smsguard.management.base import LedgerCommand

SOME_UNREAD = 1


class Command(LedgerCommand):
    help = "Imports a CSV file of opt-outs, or writes the list as one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("export", help="Write the list to standard output, as CSV.")
        load = actions.add_parser("import", help="Suppress the numbers in a file, and print them.")
        load.add_argument("file", metavar="FILE", type=Path)
        load.add_argument("--region", metavar="XX", help="The country of numbers that have none, such as US.")
        load.add_argument(
            "--column",
            metavar="NAME",
            action="append",
            help="Read numbers only from this column, given by heading or position. May be repeated.",
        )
        load.add_argument("--country-column", metavar="NAME", help='The column of countries, or "" for none.')
        rows = load.add_mutually_exclusive_group()
        rows.add_argument(
            "--where", metavar="NAME=VALUE", action="append", help="Count only rows with this value. May be repeated."
        )
        rows.add_argument("--all-rows", action="store_true", help="Count every row.")
        load.add_argument("--why", default="", help="Kept in each number's history.")
        load.add_argument("--dry-run", action="store_true", help="Print the numbers, and change nothing.")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "export":
            self._export()
        else:
            self._import(options)

    def _export(self) -> None:
        self.stdout.ending = ""
        csv.writer(self.stdout, lineterminator="\n").writerows(opt_out_list.rows(by=Event.BY_COMMAND))
        erased = OptOut.objects.filter(sandbox=False, number="").count()
        if erased:
            self.stderr.write(
                f"Left out {counted(erased, 'opt-out')} whose number was erased. "
                "A system that has only this file can still text those people."
            )

    def _import(self, options: dict[str, Any]) -> None:
        table = _open(options["file"])
        choices = _choices(table, options)
        reading = opt_out_file.read(table, choices)
        numbers = reading.distinct()
        if options["dry_run"]:
            done = "Nothing was imported, as this is a dry run."
        else:
            new = opt_outs.add(numbers, source=OptOut.Source.IMPORT, by=Event.BY_COMMAND, note=options["why"])
            done = f"Imported {counted(new, 'new opt-out')}."
        self.stdout.write("".join(f"{number}\n" for number in numbers), ending="")
        for line, value, why in reading.problems:
            self.stderr.write(f"Line {line}: {value[:100]!r}: {why}")
        self.stderr.write(f"{opt_out_columns.describe(table, choices)} {done}", style_func=str)
        if reading.problems:
            unread = counted(len({problem.line for problem in reading.problems}), "line")
            raise CommandError(
                f"{unread} could not be read, so those people can still be texted.", returncode=SOME_UNREAD
            )


def _open(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            return opt_out_file.parse(opt_out_file.decode(file.read(opt_out_file.MAX_BYTES + 1)))
    except OSError as error:
        raise Invalid("file", f"Cannot read {path}: {error.strerror}.") from None
    except BadFile as error:
        raise Invalid("file", str(error)) from None


def _choices(table: Table, options: dict[str, Any]) -> Choices:
    """Take what the options say, and the rest from the file. Raise Invalid with every question that is left."""
    questions = []
    choices = Choices(_region(options["region"]), [])
    if options["country_column"] is None:
        column, question = opt_out_columns.country_column(table)
        questions.append((question, '--country-column NAME, or --country-column "" for none'))
    else:
        column = _column(table, options["country_column"]) if options["country_column"] else None
    choices = choices._replace(country_column=column)
    if options["column"]:
        columns = [_column(table, name) for name in options["column"]]
    else:
        columns, question = opt_out_columns.number_columns(table, choices)
        questions.append((question, "--column NAME"))
    if not (options["where"] or options["all_rows"]):
        questions.append((opt_out_columns.row_question(table), "--where NAME=VALUE, or --all-rows"))
    if unanswered := [f"{question} Pass {option}." for question, option in questions if question]:
        raise Invalid("file", "Nothing was imported. " + " ".join(unanswered))
    return choices._replace(number_columns=columns, only=[_condition(table, one) for one in options["where"] or []])


def _region(typed: str | None) -> str | None:
    if typed is None:
        return settings.SMSGUARD_DEFAULT_REGION or None
    region = countries.region_named(typed)
    if typed and not region:
        raise Invalid("region", f"{typed!r} is not a country. Give its two-letter code, such as US.")
    return region


def _column(table: Table, name: str) -> int:
    """Find a column by its heading, in any case, or by its position from 1."""
    columns = range(len(table.headings))
    found = [column for column in columns if table.name(column).casefold() == name.strip().casefold()]
    found = found or [column for column in columns if str(column + 1) == name]
    if len(found) != 1:
        known = ", ".join(f"{column + 1} {table.name(column)!r}" for column in columns)
        raise Invalid("column", f"{name!r} does not name one column. Give a heading or position from: {known}.")
    return found[0]


def _condition(table: Table, typed: str) -> tuple[int, str]:
    name, _, value = typed.partition("=")
    column, value = _column(table, name), value.strip().casefold()
    if "=" not in typed or value not in table.values(column):
        raise Invalid("where", f"No row has {typed!r}. Give a column and one of its values, as NAME=VALUE.")
    return column, value
