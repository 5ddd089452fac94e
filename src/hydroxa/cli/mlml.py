"""`hydroxa mlml`: estimate one sample's levels from count tables, with Hydroxa's options or those of dnmtools."""

import argparse
from typing import NamedTuple

from hydroxa.cli.arguments import Subparsers, add_command, check_output_paths
from hydroxa.core.errors import InputError
from hydroxa.project.formats import TABLE_FORMATS, resolve_format
lazy from hydroxa.pipeline.dnmtools_command import run_dnmtools_mlml
lazy from hydroxa.pipeline.mlml_command import CountTable, run_mlml


class _TableFlags(NamedTuple):
    native: str
    dnmtools: tuple[str, str]


TABLE_FLAGS_BY_ASSAY = {
    "BS": _TableFlags("--bs", ("-u", "-bsseq")),
    "oxBS": _TableFlags("--oxbs", ("-m", "-oxbsseq")),
    "TAB": _TableFlags("--tab", ("-h", "-tabseq")),
}


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "mlml",
        handler=run_command,
        description="Estimate 5mC and 5hmC from one sample's count tables, with ideal read-outs.",
        add_help=False,  # -h is dnmtools' option for the TAB table
    )
    parser.add_argument("--help", action="help", help="show this help message and exit")
    group = parser.add_argument_group("as dnmtools mlml", "With these, input and output have dnmtools' formats.")
    for assay, flags in TABLE_FLAGS_BY_ASSAY.items():
        parser.add_argument(flags.native, dest=f"native_{assay}", metavar="F", help=f"the {assay} count table")
        group.add_argument(*flags.dnmtools, dest=f"dnmtools_{assay}", metavar="F", help=f"{assay} counts")
    group.add_argument("-M", "-outm", dest="output_5mc", metavar="F", help="also write 5mC as a count file")
    group.add_argument("-H", "-outh", dest="output_5hmc", metavar="F", help="also write 5hmC as a count file")
    group.add_argument("-t", "-tolerance", type=float, metavar="X", help="ignored: levels are always at the maximum")
    group.add_argument("-v", "-verbose", action="store_true", help="ignored")
    parser.add_argument(
        "-o", "-output", "--output", metavar="OUT", default="/dev/stdout", help="a table; .gz makes it indexed BGZF"
    )
    parser.add_argument("--format", choices=TABLE_FORMATS, help="of the tables (default: inferred from the file names)")
    parser.add_argument("--reference", metavar="FASTA", help="sum the two strands of this reference's CpGs")
    parser.add_argument("--intervals", action="store_true", help="add 95%% profile-likelihood intervals")
    parser.add_argument("--presence", action="store_true", help="add a p-value for the presence of 5hmC")
    parser.add_argument(
        "-a", "-alpha", "--alpha", type=float, default=0.05, help="level of the test for conflicts (default 0.05)"
    )


def run_command(args: argparse.Namespace) -> None:
    native_paths = _get_table_paths(args, "native")
    dnmtools_paths = _get_table_paths(args, "dnmtools")
    if bool(native_paths) == bool(dnmtools_paths):
        raise InputError("Give the count tables as --bs, --oxbs and --tab, or else as -u, -m and -h.")
    if not 0 < args.alpha < 1:
        raise InputError("--alpha must lie between 0 and 1.")
    check_output_paths(
        outputs=[args.output, args.output_5mc, args.output_5hmc],
        inputs=[*native_paths.values(), *dnmtools_paths.values(), args.reference],
    )
    if native_paths:
        tables = {assay: CountTable(path, resolve_format(path, args.format)) for assay, path in native_paths.items()}
    else:
        tables = {assay: CountTable(path, args.format or "dnmtools") for assay, path in dnmtools_paths.items()}

    has_native_options = args.reference or args.intervals or args.presence
    has_dnmtools_options = args.output_5mc or args.output_5hmc
    if native_paths and not has_dnmtools_options:
        run_mlml(
            tables,
            output_path=args.output,
            reference_path=args.reference,
            options={"intervals": args.intervals, "presence": args.presence},
            alpha=args.alpha,
        )
    elif len(dnmtools_paths) > 1 and not has_native_options:
        mark_output_paths = {"5mC": args.output_5mc, "5hmC": args.output_5hmc}
        run_dnmtools_mlml(tables, output_path=args.output, mark_output_paths=mark_output_paths, alpha=args.alpha)
    else:
        raise InputError(
            "dnmtools' form takes two or three of -u, -m and -h, and no --reference, --intervals or --presence."
        )


def _get_table_paths(args: argparse.Namespace, flag_style: str) -> dict[str, str]:
    """The paths, by assay, that were passed with the flags of `flag_style`: "native" or "dnmtools"."""
    return {assay: path for assay in TABLE_FLAGS_BY_ASSAY if (path := getattr(args, f"{flag_style}_{assay}"))}
