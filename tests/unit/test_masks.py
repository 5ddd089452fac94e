"""Reading BED and VCF files, and validating them against the genome."""

from pathlib import Path

import pytest

from hydroxa.core.errors import InputError
from hydroxa.counting.masks import map_mask, read_bed, read_intervals, read_mask

CONTIG_LENGTHS = {"chr1": 5000, "chr2": 4000, "KI270728.1": 300}


def read_mask_ranges(name, text):
    Path(name).write_text(text)
    ranges = map_mask(*read_mask(name), contigs=list(CONTIG_LENGTHS), lengths=list(CONTIG_LENGTHS.values()))
    return list(zip(ranges.low.tolist(), ranges.high.tolist(), strict=True))


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("G\t<DEL>\t.\t.\tSVTYPE=DEL;END=500", [(19, 500)]),
        ("G\t<DEL>\t.\t.\tSVLEN=-480", [(19, 500)]),
        ("G\t<DUP>,<INV>\t.\t.\tSVLEN=10,80", [(19, 100)]),
        ("G\t<INS>\t.\t.\tSVLEN=480", [(19, 20)]),
        ("GCG\tG\t.\t.\tCIEND=900", [(19, 22)]),
        ("G\t<TRA>\t.\t.\tCHR2=chr2;END=3000", [(19, 20)]),
        ("G\t<NON_REF>\t.\t.\t.", []),
        ("G\tA,<NON_REF>\t.\t.\t.", [(19, 20)]),
        ("G\t<NON_REF>\t.\t.\tEND=500", []),
    ],
)
def test_vcf_record_masks_its_reference_bases(working_directory, record, expected):
    assert read_mask_ranges("m.vcf", f"##fileformat=VCFv4.3\n#CHROM\nchr1\t20\t.\t{record}\n") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\t0\t500\nKI270728.1\t0\t9\nKI270728.1\t20\t29\n", "names 1, but the genome has chr1"),
        ("NC_000001.11\t0\t500\nNC_000002.12\t0\t500\nKI270728.1\t0\t9\n", "names NC_000001.11"),
        ("chr1\t0\t500\nTotal\t0\t500\n", "line 2: .* found 'Total"),
        ("chr1\t90000\t90500\n", "beyond their contigs' ends"),
        ("chr1\t0\t500\nTotal\t\t500\n", "line 2: .* found 'Total"),
    ],
)
def test_bed_that_does_not_match_genome_raises(working_directory, text, message):
    with pytest.raises(InputError, match=f"m.bed.*{message}"):
        read_mask_ranges("m.bed", text)
    with pytest.raises(InputError, match=f"m.bed.*{message}"):
        read_intervals("m.bed", contigs=list(CONTIG_LENGTHS), lengths=list(CONTIG_LENGTHS.values()))


def test_vcf_of_another_assembly_raises(working_directory):
    with pytest.raises(InputError, match="another assembly: its header gives chr1 5,100 bases"):
        read_mask_ranges("m.vcf", "##contig=<ID=chr1,length=5100>\n#CHROM\nchr1\t20\t.\tG\tA\n")


def test_genome_wide_mask_is_accepted_for_partial_genome(working_directory):
    assert read_mask_ranges("m.bed", "".join(f"chr{number}\t5\t9\n" for number in range(1, 23)))[0] == (5, 9)


def test_read_bed_accepts_quotes_and_scientific_notation_from_r(working_directory):
    Path("m.bed").write_text('"chrom"\t"start"\t"end"\t"name"\n"chr1"\t1e+05\t2.5e+05\t"a gene"\n')
    assert read_bed("m.bed") == [("chr1", 100_000, 250_000, "a gene")]
