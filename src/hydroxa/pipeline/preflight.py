"""Fast validation of a project's input files, before any job starts."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from hydroxa.core.errors import ProblemList
from hydroxa.io.files import require_file
from hydroxa.pipeline.copies import iter_repeated_read_problems
from hydroxa.pipeline.count_plan import CountPlan, get_reference_paths, is_demo
from hydroxa.pipeline.stan_limit import check_stan_cost
from hydroxa.pipeline.stan_request import get_site_bed
from hydroxa.project.controls import list_control_intervals
from hydroxa.project.formats import ALIGNMENT_FORMATS
from hydroxa.project.libraries import Source
from hydroxa.project.project import Project, check_design, load_project
lazy from hydroxa.counting.consistency import check_libraries
lazy from hydroxa.counting.headers import check_contigs, read_header
lazy from hydroxa.counting.masks import check_interval_count, map_intervals, map_mask, read_bed, read_mask
lazy from hydroxa.counting.reference import read_contig_lengths, require_control_contigs
lazy from hydroxa.counting.store import StoredCounts, open_stores
lazy from hydroxa.counting.table_reader import CountTableReader

type ContigLengths = dict[str, int]

# Files of these sizes or larger are validated only by the job that reads them.
FASTA_SIZE_LIMIT_BYTES = 50_000_000
MASK_SIZE_LIMIT_BYTES = 5_000_000
TABLE_PREFIX_BYTES = 1 << 16  # the part of a count table that is validated


def check_project(config: Mapping[str, object]) -> tuple[Project, CountPlan]:
    """Load the project from an unresolved `config`. Raise one InputError with every problem found before counting."""
    problems = ProblemList()
    project = load_project(config, problems)
    check_design(project, problems)
    count_plan = CountPlan(project, problems)

    uncounted_libraries = [] if is_demo(project) else count_plan.uncounted_libraries
    if uncounted_libraries:
        contig_lengths = _read_reference_lengths(project, problems)
        _check_uncounted_libraries(project, uncounted_libraries, contig_lengths=contig_lengths, problems=problems)
    else:
        contig_lengths = _read_stored_lengths(count_plan)
    problems.extend(iter_repeated_read_problems(project, set(uncounted_libraries), count_plan.checksums))

    genome_lengths = contig_lengths if "reference" in project.config else None
    for path in _list_bed_paths(project):
        with problems.collect_errors():
            _check_bed(project, path, genome_lengths=genome_lengths, problems=problems)
    if mask_path := project.config["variants"].get("mask"):
        with problems.collect_errors():
            _check_mask(mask_path, genome_lengths)
    if genome_lengths:
        problems.extend(_describe_unknown_contigs(project, genome_lengths))
    problems.extend(_describe_paths_with_braces(project))
    problems.raise_if_any()

    if not is_demo(project):
        check_stan_cost(project, count_plan)
    return project, count_plan


def check_stored_counts(project: Project, count_plan: CountPlan) -> None:
    """Apply the checks that a run makes when it first reads counts to the libraries that are already counted."""
    if libraries := list(count_plan.match_by_library):
        stores = open_stores([count_plan.get_match_path(library) for library in libraries])
        library_metadata = [project.libraries[library].metadata for library in libraries]
        merges_strands = "reference" in project.config and project.config["strands"] == "merged"
        check_libraries(stores, library_metadata, merges_strands=merges_strands)


def _read_reference_lengths(project: Project, problems: ProblemList) -> ContigLengths | None:
    """The contigs of the reference and the control reference, combined as in counting; None if either is unknown."""
    contig_lengths: ContigLengths = {}
    is_complete = True
    for path in get_reference_paths(project).values():
        file_lengths = None
        with problems.collect_errors():
            file_lengths = _read_fasta_lengths(path)
        if file_lengths is None:
            is_complete = False
        else:
            contig_lengths |= file_lengths
    return contig_lengths if is_complete else None


def _read_fasta_lengths(path: str) -> ContigLengths | None:
    """None for a large file without a current .fai index. Its contigs are compared just before counting."""
    require_file(path)
    fasta_status = Path(path).stat()
    if fasta_status.st_size < FASTA_SIZE_LIMIT_BYTES:
        return read_contig_lengths(path)
    index_path = Path(f"{path}.fai")
    if index_path.is_file() and index_path.stat().st_mtime >= fasta_status.st_mtime:
        rows = (line.split() for line in index_path.read_text().splitlines())
        return {fields[0]: int(fields[1]) for fields in rows if fields}
    return None


def _read_stored_lengths(count_plan: CountPlan) -> ContigLengths | None:
    """None if no library is counted, or if the counts have no reference."""
    library = next(iter(count_plan.match_by_library), None)
    if library is None:
        return None
    metadata = StoredCounts(count_plan.get_match_path(library)).metadata
    return dict(zip(metadata["contigs"], metadata["lengths"], strict=True)) if metadata["lengths"] else None


def _check_uncounted_libraries(
    project: Project, libraries: list[str], *, contig_lengths: ContigLengths | None, problems: ProblemList
) -> None:
    if contig_lengths and "reference" in project.config:
        with problems.collect_errors():
            controls = list_control_intervals(project.controls)
            require_control_contigs(project.config["reference"], controls, list(contig_lengths))
    for library in libraries:
        for source in project.libraries[library].sources:
            with problems.collect_errors():
                _check_source(project, source, contig_lengths)


def _check_source(project: Project, source: Source, contig_lengths: ContigLengths | None) -> None:
    if source["format"] not in ALIGNMENT_FORMATS:
        CountTableReader(source["path"], source["format"], block_bytes=TABLE_PREFIX_BYTES).check_first_block()
        return
    header = read_header(source["path"])
    if contig_lengths:
        reference_description = " or ".join(get_reference_paths(project).values())
        check_contigs(
            source["path"],
            header_lengths=header.contigs,
            reference_path=reference_description,
            reference_lengths=contig_lengths,
        )


def _list_bed_paths(project: Project) -> list[str]:
    return [path for path in (project.config["regions"].get("bed"), get_site_bed(project.config["stan"])) if path]


def _check_bed(project: Project, path: str, *, genome_lengths: ContigLengths | None, problems: ProblemList) -> None:
    rows = read_bed(path)
    if not rows:
        problems.append(f"{path}: has no intervals.")
    if genome_lengths:
        interval_count = len(
            map_intervals(path, rows, contigs=list(genome_lengths), lengths=list(genome_lengths.values())).low
        )
    else:
        interval_count = len(rows)
    if path == project.config["regions"].get("bed") and project.config["contrasts"]:
        check_interval_count(path, interval_count, len(project.libraries))


def _check_mask(path: str, genome_lengths: ContigLengths | None) -> None:
    require_file(path)
    if Path(path).stat().st_size < MASK_SIZE_LIMIT_BYTES:
        ranges, metadata = read_mask(path)
        if genome_lengths:
            map_mask(ranges, metadata, contigs=list(genome_lengths), lengths=list(genome_lengths.values()))


def _describe_unknown_contigs(project: Project, genome_lengths: ContigLengths) -> Iterator[str]:
    contig_config = project.config["contigs"]
    for key, contigs in (("sex", contig_config["sex"]), ("mitochondrial", contig_config["mitochondrial"])):
        for contig in contigs:
            if contig not in genome_lengths:
                yield f"contigs.{key}: the reference has no contig '{contig}'."


def _describe_paths_with_braces(project: Project) -> Iterator[str]:
    input_paths = [source["path"] for library in project.libraries.values() for source in library.sources]
    input_paths += get_reference_paths(project).values()
    input_paths += _list_bed_paths(project)
    if mask_path := project.config["variants"].get("mask"):
        input_paths.append(mask_path)
    for path in input_paths:
        if "{" in path or "}" in path:
            yield f"{path}: Snakemake does not accept a path with braces. Rename it, or link to it."
