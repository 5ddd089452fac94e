"""Drafting of config/ from a directory of alignments or count tables, such as nf-core/methylseq's output."""

import csv
import io
import json
import logging
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from hydroxa.core.assays import ASSAYS, find_assay
from hydroxa.core.coordinates import sort_naturally
from hydroxa.core.errors import InputError, format_truncated_list
from hydroxa.io.files import require_file
from hydroxa.project.file_discovery import select_input_files
from hydroxa.project.file_names import LANE_PATTERN, remove_lane, remove_sample_number
from hydroxa.project.formats import ALIGNMENT_FORMATS, infer_format

# Group 1 is a token that could name an assay. It is in a lookahead, so matches can overlap, as ox-BS and BS do.
ASSAY_TOKEN_PATTERN = re.compile(
    r"(?:^|(?<=[._\d-]))(?=((?:ox[-_]?)?[a-z]+(?:[-_]?beta)?(?:[-_]?seq)?)(?:$|[._-]))", re.IGNORECASE
)
ASSAY_SYNONYMS = {"wgbs": "BS", "rrbs": "BS", "ox": "oxBS", "oxwgbs": "oxBS", "oxrrbs": "oxBS"}
NAME_SEPARATORS = "._-"

log = logging.getLogger("hydroxa")


class _LibraryRow(NamedTuple):
    """A row of libraries.tsv."""

    sample: str
    assay: str  # empty if unknown
    path: str
    library: str  # empty unless the file is a lane


class _AssayToken(NamedTuple):
    assay: str
    start: int
    end: int


def draft_project(
    templates: Mapping[str, str], *, input_directory: Path, project_directory: Path, reference: str | None
) -> dict[str, str]:
    """The text of each file of config/, by file name. `templates` has the bundled files in the same form.

    A cell that the file names do not determine is left empty.
    """
    path_by_name, skip_reasons = select_input_files(input_directory)
    for path, reason in skip_reasons.items():
        log.warning("Skipped %s: %s.", path, reason)
    if not path_by_name:
        raise InputError(f"{input_directory}: has no BAM, CRAM or SAM files and no count tables.")

    rows = _draft_library_rows(path_by_name, project_directory)
    if paths_without_assay := [row.path for row in rows if not row.assay]:
        log.warning("Fill in the assay in libraries.tsv for %s.", format_truncated_list(paths_without_assay, 3))

    if reference:
        require_file(reference)
        reference_line = f"reference: {json.dumps(_format_project_path(Path(reference), project_directory))}"
    elif any(infer_format(path) in ALIGNMENT_FORMATS for path in path_by_name.values()):
        log.warning("Set `reference` in config.yaml to the FASTA file that the reads were aligned to.")
        reference_line = "reference: genome.fa"
    else:
        reference_line = "# reference: genome.fa"

    samples = dict.fromkeys(row.sample for row in rows)
    return {
        "config.yaml": _draft_config(templates["config.yaml"], reference_line),
        "samples.tsv": _format_tsv([("sample", "group"), *((sample, "") for sample in samples)]),
        "libraries.tsv": _format_tsv([_LibraryRow._fields, *rows]),
        "controls.tsv": _disable_lines(templates["controls.tsv"], "lambda|pUC19|hmC"),
    }


def _draft_library_rows(path_by_name: Mapping[str, Path], project_directory: Path) -> list[_LibraryRow]:
    rows = []
    for name in sort_naturally(path_by_name):
        path = path_by_name[name]
        sample, assay = _infer_sample_and_assay(remove_lane(name), path.parent.name)
        library = remove_lane(name) if LANE_PATTERN.search(name) else ""
        rows.append(_LibraryRow(sample, assay, _format_project_path(path, project_directory), library))

    # Illumina numbers each library, so S1 and S2 may be one sample. Keep the numbers only if they distinguish samples.
    unnumbered_rows = [row._replace(sample=remove_sample_number(row.sample)) for row in rows]
    pair_count = len({(row.sample, row.assay) for row in rows})
    unnumbered_pair_count = len({(row.sample, row.assay) for row in unnumbered_rows})
    return unnumbered_rows if unnumbered_pair_count == pair_count else rows


def _infer_sample_and_assay(name: str, directory_name: str) -> tuple[str, str]:
    """The assay is the only assay token in `name`, or else the only one in `directory_name`, or else empty."""
    if token := _find_unique_assay_token(name):
        sample = (name[: token.start].rstrip(NAME_SEPARATORS) + name[token.end :]).strip(NAME_SEPARATORS)
        return sample or directory_name, token.assay
    if token := _find_unique_assay_token(directory_name):
        return name or directory_name, token.assay
    return name, ""


def _find_unique_assay_token(text: str) -> _AssayToken | None:
    tokens: list[_AssayToken] = []
    for match in ASSAY_TOKEN_PATTERN.finditer(text):
        if tokens and match.start() < tokens[-1].end:
            continue
        try:
            assay = find_assay(ASSAY_SYNONYMS.get(match[1].lower(), match[1]), ASSAYS, "")
        except InputError:
            continue
        tokens.append(_AssayToken(assay, match.start(), match.end(1)))
    return tokens[0] if len(tokens) == 1 else None


def _draft_config(template: str, reference_line: str) -> str:
    """Adapt the demo's config: remove its comments about the demo, and disable its controls, design and contrasts."""
    text = re.sub(r"^# As shipped.*\n| This one name.*", "", template, flags=re.MULTILINE)
    text = re.sub(r"^reference:.*", lambda _: reference_line, text, flags=re.MULTILINE)
    text = _disable_lines(text, "controls:|design:|contrasts:|  treated:|  # ageing")
    text = text.replace("sites: 20", "sites: 100")
    return text.replace("Delete the line if there are none.", "Edit the sheet first.")


def _disable_lines(text: str, prefix_pattern: str) -> str:
    """Comment out the lines that start with a match of `prefix_pattern`."""
    return re.sub(f"^(?={prefix_pattern})", "# ", text, flags=re.MULTILINE)


def _format_project_path(path: Path, project_directory: Path) -> str:
    """An absolute path unchanged, or a relative one as relative to the project. A link to a file is not followed."""
    if path.is_absolute():
        return str(path)
    return os.path.relpath(path.parent.resolve() / path.name, project_directory.resolve())


def _format_tsv(rows: Iterable[Iterable[str]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="\t", lineterminator="\n").writerows(rows)
    return buffer.getvalue()
