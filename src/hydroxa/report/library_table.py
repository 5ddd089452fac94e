"""The report's table of libraries, which is also the section for MultiQC."""

import html
import json
from collections.abc import Sequence

import pandas as pd

from hydroxa.core.assays import STATES
from hydroxa.io.escaping import escape_formula
from hydroxa.qc.metrics import LibraryMetrics

READOUT_COLUMNS = tuple(f"readout_{state}" for state in STATES)
# MultiQC shows one decimal by default.
MULTIQC_FORMATS = frozendict(
    {**dict.fromkeys(READOUT_COLUMNS, "{:.4f}"), "non-CpG C %": "{:.2f}", "cytosines": "{:,.0f}"}
)


def build_library_table(
    libraries: Sequence[LibraryMetrics], calibration: pd.DataFrame, flags: pd.DataFrame
) -> pd.DataFrame:
    """`calibration` is calibration.tsv and `flags` is qc.tsv. A column with no values is omitted."""
    table = calibration[["library", "assay", *READOUT_COLUMNS]].copy()
    cpg = pd.DataFrame([library["cpg"] for library in libraries], columns=["c", "total"])
    non_cpg = pd.DataFrame([library["non_cpg"] for library in libraries], columns=["c", "total"])
    records = pd.DataFrame([library.get("records", {"counted": 0}) for library in libraries])
    table["cytosines"] = [sum(library["depths"][1:]) for library in libraries]
    table["mean depth"] = cpg.total / table.cytosines
    table["non-CpG C %"] = 100 * non_cpg.c / non_cpg.total
    table["records counted %"] = 100 * records.counted / records.sum(axis=1)
    flag_names = flags.groupby("library").flag.agg(lambda names: ", ".join(dict.fromkeys(names)))
    table["flags"] = table.library.map(flag_names).fillna("")
    return table.dropna(axis=1, how="all")


def format_multiqc_section(table: pd.DataFrame) -> str:
    """MultiQC's custom content, as JSON."""
    escaped = table.assign(**{name: table[name].map(_escape_for_multiqc) for name in ("library", "assay")})
    section = {
        "id": "hydroxa",
        "section_name": "Hydroxa",
        "plot_type": "table",
        "pconfig": {"id": "hydroxa_libraries"},
        "headers": {
            name: {"format": MULTIQC_FORMATS[name]} if name in MULTIQC_FORMATS else {"title": name}
            for name in table.columns[1:]
        },
        "data": json.loads(escaped.set_index("library").to_json(orient="index")),
    }
    return json.dumps(section)


def _escape_for_multiqc(text: str) -> str:
    """MultiQC inserts text into its page as markup, and truncates a name at a slash."""
    return html.escape(escape_formula(text), quote=False).replace("/", "&#47;")
