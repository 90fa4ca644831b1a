import pytest

from ledger.recipients import opt_out_columns, opt_out_file
from ledger.recipients.opt_out_file import BadFile, Choices, Number
from tests.support.numbers import examples, usual_spellings, written

A, B = "+12025550123", "+447400654321"


def read(data, region):
    """Read a file as it is read when nobody chooses anything, or return the questions that stand in the way."""
    table = opt_out_file.parse(opt_out_file.decode(data))
    country, country_question = opt_out_columns.country_column(table)
    columns, columns_question = opt_out_columns.number_columns(table, Choices(region, [], country))
    questions = country_question + columns_question + opt_out_columns.row_question(table)
    return questions or opt_out_file.read(table, Choices(region, columns, country))


def found(text, region="US", encoding="utf-8"):
    reading = read(text.encode(encoding), region)
    return [number.e164 for number in reading.numbers], [problem.line for problem in reading.problems]


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"\ufeffphone\r\n\r\n{A}\r\n,,\r\n{B}\r\n",
        f"phone\r{A}\r{B}\r",
        f"Name;Telefon;Betrag\nLee, Ann;{A};1,50\nBo;{B};2,00",
        f"1\t{A}\n2\t{B}",
        f"Ann | {A}\nBo | {B}",
        f"sep=:\nname:phone\nAnn:{A}\nBo:{B}",
        f"Phone opt-outs 2026-03-04\nExported,04/03/2026 10:15\n\nname,Mobile No.\nAnn,{A}\nBo,{B}",
        f"Opt-outs,March\nphone\n{A}\n{B}",
        f"Account,88120034\nname,phone\nAnn,{A}\nBo,{B}",
        f"phone\n{A}\nphone\n{B}",
        f"Phone opt-outs\ncustomer id,電話\n2025550999,{A}\n2025550998,{B}",
        f"name,電話\nAnn,{A}\nBo,{B}",
        f"customerID,phone_type,phoneNumber\n2025550999,mobile,{A}\n2025550998,mobile,{B}",
        f"From,To\nACME,{A}\nACME,{B}",
        f"{A},{B}",
        f"Phone (with country code),Business Phone\n{A},{B}",
        f"phone,Unsubscribed on\n{A},4 Mar 2026\n{B},5 Mar 2026",
        f"Home phone,Mobile\n{A},{B}",
        f"Phone,SMS Number\n{A},\n,{B}",
        f"name,phone\nAnn,{A} ::: {B}",
        f"name,phone\nAnn,{A} / {B}",
        f'name,phone\nAnn,"{A}\n{B}"',
        "Tel,Billing Country\n2025550123,USA\n07400 654321,GBR",
        "Portable;Pays\n2025550123;États-Unis\n7400654321;Royaume-Uni",
        "電話,国\n2025550123,アメリカ合衆国\n7400654321,イギリス",
        f"phone,State,Opt out reason\n2025550123,DE,moved\n{B},CA,asked",
        f"Order number,Kunde\n2025550999,{A}\n2025550998,{B}",
        f"1.0E+00,{A},2026-03-04\n2.0E+00,{B},2026-03-05",
        f'="{A}"\n\'{B}',
        f'"=""{A}"""\n"tel:{B}"',
        "phone\n2025550123.0\n011 44 7400 654321",
        f'phone\n"12,025,550,123"\n{B}',
        "country,phone\nUnited States,202 555 0123\nUK,7400654321",
        "Country code,phone\n1,2025550123\n44,7400654321",
        "+1,2025550123\n+44,7400654321",
    ],
)
def test_files_as_people_save_them_give_the_same_numbers(text):
    assert found(text) == ([A, B], [])


@pytest.mark.parametrize(("name", "encoding"), [("José", "cp1252"), ("佐藤、花子", "shift_jis"), ("Жанна", "cp1251")])
def test_a_name_in_another_encoding_does_not_matter(name, encoding):
    assert read(f"{name},{A}".encode(encoding), None).numbers == [Number(1, A, A)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_country_s_name_is_read_in_each_encoding_that_spreadsheets_save(encoding):
    text = "Kunde\tMobil\tLand\nZoë\t0660 7654321\tÖsterreich\nJörg\t160 25550123\tDeutschland"
    assert found(text, "US", encoding) == (["+436607654321", "+4916025550123"], [])


def test_a_column_that_starts_empty_is_read():
    assert found("Phone,Other\n" + f"{A},\n+12025550124,\n" * 150 + f",{B}")[0][-1] == B


def test_every_region_s_number_is_read_in_each_usual_spelling():
    rows = [
        (typed, region, written(number, "E164")) for region, number in examples() for typed in usual_spellings(number)
    ]
    text = "phone,country\n" + "".join(f"{typed},{region}\n" for typed, region, _ in rows)
    assert found(text) == ([e164 for *_, e164 in rows], [])


@pytest.mark.parametrize(
    ("text", "question"),
    [
        (f"From,To\n{A},{B}", 'Which of "From" and "To"'),
        (f"Linie,Kunde\n+12025550100,{A}\n+12025550100,{B}", 'Which of "Linie" and "Kunde"'),
        (f"Customer,phone\n2025550999,{A}", 'Which of "Customer" and "phone"'),
        (f"phone,Unsubscribed\n{A},1\n{B},0", '"Unsubscribed" has the values "1", "0"'),
        (f"phone,Opted out on\n{A},2026-03-04\n{B},", "Which rows count"),
        (f"phone,Gesperrt\n{A},ja\n{B},nein", "Which rows count"),
        ("7732345678,GB", 'Does "Column 2" hold'),
        ("phone,Billing country,Shipping country\n7732345678,GB,US", "holds each number's country"),
        ("email,account id\nann@example.com,2025550123", "No column of phone numbers"),
    ],
)
def test_a_file_that_can_be_read_in_two_ways_gives_a_question(text, question):
    assert question in read(text.encode(), "US")


def test_lines_are_counted_as_an_editor_shows_them():
    reading = read(b'sep=,\nnote,phone\n"two\nlines",(202) 555-0123\n\nnone,\n', "US")
    assert reading.numbers == [Number(3, A, "(202) 555-0123")]
    assert reading.problems == [(6, "none", "The row has no number.")]


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ("1.20256E+10", "lost digits"),
        ("2025550123", "no country code"),
        ("+1 202 XXX XXXX", "masked"),
        ("+49 30 234567/68", "two numbers"),
    ],
)
@pytest.mark.parametrize("header", ["phone", ""])
def test_an_unreadable_line_is_named_and_the_rest_are_kept(header, value, why):
    reading = read(f"{header}\n{value}\n{B}".encode(), None)
    [problem] = reading.problems
    assert (problem.line, problem.value, reading.numbers) == (2, value, [Number(3, B, B)])
    assert why in problem.why


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"phone\n{A},{B}", ([A, B], [])),
        (f"Ann,{A}\nname,phone\nBo,{B}", ([B], [1])),
        (f"phone\nn/a\n{A}", ([A], [2])),
        (f"phone\n{A}\nno phone", ([A], [3])),
        (f"country,phone\nAtlantis,2025550123\nAtlantis,{B}", ([B], [2])),
        (f"id,phone\n2025550999,\n1,{A}", ([A], [2])),
    ],
)
def test_nothing_is_guessed_or_dropped_in_silence(text, expected):
    assert found(text) == expected


def test_a_date_is_not_taken_for_an_eight_digit_number():
    assert found("2026-03-04,32 12 34 56", "DK") == (["+4532123456"], [])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"PK\x03\x04\x14\x00", "xlsx"),
        (b"\x89PNG\x00\x00", "not text"),
        (f'name,phone\n"Ann,{A}\nBo,{B}'.encode(), "Line 2 .* quotation"),
        (",".join([A] * 600).encode(), "columns"),
        (b"1" * (opt_out_file.MAX_BYTES + 1), "5 MB"),
        (f"{A}\n".encode() * (opt_out_file.MAX_ROWS + 1), "100,000 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(data, cause):
    with pytest.raises(BadFile, match=cause):
        read(data, "US")


def test_the_header_does_not_count_against_the_row_limit(monkeypatch):
    monkeypatch.setattr(opt_out_file, "MAX_ROWS", 2)
    assert found(f"phone\n{A}\n{B}") == ([A, B], [])
