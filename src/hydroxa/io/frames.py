"""Reading of result tables into pandas."""

import io
import re

import pandas as pd

from hydroxa.core.assays import MARKS
from hydroxa.io.escaping import unescape_formula
from hydroxa.runtime.installation import PathLike

TEXT_COLUMNS = ("chrom", "strand", "library", "sample", "assay", "name")
ESCAPED_COLUMNS = ("library", "sample", "assay", "name", "detail")
# pandas infers integers for a column of whole numbers, and objects for one with no rows.
FLOAT_COLUMN_PATTERN = re.compile(rf"(level|delta|low|high|q|p)(_({'|'.join(MARKS)}))?|log10_bf|removed|rhat")
INTEGER_COLUMN_PATTERN = re.compile(r"start|end|sites|conflicts|.+_(c|total)")


def read_table(source: PathLike | io.StringIO) -> pd.DataFrame:
    """Read a TSV file. Ids, even `007` and `NA`, are read as text, and `escape_formula` is reversed."""
    table = pd.read_csv(
        source, sep="\t", dtype=dict.fromkeys(TEXT_COLUMNS, "str"), keep_default_na=False, na_values=["NA"]
    )
    table = table.fillna(dict.fromkeys(TEXT_COLUMNS, "NA")).rename(columns=unescape_formula)
    for column in table.columns.intersection(ESCAPED_COLUMNS):
        table[column] = table[column].map(unescape_formula).astype("str")
    return table


def set_column_types(table: pd.DataFrame) -> pd.DataFrame:
    """Gives the columns of a table of levels or calls the same types whichever rows it has."""
    types = dict.fromkeys(table.columns.intersection(["status", "mark", "method"]), "str")
    types |= {column: "float64" for column in table if FLOAT_COLUMN_PATTERN.fullmatch(str(column))}
    types |= {column: "int64" for column in table if INTEGER_COLUMN_PATTERN.fullmatch(str(column))}
    return table.astype(types)
