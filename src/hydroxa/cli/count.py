"""`hydroxa count`: count one alignment file, outside a project."""

import argparse

from hydroxa.cli.arguments import Subparsers, add_command, check_output_paths
from hydroxa.core.errors import InputError
from hydroxa.project.schema import Schema, apply_schema, list_violations, load_schema
lazy from hydroxa.core.assays import ASSAYS, find_assay
lazy from hydroxa.pipeline.count_command import write_count_table


def _load_counting_schema() -> Schema:
    """The schema of the config's `counting`. Each of its keys is an option of this command."""
    schema: Schema = load_schema("config")["properties"]["counting"]
    return schema


def add_parser(subparsers: Subparsers) -> None:
    parser = add_command(
        subparsers,
        "count",
        handler=run_command,
        description="Count C and T reads at each CpG cytosine of one BAM, CRAM or SAM file.",
    )
    parser.add_argument("alignments", metavar="BAM")
    parser.add_argument("--reference", metavar="FASTA", required=True)
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="a table; .gz makes it indexed BGZF")
    parser.add_argument("--assay", help="such as BS or TAPS; fail if the reads' conversion contradicts it")
    parser.add_argument("--threads", "-@", type=int, default=1, metavar="N", help="decompression threads (default 1)")
    for key, subschema in _load_counting_schema()["properties"].items():
        flag = "--" + key.replace("_", "-")
        if subschema.get("type") == "boolean":
            parser.add_argument(flag, action="store_true", help=subschema["description"])
        else:
            metavar = "|".join(subschema["enum"]) if "enum" in subschema else "N"
            help_text = f"{subschema['description']} (default {subschema['default']})"
            parser.add_argument(flag, metavar=metavar, help=help_text)


def run_command(args: argparse.Namespace) -> None:
    schema = _load_counting_schema()
    explicit_options = {key: value for key in schema["properties"] if (value := getattr(args, key))}
    options = apply_schema(explicit_options, schema)
    # The defaults are valid, and jsonschema is slow to import.
    if explicit_options and (violations := list_violations(options, schema)):
        raise InputError("\n".join(violations))
    if args.threads < 1:
        raise InputError("--threads must be at least 1.")
    check_output_paths(outputs=[args.output], inputs=[args.alignments, args.reference])
    assay = find_assay(args.assay, ASSAYS, "--assay") if args.assay else None
    write_count_table(
        alignment_path=args.alignments,
        reference_path=args.reference,
        output_path=args.output,
        options=options,
        thread_count=args.threads,
        assay=assay,
    )
