"""The shipped cohort, from BAMs to calls, against the simulated truth."""

from functools import partial

import numpy as np
import pytest
from helpers import read_tsv
from reference_counter import count_cytosines

from hydroxa import InputError, Results
from hydroxa.core.assays import MARKS
from hydroxa.simulation.counts import simulate_cohort
from hydroxa.simulation.demo import SCENARIO, SEED


def join_truth(demo, table):
    return table.merge(
        read_tsv(demo / "simulated/truth.tsv"), on=["chrom", "start", "end"], suffixes=("", "_true"), validate="1:1"
    )


def test_readouts_and_levels_are_recovered(demo):
    cohort, results = simulate_cohort(SCENARIO, SEED), Results(demo)
    np.testing.assert_allclose(results.calibration().filter(like="readout_"), cohort.c_rows, atol=0.03)
    np.testing.assert_allclose(results.samples().level_5hmC, cohort.levels[..., 2].mean(axis=0), atol=0.006)
    levels = results.levels("treated2")
    assert set(levels.chrom) == {"chr1"} and (levels.end - levels.start == 2).all()
    assert np.abs(levels[["level_5mC", "level_5hmC"]] - cohort.levels[:, 4, 1:]).mean().max() < 0.06
    assert read_tsv(demo / "results/qc.tsv").empty


def test_level_counts_match_the_reference_counter(demo):
    expected = count_cytosines(demo / "simulated/control1.TAB.bam", demo / "simulated/hydroxa-demo.fa")
    for site in Results(demo).levels("control1").itertuples():
        cpg_counts = np.add(*(expected.get(("chr1", position), (0,) * 4) for position in (site.start, site.start + 1)))
        assert (site.TAB_c, site.TAB_total) == tuple(cpg_counts[:2])


def test_stan_recovers_true_changes(demo):
    stan = join_truth(demo, Results(demo).stan("treated"))
    assert len(stan) == 20 and (stan.status == "ok").all() and (stan.log10_bf > 2).all()
    assert (stan.filter(like="_true").abs().max(axis=1) > 0.1).all()
    for mark in MARKS:
        assert stan[f"delta_{mark}_true"].between(stan[f"low_{mark}"], stan[f"high_{mark}"]).mean() >= 0.75
    assert len(read_tsv(demo / "results/differential/treated/stan_levels.tsv").dropna()) == 20 * 6


@pytest.mark.parametrize("mark", MARKS)
def test_sites_and_regions_recover_true_changes(demo, mark):
    sites, regions = join_truth(demo, Results(demo).sites("treated")), Results(demo).regions("treated")
    truth, is_called = sites[f"delta_{mark}_true"], sites[f"q_{mark}"] < 0.05
    assert is_called[truth.abs() > 0.25].mean() > 0.5 and (truth[is_called] == 0).mean() < 0.12
    is_in_region = np.any(
        [sites.start.between(row.start, row.end) for row in regions[regions.mark == mark].itertuples()], axis=0
    )
    assert is_in_region[truth.abs() > 0.1].mean() > 0.85 and (truth[is_in_region] == 0).mean() < 0.2


def test_design_matrix_is_written(demo):
    design = read_tsv(demo / "results/design.tsv").set_index("sample")
    assert design.loc["treated1"].to_dict() == {"Intercept": 1, "batch[T.b]": 1, "group[T.treated]": 1}


def test_results_select_rows_by_region(demo):
    results = Results(demo)
    all_sites = results.sites("treated")
    first, last = all_sites.start[10], all_sites.start[20]
    assert results.sites("treated", f"chr1:{first + 2:,}-{last + 1}").equals(all_sites[10:21].reset_index(drop=True))
    assert results.levels("control1", ("chr1", first + 2, last)).start.tolist() == all_sites.start[11:20].tolist()
    assert results.regions("treated", "chr1").equals(results.regions("treated"))


def test_results_raises_for_an_unknown_contig_only(demo):
    results = Results(demo)
    assert results.levels("control1", "lambda").empty and results.regions("treated", "lambda").empty
    assert results.levels("control1", "lambda").dtypes.equals(results.levels("control1").dtypes)
    assert results.regions("treated", "lambda").dtypes.equals(results.regions("treated").dtypes)
    assert results.sites("treated", "lambda").dtypes.equals(results.sites("treated").dtypes)
    for read_region in (partial(results.levels, "control1"), partial(results.regions, "treated")):
        with pytest.raises(InputError, match=r"no contig '1'. Did you mean 'chr1'"):
            read_region("1:100-200")
