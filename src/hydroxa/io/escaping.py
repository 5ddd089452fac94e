"""Escaping of user-supplied text, so that a spreadsheet that opens a result table does not evaluate it."""

import re

# Apostrophes that already precede a formula character are matched too, which makes the escape reversible.
_FORMULA_PATTERN = re.compile(r"'*\s*(=|[-+@](?!\d*\.?\d*$))")


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that starts with =, +, - or @, unless it is a number or only a sign."""
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA_PATTERN.match(text) else text


def format_text_cell(text: str) -> str:
    """Apply `escape_formula`, and then CSV quoting if the text contains a quotation mark."""
    escaped = escape_formula(text)
    if '"' not in escaped:
        return escaped
    return '"' + escaped.replace('"', '""') + '"'
