from helpers import read_tsv, run_hydroxa


def test_mlml_joins_tables_by_position(working_directory):
    (working_directory / "bs.cov").write_text("chr10\t5\t5\t80\t8\t2\nchr2\t9\t9\t50\t1\t1\n")
    (working_directory / "ox.cov").write_text("chr2\t1\t1\t0\t0\t4\nchr10\t5\t5\t50\t5\t5\n")
    run_hydroxa("mlml", "--bs", "bs.cov", "--oxbs", "ox.cov", "-o", "out.tsv")
    assert (working_directory / "out.tsv").read_text().replace("\t", " ").splitlines() == [
        "chrom start end BS_c BS_total oxBS_c oxBS_total level_5mC level_5hmC level_mod conflicts",
        "chr2 0 1 0 0 0 4 0 NA NA 0",
        "chr2 8 9 1 2 0 0 NA NA 0.5 0",
        "chr10 4 5 8 10 5 10 0.5 0.3 0.8 0",
    ]
    assert "also an input" in run_hydroxa("mlml", "--bs", "bs.cov", "-o", "bs.cov", check=False).stdout
    assert read_tsv("out.tsv").level_5hmC.isna().sum() == 2
