"""The count columns and footer of stored counts, which are part of the file format.

Footer keys that older files lack are NotRequired.
"""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from hydroxa.core.coordinates import Interval

# In the order of the column indices in `observations`. The opposite strand's reads show the genotype.
COUNT_COLUMNS = ("c", "total", "opposite_variant", "opposite_total")

type CountPair = list[int]  # [c, total]: the reads that show C, and all reads
type Histogram = dict[str, int]  # a count for each category; older files lack the newer categories
type MbiasCounts = list[list[list[CountPair]]]  # mates x read ends (5', 3') x cycles from that end


class EvidenceTallies(TypedDict):
    """Weighted tallies over a subsample of reads. A read is `*_informative` if it has enough bases to classify."""

    reads: int
    modification_tagged: int
    non_cpg_c: int
    non_cpg_total: int
    conversion_informative: int
    unconverted: int
    strand_informative: int
    wrong_strand: int


class AlignmentReport(TypedDict):
    """The checksum and QC tallies of one alignment file."""

    sha256: str
    deduplicated: bool  # whether the header names a program that marks or removes duplicates
    records: Histogram  # by filter status: "counted", or the first filter that the record failed
    bases: Histogram  # base calls at CpGs, by filter status
    strands: Histogram  # by OT, CTOT, OB and CTOB
    evidence: EvidenceTallies
    sketch: list[int]  # a MinHash sketch of the reads
    unpaired_mates: int
    mbias: MbiasCounts


class TableRowCounts(TypedDict):
    read: int  # all rows but those of `other_modification`
    not_cpg: int
    other_modification: NotRequired[int]


class TableReport(TypedDict):
    """The checksum and tallies of one count table."""

    sha256: str
    width: int  # in bases: 1 for single cytosines, 2 for merged CpGs
    rows: TableRowCounts
    non_cpg: CountPair
    modification: str | None  # the modification code of a bedMethyl file: "m", "h" or "C"


class SourceFileMetadata(TypedDict):
    """One counted file: its `Source`, followed by its `AlignmentReport` or its `TableReport`."""

    path: str
    format: str
    options: Mapping[str, object]
    controls_only: bool
    sha256: str

    # Alignment files only. All of them have `records`.
    deduplicated: NotRequired[bool]
    records: NotRequired[Histogram]
    bases: NotRequired[Histogram]
    strands: NotRequired[Histogram]
    evidence: NotRequired[EvidenceTallies]
    sketch: NotRequired[list[int]]
    unpaired_mates: NotRequired[int]
    mbias: NotRequired[MbiasCounts]

    # Count tables only. All of them have `rows`.
    width: NotRequired[int]
    rows: NotRequired[TableRowCounts]
    non_cpg: NotRequired[CountPair]
    modification: NotRequired[str | None]

    # The workflow adds these, to identify a large file without reading all of it.
    size: NotRequired[int]
    content_id: NotRequired[str]


class ReferenceMetadata(TypedDict):
    path: str
    sha256: NotRequired[str]  # unknown in counting version 1


class Provenance(TypedDict, total=False):
    """The keys that the workflow adds. A footer without them is of counting version 1."""

    counting_version: int
    references: dict[str, ReferenceMetadata]  # by config key: "reference" and "control_reference"


class CountsMetadata(Provenance):
    format_version: int
    hydroxa: str  # the version that wrote the file
    reference: str | None  # the path of the genome's FASTA file
    contigs: list[str]
    lengths: list[int] | None  # of the contigs; None without a reference
    width: int  # 2 if an input has merged CpGs, else 1
    controls: Sequence[Interval]  # JSON has no tuples, so each is a list when read
    files: list[SourceFileMetadata]
    non_cpg: CountPair  # summed over the files that are not `controls_only`
    first_keys: list[int]  # of each row group; an empty one has that of the next, or MAX_KEY if there is none
    depths: list[int]  # the number of rows outside control regions, indexed by `total`; the last bin is open-ended
    cpg: CountPair  # summed over the rows outside control regions
