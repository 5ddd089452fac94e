"""`hydroxa plot`: plot every sample's levels in a region."""

import argparse

from hydroxa.cli.arguments import Subparsers, add_command
lazy from hydroxa.report.locus import save_locus_plot


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers, "plot", handler=run_command, description="Plot every sample's levels in a region of this project."
    )
    parser.add_argument("region", metavar="REGION", help="such as chr1:1,000-2,000")
    parser.add_argument("--by", metavar="COLUMN", help="covariate to colour by (default: the first contrast's)")
    parser.add_argument("-o", "--output", metavar="OUT", help="a .png, .pdf or .svg file (default: REGION.png)")


def run_command(args: argparse.Namespace) -> None:
    output_path = save_locus_plot(args.region, covariate=args.by, output_path=args.output)
    print(output_path)
