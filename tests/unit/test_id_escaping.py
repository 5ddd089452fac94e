"""Users' ids as spreadsheet cells and as file names."""

from hypothesis import given
from hypothesis import strategies as st

from hydroxa.io.escaping import escape_formula, unescape_formula
from hydroxa.io.paths import to_file_name


@given(st.text("'=+-@ 1a"))
def test_escape_formula_is_reversible_and_yields_no_formula(text):
    escaped = escape_formula(text)
    assert unescape_formula(escaped) == text
    assert not escaped.lstrip().startswith("=")


@given(st.lists(st.text("7样%:", min_size=1, max_size=100), min_size=2, max_size=2, unique=True))
def test_to_file_name_yields_short_distinct_names(ids):
    file_names = {to_file_name(name) for name in ids}
    assert len(file_names) == 2
    assert all(len(file_name.encode()) <= 200 for file_name in file_names)
