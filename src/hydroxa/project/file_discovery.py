"""Selection of input files from a directory tree, such that each read is in exactly one selected file."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from hydroxa.core.errors import format_truncated_list
from hydroxa.io.checksums import ChecksumCache, find_copies
from hydroxa.project.file_names import LANE_PATTERN, get_file_stem, remove_lane, remove_sample_number
from hydroxa.project.formats import ALIGNMENT_FORMATS, infer_format

log = logging.getLogger("hydroxa")


class FileSelection(NamedTuple):
    path_by_name: dict[str, Path]  # the name is the file stem, prefixed by its directories if it is not unique
    skip_reasons: dict[Path, str]


def select_input_files(directory: Path) -> FileSelection:
    paths_by_stem = defaultdict(list)
    skip_reasons: dict[Path, str] = {}
    generic_paths = []
    for path in sorted(_find_input_files(directory)):
        if infer_format(path) in ("bedmethyl", "hydroxa"):
            generic_paths.append(path)
        elif re.search(r"_CH[GH]\.|ambig|unmapped", path.name):
            skip_reasons[path] = "it has no uniquely aligned CpG calls"
        else:
            paths_by_stem[get_file_stem(path)].append(path)
    if generic_paths:
        log.warning(
            "Skipped %s: .bed and .tsv files are often not counts. List any that are.",
            format_truncated_list(generic_paths, 3),
        )

    path_by_name = {}
    for stem, paths in paths_by_stem.items():
        preferred_name = min(paths, key=_rank_file).name
        preferred_paths = [path for path in paths if path.name == preferred_name]
        for path in paths:
            if path.name != preferred_name:
                skip_reasons[path] = f"{preferred_paths[0]} has the same reads"
            elif len(preferred_paths) == 1:
                path_by_name[stem] = path
            else:
                path_by_name["_".join([*path.relative_to(directory).parent.parts, stem])] = path

    skip_reasons |= _find_redundant_lane_files(path_by_name)
    remaining_paths = [str(path) for path in path_by_name.values() if path not in skip_reasons]
    for copy, original in find_copies(remaining_paths, ChecksumCache()):
        skip_reasons[Path(copy)] = f"it is a copy of {original}"
    return FileSelection({name: path for name, path in path_by_name.items() if path not in skip_reasons}, skip_reasons)


def _find_input_files(directory: Path) -> Iterator[Path]:
    """Yield the files of any known format, except hidden ones and those in Nextflow's `work` directory."""
    for parent, subdirectory_names, file_names in directory.walk():
        subdirectory_names[:] = [name for name in subdirectory_names if name != "work" and not name.startswith(".")]
        for name in file_names:
            if infer_format(name) and not name.startswith("."):
                yield parent / name


def _rank_content(path: Path) -> tuple[bool, bool]:
    """A sort key: alignments before count tables, and then deduplicated files before others."""
    is_table = infer_format(path) not in ALIGNMENT_FORMATS
    has_duplicates = not re.search("dedup|markdup", path.name)
    return is_table, has_duplicates


def _rank_file(path: Path) -> tuple[tuple[bool, bool], bool, bool, str]:
    """A sort key for files with the same stem, in which the preferred file is first."""
    is_bedgraph = infer_format(path) == "methyldackel"
    is_unsorted = "sorted" not in path.name
    return _rank_content(path), is_bedgraph, is_unsorted, path.name


def _find_redundant_lane_files(path_by_name: Mapping[str, Path]) -> dict[Path, str]:
    """For each library with both lane files and a merged file, the skip reasons of whichever ranks later."""
    lanes_by_library = defaultdict(list)
    merged_by_library = {}
    for name, path in path_by_name.items():
        if LANE_PATTERN.search(name):
            lanes_by_library[remove_lane(name)].append(path)
        else:
            merged_by_library[name] = path
    skip_reasons: dict[Path, str] = {}
    for library, lane_paths in lanes_by_library.items():
        # A merged file is often named without Illumina's sample number.
        merged_path = merged_by_library.get(library) or merged_by_library.get(remove_sample_number(library))
        if merged_path is None:
            continue
        if _rank_content(merged_path) <= min(map(_rank_content, lane_paths)):
            skip_reasons |= dict.fromkeys(lane_paths, f"it is a lane of {merged_path}")
        else:
            skip_reasons[merged_path] = f"it has the reads of the lanes {format_truncated_list(lane_paths, 2)}"
    return skip_reasons
