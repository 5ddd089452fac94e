"""Type inference for the sample sheet's columns: factor or numeric, or an error if a column could be either."""

import re
from collections import defaultdict
from collections.abc import Sequence

from hydroxa.core.errors import InputError, ProblemList, format_truncated_list
from hydroxa.core.names import fold_name
from hydroxa.project.formula import VariableUsage
from hydroxa.project.samples import SampleSheet
from hydroxa.project.schema import has_ambiguous_comma, parse_number

# Integers in a column with such a name are labels: patient 4 is not twice patient 2.
LABEL_COLUMN_PATTERN = re.compile(
    r"(.*[ _.])?(id|batch|block|patient|subject|donor|individual|animal|mouse|pair|litter|family|run|lane"
    r"|plate|flowcell|replicate|rep|group|site|centre|center)([ _.]?(id|no|number))?",
    re.IGNORECASE,
)
# Integers in a column with such a name are a quantity, unless they are nearly consecutive, like group codes.
QUANTITY_COLUMN_PATTERN = re.compile(
    r"(?<![a-z])(age|time|hour|hr|h|min|minute|day|d|week|month|year|do[sz](e|age)|conc|concentration|temp|temperature"
    r"|weight|mass|height|length|size|bmi|score|passage|duration|count|percent|dp[if]|hp[if]|[mnu][gm]|gy)s?(?![a-z])"
)
MAX_CODE_COUNT = 12  # of consecutive integers that do not start at 0 or 1; more are a measurement, such as age
MIN_WORD_LENGTH = 4  # a shorter level may be a case-sensitive code, such as the genotype Bb

type Covariate = list[str] | list[float]


def read_covariate(
    sheet: SampleSheet, column: str, *, samples: Sequence[str], usage: VariableUsage, declared_type: str | None
) -> Covariate:
    """One value for each of `samples`: strings for a factor, floats for a numeric covariate.

    `declared_type` is the column's entry in the config's `covariates`, and overrides the inference.
    """
    rows = [sheet.rows[sample] for sample in samples]
    ProblemList(
        f"{row.location}: sample '{row.cells['sample']}' has no {column}." for row in rows if column not in row.cells
    ).raise_if_any()
    texts: list[str] = [row.cells[column] for row in rows]
    if declared_type == "factor":
        return merge_spellings(texts)

    numbers = [parse_number(text) for text in texts]
    non_numeric_rows = [row for row, number in zip(rows, numbers, strict=True) if number is None]
    must_be_numeric = declared_type == "numeric" or (usage is VariableUsage.TRANSFORMED and not non_numeric_rows)
    if not must_be_numeric and _is_factor(column, texts, numbers):
        levels = merge_spellings(texts)
        _check_case_collisions(sheet.path, column, levels)
        return levels

    if non_numeric_rows:
        location, cells = non_numeric_rows[0]
        raise InputError(
            f"{location}: {column} is numeric, but '{cells[column]}' is not a number. "
            f"Correct it, or set `covariates: {{{column}: factor}}`."
        )
    _check_decimal_commas(sheet.path, column, texts)
    values = [number or 0.0 for number in numbers]  # no number is None; -0.0 becomes 0.0
    if not must_be_numeric and usage is VariableUsage.BARE and _can_be_group_codes(column, values):
        codes = format_truncated_list(f"{value:.0f}" for value in sorted(set(values)))
        raise InputError(
            f"{sheet.path}: {column} has the values {codes}, which could be codes of groups or a quantity. "
            f"Set `covariates: {{{column}: factor}}` to compare them as groups, "
            f"or `covariates: {{{column}: numeric}}` to fit a slope."
        )
    return values


def _is_factor(column: str, texts: list[str], numbers: list[float | None]) -> bool:
    """`numbers` are the parsed `texts`, with None for each non-numeric one."""
    has_label_name = bool(LABEL_COLUMN_PATTERN.fullmatch(column))
    if all(text.isdecimal() for text in texts):
        has_leading_zero = any(re.match(r"0\d", text) for text in texts)
        return has_label_name or has_leading_zero
    non_numeric_texts = {text for text, number in zip(texts, numbers, strict=True) if number is None}
    if not non_numeric_texts:
        return False
    # A few non-numeric texts among many distinct numbers are typing errors, not levels.
    distinct_number_count = len(set(numbers) - {None})
    return has_label_name or distinct_number_count <= 2 * len(non_numeric_texts)


def _can_be_group_codes(column: str, values: list[float]) -> bool:
    """Whether `values` are three or more integers that repeat like group codes. Two give the same fit either way."""
    level_count = len(set(values))
    if level_count < 3 or level_count == len(values) or not all(value.is_integer() for value in values):
        return False
    is_nearly_consecutive = max(values) - min(values) < 2 * level_count
    if is_nearly_consecutive and min(values) in (0, 1):
        return True
    if 3 * level_count > 2 * len(values):  # most values occur once
        return False
    if is_nearly_consecutive and level_count <= MAX_CODE_COUNT:
        return True
    column_words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).casefold()  # splits camelCase
    return not QUANTITY_COLUMN_PATTERN.search(column_words)


def _check_decimal_commas(path: str, column: str, texts: list[str]) -> None:
    """Raise if the commas could be thousands separators: if all look like them, or if any number has a point."""
    comma_texts = [text for text in texts if "," in text]
    if comma_texts and (all(map(has_ambiguous_comma, comma_texts)) or any("." in text for text in texts)):
        examples = format_truncated_list(comma_texts, 2)
        raise InputError(f"{path}: in {column}, the comma in {examples} is ambiguous. Use a decimal point.")


def _is_case_insensitive(level: str) -> bool:
    """Whether `level` is ordinary text, such as Control, and not a case-sensitive code, such as AaBb or aabb."""
    words = re.findall(r"[^\W\d_]+", level)
    has_regular_case = all(word in (word.lower(), word.upper(), word.capitalize()) for word in words)
    is_short_code = 0 < sum(map(len, words)) < MIN_WORD_LENGTH and level.casefold() not in ("yes", "no")
    is_allele_pairs = re.fullmatch(r"(?:([a-z])\1\W*)+", level.casefold())
    return has_regular_case and not is_short_code and not is_allele_pairs


def merge_spellings(texts: Sequence[str]) -> list[str]:
    """Give each level its first spelling in sort order. Spacing is ignored, and so is letter case except in codes."""

    def get_level_key(text: str) -> str:
        return fold_name(text) if _is_case_insensitive(text) else " ".join(text.split())

    spelling_by_key: dict[str, str] = {}
    for text in sorted(set(texts)):
        spelling_by_key.setdefault(get_level_key(text), text)
    return [spelling_by_key[get_level_key(text)] for text in texts]


def _check_case_collisions(path: str, column: str, levels: list[str]) -> None:
    spellings_by_folded = defaultdict(list)
    for level in dict.fromkeys(levels):
        spellings_by_folded[fold_name(level)].append(f"'{level}'")
    if collisions := [" and ".join(spellings) for spellings in spellings_by_folded.values() if len(spellings) > 1]:
        raise InputError(
            f"{path}: the levels {format_truncated_list(collisions)} of {column} differ only in letter case. "
            f"If they are one level, spell them identically. If not, set `covariates: {{{column}: factor}}`."
        )
