"""The formats of a library's files, and their inference from file names."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from hydroxa.core.errors import InputError
from hydroxa.runtime.installation import PathLike

if TYPE_CHECKING:
    from hydroxa.project.libraries import Source

ALIGNMENT_FORMATS = ("bam", "cram", "sam")
DEDUPLICATION_PATTERN = re.compile("dedup|markdup|rmdup|samblaster|dupsifter", re.IGNORECASE)

# A regular expression for the end of the file name. The first format that matches is used.
SUFFIX_PATTERN_BY_FORMAT = {
    "bam": r"\.bam",
    "cram": r"\.cram",
    "sam": r"\.sam",
    "methyldackel": r"\.bedgraph|\.bg|\.zero\.cov",
    "cov": r"\.cov(\.txt|\.tsv)?",
    "cytosine_report": r"(cpg|cx|cytosine)_report(\.txt|\.tsv)?",
    "methylkit": r"\.methylkit(\.txt)?",
    "dnmtools": r"\.meth|\.counts|\.sym",
    "bedmethyl": r"\.bed|\.bedmethyl",
    "hydroxa": r"\.tsv",
}
TABLE_FORMATS = tuple(name for name in SUFFIX_PATTERN_BY_FORMAT if name not in ALIGNMENT_FORMATS)


def infer_format(path: PathLike) -> str | None:
    name = re.sub(r"\.b?gz$", "", str(path).lower())
    for file_format, suffix_pattern in SUFFIX_PATTERN_BY_FORMAT.items():
        if re.search(f"({suffix_pattern})$", name):
            return file_format
    return None


def resolve_format(path: PathLike, declared_format: str | None = None) -> str:
    if file_format := declared_format or infer_format(path):
        return file_format
    raise InputError(
        f"{path}: cannot infer the format from the file name. "
        f"Set `format`: for a table, one of {', '.join(TABLE_FORMATS)}."
    )


def is_named_deduplicated(sources: Iterable[Source]) -> bool:
    """Whether the file name of every lane of a library indicates that duplicates were marked or removed."""
    return all(
        DEDUPLICATION_PATTERN.search(Path(source["path"]).name) for source in sources if not source["controls_only"]
    )
