import pytest

from ledger.values.templating import BrokenTemplate, render, variables_of


def test_variables_are_listed_once_in_order():
    assert variables_of("{b} {prénom} {{c}} {b}") == ["b", "prénom"]


def test_doubled_braces_are_literal():
    assert render("{{a}} {{{a}}} }}", {"a": "1", "unused": "2"}) == "{a} {1} }"


def test_a_value_is_never_scanned_again():
    assert render("{a}{b}", {"a": r"{b} {{ \1 %s", "b": "!"}) == r"{b} {{ \1 %s!"


def test_every_missing_variable_is_named():
    with pytest.raises(BrokenTemplate, match="value for: a, c"):
        render("{a}{b}{c}", {"b": ""})


@pytest.mark.parametrize("source", ["{a.__class__}", "{a[0]}", "{a:>9}", "{a!r}", "{}", "{0}", "{ a }"])
def test_anything_but_a_name_is_refused(source):
    with pytest.raises(BrokenTemplate, match="at character 1 is not a variable"):
        variables_of(source)


@pytest.mark.parametrize(("source", "place"), [("Hi {name", 4), ("Hi name}", 8), ("{a{b}}", 1)])
def test_a_lone_brace_is_located(source, place):
    with pytest.raises(BrokenTemplate, match=f"at character {place} has no partner"):
        render(source, {})
