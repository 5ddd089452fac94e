"""Removal of the suffixes that sequencers and upstream pipelines add to a library's name in its file names."""

import re
from pathlib import Path

from hydroxa.project.formats import SUFFIX_PATTERN_BY_FORMAT, infer_format
from hydroxa.runtime.installation import PathLike

# Added by trimmers, aligners and methylation callers.
TOOL_SUFFIX_PATTERN = re.compile(
    r"([._]((R?1_)?val_1|R1_001|trimmed|bismark(_bt2|_hisat2)?|pe|se"
    r"|deduplicated|dedup|markdup|sorted|merged|multiple|CpG|zero))+$",
    re.IGNORECASE,
)
LANE_PATTERN = re.compile(r"[._-](L\d{3}|[Ll]ane_?\d+)(?=$|[._-])")


def get_file_stem(path: PathLike) -> str:
    """The file name without the suffixes of its format and of upstream tools."""
    name = Path(path).name
    file_format = infer_format(path)
    format_suffix = SUFFIX_PATTERN_BY_FORMAT[file_format] if file_format else ""
    stem = re.sub(rf"\.?({format_suffix})(\.b?gz)?$", "", name, flags=re.IGNORECASE)
    stem = TOOL_SUFFIX_PATTERN.sub("", stem)
    # deduplicate_bismark --multiple names the merge of several lanes after the first lane.
    return remove_lane(stem) if ".multiple." in name else stem


def remove_lane(name: str) -> str:
    return LANE_PATTERN.sub("", name)


def get_library_stem(path: PathLike) -> str:
    """The file stem without its lane, which all lanes of a library share."""
    return remove_lane(get_file_stem(path))


def is_lane(path: PathLike) -> bool:
    return bool(LANE_PATTERN.search(get_file_stem(path)))


def remove_sample_number(name: str) -> str:
    """Remove Illumina's trailing sample number, such as _S1."""
    return re.sub(r"(?<=.)_S\d+$", "", name)
