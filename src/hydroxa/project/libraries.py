"""The library sheet: the files of each library, and the options with which each file is counted."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict, cast

from hydroxa.core.assays import STATES, Assay, find_assay
from hydroxa.core.errors import InputError, ProblemList, suggest_id
from hydroxa.core.libraries import (
    LibraryMetadata,
    LibraryNamer,
    add_known_readouts,
    make_library_metadata,
    sort_libraries,
)
from hydroxa.core.names import NameIndex
from hydroxa.project.config_types import Config, SourceOptions
from hydroxa.project.formats import ALIGNMENT_FORMATS, resolve_format
from hydroxa.project.samples import SampleSheet
from hydroxa.project.schema import Schema, load_schema
from hydroxa.project.sheets import SheetRow, read_sheet


class Source(TypedDict):
    """One file to count. It is JSON-serializable, so that the workflow can detect changes to it."""

    path: str
    format: str
    options: SourceOptions
    controls_only: bool  # the file is from the `control_path` column


@dataclass
class Library:
    metadata: LibraryMetadata
    sources: list[Source] = field(default_factory=list)
    known_readouts: dict[str, float] = field(default_factory=dict)  # by state, from the `readout_*` columns


def read_libraries(
    config: Config, *, sample_sheet: SampleSheet, assays: Mapping[str, Assay], problems: ProblemList
) -> tuple[dict[str, Library], dict[str, str]]:
    """Return the libraries that are not excluded, by name; and the assay of every library, excluded or not.

    Libraries are sorted by sample, assay and name, so their order does not depend on the order of the sheets' rows.
    """
    _, rows = read_sheet(config["libraries"], _build_library_schema(config), problems)
    sample_index = NameIndex(sample_sheet.rows)
    listed_samples = set()
    namer = LibraryNamer()
    libraries: dict[str, Library] = {}
    assay_by_library: dict[str, str] = {}
    location_by_path: dict[Path, str] = {}
    for row in rows:
        with problems.collect_errors():
            unknown_sample_message = f"{row.location}: sample '{row.cells['sample']}' is not in {sample_sheet.path}."
            sample = sample_index.find(row.cells["sample"], unknown_sample_message, suggest_id)
            listed_samples.add(sample)
            assay = find_assay(row.cells["assay"], assays, row.location)
            name = row.cells.get("library") or namer.generate_name(sample, assay)
            assay_by_library[name] = assay
            if row.cells["exclude"]:
                continue
            metadata = make_library_metadata(name, sample=sample, assay=assay, assays=assays)
            library = libraries.setdefault(name, Library(metadata))
            if library.metadata != metadata:
                raise InputError(f"{row.location}: the lanes of library '{name}' differ in sample or assay.")
            add_known_readouts(library.known_readouts, row.cells, library=metadata, location=row.location)
            _add_sources(library, row, config=config, location_by_path=location_by_path)

    if not problems:
        for sample, row in sample_sheet.rows.items():
            if sample not in listed_samples:
                problems.append(f"{row.location}: sample '{sample}' has no row in {config['libraries']}.")
        if not libraries:
            problems.append(f"{config['libraries']}: has no library in use.")
    ordered = sort_libraries((library.metadata for library in libraries.values()), assays)
    return {metadata["library"]: libraries[metadata["library"]] for metadata in ordered}, assay_by_library


def _build_library_schema(config: Config) -> Schema:
    """The sheet's schema, plus a column for each key of the config's `counting`, with that key's value as default."""
    schema = load_schema("libraries")
    counting_properties = load_schema("config")["properties"]["counting"]["properties"]
    counting_values: Mapping[str, object] = config["counting"]
    counting_columns = {
        key: subschema | {"default": counting_values[key]} for key, subschema in counting_properties.items()
    }
    return schema | {"properties": schema["properties"] | counting_columns}


def _add_sources(library: Library, row: SheetRow, *, config: Config, location_by_path: dict[Path, str]) -> None:
    """Add the row's files to `library`, and record them in `location_by_path`, which detects a repeated file."""
    for column in ("path", "control_path"):
        if column not in row.cells:
            continue
        source = _build_source(row, column, config=config, metadata=library.metadata)
        if source["controls_only"] and source in library.sources:
            continue  # lanes can share one file of controls
        resolved_path = Path(source["path"]).resolve()
        if first_location := location_by_path.get(resolved_path):
            raise InputError(f"{row.location}: {source['path']} is already listed at {first_location}.")
        location_by_path[resolved_path] = row.location
        library.sources.append(source)


def _build_source(row: SheetRow, column: str, *, config: Config, metadata: LibraryMetadata) -> Source:
    """`column` is `path` or `control_path`."""
    location, cells = row
    path = str(Path(cells[column]).expanduser())
    controls_only = column == "control_path"
    retains_unmodified_c = metadata["ideal"][STATES.index("C")] == 1  # as in TAPS
    try:
        file_format = resolve_format(path, None if controls_only else cells.get("format"))
    except InputError as error:
        raise InputError(f"{location}: {error}") from None
    if controls_only and "controls" not in config:
        raise InputError(f"{location}: control_path is set, but the config has no `controls` sheet.")

    if file_format in ALIGNMENT_FORMATS:
        has_reference = "reference" in config or (controls_only and "control_reference" in config)
        if not has_reference:
            raise InputError(f"{location}: {path} contains alignments, so the config needs a `reference`.")
        if cells.get("inverted") and not controls_only:
            raise InputError(f"{location}: `inverted` is for count tables; alignments contain the bases themselves.")
        options = cast(SourceOptions, {key: cells[key] for key in config["counting"]})
        if retains_unmodified_c:
            options["min_conversion_efficiency"] = 0
    else:
        if retains_unmodified_c and file_format != "hydroxa" and "inverted" not in cells:
            raise InputError(
                f"{location}: a {metadata['assay']} table may use either convention, so "
                f"`inverted` must be stated for {path}: yes if its methylated column counts T, "
                "as TAPS-aware callers write it, or no if that column counts C."
            )
        if config["strands"] == "separate" and re.search(r"\.sym(\.b?gz)?$", path, re.IGNORECASE):
            raise InputError(f"{location}: {path} has merged CpGs, which `strands: separate` cannot split.")
        options = SourceOptions(inverted=cells.get("inverted", False))
    return Source(path=path, format=file_format, options=options, controls_only=controls_only)
