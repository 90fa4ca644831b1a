import pytest

from ledger.recipients import opt_out_file
from ledger.recipients.opt_out_file import BadFile, Number, read

A, B = "+12025550123", "+447400654321"


def found(text, region="US"):
    reading = read(text.encode(), region)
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
        f"From,To\n+12025550999,{A}\n+12025550999,{B}",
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


def test_a_name_in_another_encoding_does_not_matter():
    assert read(f"José,{A}".encode("cp1252"), None).numbers == [Number(1, A, A)]


def test_lines_are_counted_as_an_editor_shows_them():
    reading = read(b'sep=,\nnote,phone\n"two\nlines",(202) 555-0123\n\nnone,\n', "US")
    assert reading.numbers == [Number(3, A, "(202) 555-0123")]
    assert reading.problems == [(6, "none", "There is no number in column 2.")]


@pytest.mark.parametrize(
    ("value", "why"),
    [
        ("1.20256E+10", "lost digits"),
        ("2025550123", "no country code"),
        ("+1 202 XXX XXXX", "masked"),
        (f"{A} / {B}", "two numbers"),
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
        (f"phone\n{A},{B}", ([A], [2])),
        (f"phone\nn/a\n{A}", ([A], [2])),
        (f"phone\n{A}\nno phone", ([A], [3])),
        (f"country,phone\nAtlantis,2025550123\nAtlantis,{B}", ([B], [2])),
        ("id,phone\n2025550123,", ([], [2])),
    ],
)
def test_nothing_is_guessed_or_dropped_in_silence(text, expected):
    assert found(text) == expected


def test_a_date_is_not_taken_for_an_eight_digit_number():
    assert found("2026-03-04,32 12 34 56", "DK") == (["+4532123456"], [])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "No phone numbers"),
        (b"email,account id\nann@example.com,2025550123", "No phone numbers"),
        (b"PK\x03\x04\x14\x00", "xlsx"),
        (A.encode("utf-16"), "UTF-8"),
        (f"{A},{B}".encode(), "Columns 1 and 2"),
        (f"Home phone,Mobile\n{A},{B}".encode(), "Columns 1 and 2"),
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
