"""The API gives one result for equivalent arguments, and names the parameter of an invalid one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from example_counts import make_direct_counts, make_mixed_readouts
from hypothesis import given, settings
from hypothesis import strategies as st

import hydroxa
from hydroxa import CountMatrix, InputError
from hydroxa.core import counts as counts_module
from hydroxa.results.contrast_fit import CONTRAST_FIT_FORMAT
from hydroxa.simulation.counts import CONTRAST, Scenario, simulate_cohort

COHORT = simulate_cohort(
    Scenario(site_count=120, group_size=3, depth=80, changed_fraction=0.6, run_length_range=(5, 12), design="batch"), 3
)
SAMPLES = COHORT.make_sample_sheet()
LIBRARIES = COHORT.make_library_sheet(has_readouts=True)
ARRAYS = {
    "chrom": np.repeat(["chr2", "chr10"], 60),
    "start": COHORT.starts,
    "c": COHORT.c,
    "total": COHORT.total,
    "libraries": LIBRARIES,
}
C_FRAME = pd.DataFrame(COHORT.c, columns=COHORT.library_names)
COUNTS = CountMatrix.from_arrays(**ARRAYS)
FIT_ARGUMENTS = {"samples": SAMPLES, "design": COHORT.formula, "contrast": CONTRAST}


@pytest.fixture(scope="module")
def fit():
    return hydroxa.fit_contrast(COUNTS, **FIT_ARGUMENTS)


def assert_same_counts(actual, expected=COUNTS):
    assert actual.readouts.libraries == expected.readouts.libraries
    for name in ("chrom", "start", "c", "total"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name))
    np.testing.assert_array_equal(actual.readouts.rows, expected.readouts.rows)


def set_entry(array, index, value):
    array = np.array(array, np.result_type(array, value))
    array[index] = value
    return array


def test_attributes_return_the_arrays():
    for name in ("chrom", "start", "c", "total"):
        np.testing.assert_array_equal(getattr(COUNTS, name), ARRAYS[name])
    assert COUNTS.libraries.library.tolist() == COHORT.library_names
    np.testing.assert_array_equal(COUNTS.readouts.rows[::2], COHORT.c_rows)


@settings(max_examples=20)
@given(st.permutations(range(120)), st.permutations(range(12)))
def test_order_of_sites_and_libraries_is_ignored(rows, columns):
    counts = CountMatrix.from_arrays(
        chrom=ARRAYS["chrom"][rows],
        start=COHORT.starts[rows],
        c=COHORT.c[rows][:, columns],
        total=COHORT.total[rows][:, columns],
        libraries=LIBRARIES.iloc[columns],
    )
    assert_same_counts(counts)


@pytest.mark.parametrize(
    "arguments",
    [
        {"c": COHORT.c.tolist(), "start": COHORT.starts.tolist(), "chrom": ARRAYS["chrom"].tolist()},
        {"c": COHORT.c.astype(np.float32), "total": np.asfortranarray(COHORT.total.astype(np.uint8))},
        {"c": pd.DataFrame(COHORT.c).astype("Int64"), "chrom": pd.Series(ARRAYS["chrom"], dtype="category")},
        {"chrom": ARRAYS["chrom"].astype("S"), "c": C_FRAME, "start": pd.Series(COHORT.starts)},
        {"libraries": LIBRARIES.set_index("sample").rename(columns=str.upper).assign(ASSAY=["bs-seq", "ox-BS"] * 6)},
        {"libraries": LIBRARIES.assign(path="x.bam", exclude=[np.nan, 0] * 6, library=None)},
        {"libraries": LIBRARIES.assign(inverted="yes"), "c": COHORT.total - COHORT.c},
    ],
)
def test_equivalent_arrays_give_the_same_counts(arguments):
    assert_same_counts(CountMatrix.from_arrays(**ARRAYS | arguments))


def test_lanes_are_summed_and_excluded_libraries_and_empty_sites_are_dropped():
    libraries = pd.DataFrame(
        {"sample": "s", "assay": "BS", "library": ["a", "b", "a"], "exclude": [False, True, False]}
    )
    counts = CountMatrix.from_arrays(
        chrom="chr1", start=[5, 9], c=[[1, 2, 3], [0, 4, 0]], total=[[4, 5, 6], [0, 7, 0]], libraries=libraries
    )
    assert (counts.start.tolist(), counts.c.tolist(), counts.total.tolist()) == ([5], [[4]], [[10]])


def test_subsets_equal_counts_made_from_the_subset_arrays():
    samples = ["treated2", "control1", "control3"]
    is_kept = LIBRARIES["sample"].isin(samples).to_numpy()
    is_first_contig = ARRAYS["chrom"] == "chr2"
    expected = CountMatrix.from_arrays(
        chrom="chr2",
        start=COHORT.starts[is_first_contig],
        c=COHORT.c[is_first_contig][:, is_kept],
        total=COHORT.total[is_first_contig][:, is_kept],
        libraries=LIBRARIES[is_kept],
    )
    assert_same_counts(COUNTS.select_samples(samples).select_sites(COUNTS.chrom == "chr2"), expected)


def test_contigs_strand_and_custom_assay_reach_the_table():
    counts = CountMatrix.from_arrays(
        chrom=["a", "z"],
        start=[5, 9],
        strand=["+", "-"],
        contigs=["z", "a"],
        c=[[1], [3]],
        total=[[4], [4]],
        libraries=pd.DataFrame({"sample": ["s"], "assay": "custom"}),
        assays={"custom": {"ideal": [0, 0, 1]}},
    )
    levels = hydroxa.estimate_levels(counts)
    assert levels.iloc[:, :7].to_numpy().tolist() == [["z", 9, 10, "-", "s", 3, 4], ["a", 5, 6, "+", "s", 1, 4]]
    assert levels.level_5hmC.tolist() == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"c": set_entry(COHORT.c, (3, 2), 999)}, r"c\[3, 2\] is 999, which is more than total\[3, 2\]"),
        ({"c": set_entry(COHORT.c, (3, 2), -1)}, r"c\[3, 2\] is -1; expected a whole number"),
        ({"c": set_entry(COHORT.c, (0, 1), 0.5)}, r"c\[0, 1\] is 0.5"),
        ({"total": set_entry(COHORT.total, (7, 0), np.nan)}, r"total\[7, 0\] is nan.*fillna"),
        ({"total": set_entry(COHORT.total, (7, 0), 2**40)}, r"total\[7, 0\] is \d+; expected"),
        ({"total": np.ma.masked_greater(COHORT.total, 90)}, "total: has masked values"),
        ({"total": COHORT.total.T}, r"total has the shape \(12, 120\); expected \(120, 12\)"),
        ({"c": COHORT.c[:, 0]}, "c: expected 2 dimension"),
        ({"c": COHORT.c.astype(str)}, "c: expected integers"),
        ({"c": [[1, 2], [3]]}, "c: expected a rectangular array"),
        ({"start": set_entry(COHORT.starts, 0, -1)}, r"start\[0\] is -1"),
        ({"start": set_entry(COHORT.starts, 9, COHORT.starts[4])}, "chrom and start: rows 4 and 9 are both at chr2"),
        ({"chrom": ["chr1"]}, r"chrom has the shape \(1,\); expected \(120,\)"),
        ({"chrom": [None] * 120}, r"chrom\[0\] is missing"),
        ({"contigs": ["chr2"]}, "chrom: 'chr10' is not one of chr2"),
        ({"contigs": "chr2"}, "contigs: expected a list of names; got str"),
        ({"c": C_FRAME.sort_index(axis=1, ascending=False)}, "c: its columns are the rows of `libraries` in another"),
        (
            {"c": C_FRAME.add_suffix("x"), "total": C_FRAME.add_suffix("x").iloc[:, ::-1]},
            "c: its columns are those of `total`",
        ),
        ({"c": C_FRAME, "start": pd.Series(COHORT.starts, range(119, -1, -1))}, "c: has the index of `start`"),
        (
            {"libraries": LIBRARIES.assign(sample=["Control1", *LIBRARIES["sample"][1:]])},
            "libraries: the samples .*case",
        ),
        ({"strand": "x"}, "strand: 'x' is not one of"),
        ({"width": 3}, "width is 3"),
        ({"libraries": LIBRARIES.to_dict()}, "libraries: expected a pandas DataFrame; got dict"),
        ({"libraries": LIBRARIES.drop(columns="assay")}, "libraries: the column 'assay' is missing"),
        ({"libraries": LIBRARIES.assign(assay="oxBZ")}, "libraries, row 0: unknown assay 'oxBZ'. Did you mean 'oxBS'"),
        ({"libraries": LIBRARIES.assign(sample=None)}, "libraries, row 0: sample is missing"),
        ({"libraries": LIBRARIES.assign(readout_C=0.99)}, "libraries, row 0: readout_C .* an efficiency"),
        ({"libraries": LIBRARIES.assign(readout_5mC=98)}, "libraries, row 0: readout_5mC is '98'"),
        ({"libraries": LIBRARIES.assign(readout_hmC=0.1)}, "libraries: unknown column 'readout_hmC'"),
        ({"libraries": LIBRARIES.assign(library="a")}, "libraries, row 1: the lanes of library 'a' differ"),
        ({"assays": {"x": {"ideal": [1, 1, 1]}}}, "assays.x: expected a dict"),
        ({"assays": {"BS": {"ideal": [0, 1, 0]}}}, "assays.BS: redefines"),
    ],
)
def test_from_arrays_names_the_invalid_parameter(arguments, message):
    with pytest.raises(InputError, match=f"^{message}") as error:
        CountMatrix.from_arrays(**ARRAYS | arguments)
    assert isinstance(error.value, ValueError)


@pytest.mark.parametrize(
    "arguments",
    [
        {"samples": pd.concat([SAMPLES[::-1], pd.DataFrame({"sample": ["unused"]})])},
        {"samples": SAMPLES.set_index("sample").astype("category"), "seed": np.int64(1)},
        {
            "samples": SAMPLES.assign(group=[False] * 3 + [True] * 3),
            "contrast": CONTRAST | {"level": np.True_, "reference": False},
        },
        {
            "samples": SAMPLES.assign(group=pd.to_datetime(["2024-01-05"] * 3 + ["2024-03-01"] * 3)),
            "contrast": pd.Series({"variable": "group", "level": "2024-03-01", "reference": "2024-01-05"}),
        },
        {
            "samples": SAMPLES.assign(group=pd.Categorical([1.0] * 3 + [2.0] * 3)),
            "contrast": CONTRAST | {"level": 2, "reference": 1.0},
        },
        {
            "samples": None,
            "design": pd.DataFrame(
                {"sample": COHORT.samples, "one": 1, "b": SAMPLES.batch.eq("b"), "t": [0] * 3 + [1] * 3}
            ),
            "contrast": {"variable": "t", "level": 1, "reference": 0},
        },
    ],
)
def test_equivalent_designs_give_the_same_calls(fit, arguments):
    actual = hydroxa.call_sites(COUNTS, hydroxa.fit_contrast(COUNTS, **FIT_ARGUMENTS | arguments))
    pd.testing.assert_frame_equal(actual, hydroxa.call_sites(COUNTS, fit), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"samples": SAMPLES[1:]}, "samples: has no row for sample control1"),
        ({"samples": None}, "samples: expected a pandas DataFrame"),
        ({"samples": SAMPLES.drop(columns="sample")}, "samples: the column 'sample' is missing"),
        ({"samples": pd.concat([SAMPLES, SAMPLES[:1]])}, "samples, line 8: sample 'control1' is already"),
        ({"samples": SAMPLES.assign(batch=[None, *"ababa"])}, ".*samples, line 2: sample 'control1' has no batch"),
        ({"design": "~ gruop"}, "design '~ gruop': 'gruop' is not a covariate"),
        ({"design": 3}, "design: expected a formula or a DataFrame"),
        ({"samples": SAMPLES.assign(batch=SAMPLES.group)}, "design: .*confounded"),
        ({"contrast": "treated"}, "contrast: 'treated' is not of type 'object'"),
        ({"contrast": {"variable": "group", "level": "treated"}}, "contrast: 'reference' is a required"),
        ({"contrast": CONTRAST | {"level": "treatd"}}, "contrast 'group': 'treatd' is not a level"),
        ({"seed": -1}, "seed: -1 is less than"),
        ({"seed": None}, "seed: None is not of type"),
        ({"priors": "flat"}, "priors: 'flat' is not valid"),
        ({"regions": {"windows": [1]}}, "regions: windows.0: 1 is less than"),
        ({"contigs": {"sx": ["X"]}}, "contigs: unknown key 'sx'"),
    ],
)
def test_fit_contrast_names_the_invalid_parameter(arguments, message):
    with pytest.raises(InputError, match=f"^{message}"):
        hydroxa.fit_contrast(COUNTS, **FIT_ARGUMENTS | arguments)


def test_calls_name_the_invalid_parameter(fit):
    without_readouts = CountMatrix.from_arrays(**ARRAYS | {"libraries": LIBRARIES[["sample", "assay"]]})
    fewer_libraries = CountMatrix.from_arrays(**ARRAYS | {"libraries": LIBRARIES.assign(exclude=[True] + [False] * 11)})
    reversed_interval = pd.DataFrame({"chrom": ["chr2"], "start": 9, "end": 3})
    for call, message in [
        (lambda: hydroxa.call_sites(fit, COUNTS), "counts: expected a CountMatrix; got ContrastFit"),
        (lambda: hydroxa.call_sites(COUNTS, None), "fit: expected the result of fit_contrast"),
        (lambda: hydroxa.call_sites(fewer_libraries, fit), "counts: has other libraries .*control1.BS"),
        (lambda: hydroxa.call_regions(without_readouts, fit), "counts: has other readouts"),
        (lambda: hydroxa.call_regions(COUNTS, fit, fdr=5), "fdr: 5 is greater than"),
        (lambda: hydroxa.call_regions(COUNTS, fit, fdr=np.nan), "fdr: expected a number"),
        (lambda: hydroxa.call_intervals(COUNTS, fit, intervals=reversed_interval), "intervals, row 0: start must not"),
        (
            lambda: hydroxa.call_intervals(COUNTS, fit, intervals=reversed_interval.assign(chrom=2, end=10)),
            "intervals: names 2, but the genome has chr2",
        ),
        (
            lambda: hydroxa.call_intervals(COUNTS, fit, intervals=reversed_interval.assign(chrom=None, end=10)),
            "intervals, row 0: chrom",
        ),
        (lambda: COUNTS.select_sites([1, 2]), "mask: expected 120 booleans"),
        (lambda: COUNTS.select_samples(["contro1"]), "samples: no sample is named 'contro1'.*control1"),
        (lambda: COUNTS.select_samples("control1"), "samples: expected a list of names"),
        (lambda: hydroxa.estimate_levels(COUNTS, intervals="no"), "intervals: expected True or False"),
        (lambda: hydroxa.fit_contrast(COUNTS.select_sites(COUNTS.start < 0), **FIT_ARGUMENTS), "counts: has no site"),
    ]:
        with pytest.raises(InputError, match=f"^{message}"):
            call()


def call_everything(counts, fit):
    intervals = pd.DataFrame({"chrom": "chr2", "start": [0, 500], "end": [900, 3000]})
    return (
        hydroxa.estimate_levels(counts),
        hydroxa.call_sites(counts, fit),
        hydroxa.call_regions(counts, fit, fdr=0.5),
        hydroxa.call_intervals(counts, fit, intervals=intervals),
    )


def test_no_sites_give_empty_tables_with_the_same_columns(fit):
    tables = call_everything(COUNTS.select_sites(COUNTS.start < 0), fit)
    assert [list(table) for table in tables] == [list(table) for table in call_everything(COUNTS, fit)]
    assert [len(table) for table in tables] == [0, 0, 0, 2]


def test_block_size_and_serialization_change_no_result(fit, monkeypatch, tmp_path):
    expected_tables = call_everything(COUNTS, fit)
    monkeypatch.setattr(counts_module, "BLOCK_CELL_COUNT", 12 * 31)
    CONTRAST_FIT_FORMAT.write(tmp_path / "fit.json", hydroxa.fit_contrast(COUNTS, **FIT_ARGUMENTS))
    for actual, expected in zip(
        call_everything(COUNTS, CONTRAST_FIT_FORMAT.read(tmp_path / "fit.json")), expected_tables, strict=True
    ):
        assert len(expected)
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.parametrize("text", ['{"format_version": 2}', '{"format_version": 1, "contrast fit": {}}', "{"])
def test_record_of_another_version_or_shape_is_refused(tmp_path, text):
    (tmp_path / "fit.json").write_text(text)
    with pytest.raises(InputError, match=r"fit\.json: not a valid contrast fit file"):
        CONTRAST_FIT_FORMAT.read(tmp_path / "fit.json")


def test_three_outcome_levels_have_a_column_for_each_modified_outcome():
    counts = make_direct_counts(COHORT, depth=30, assays=["direct", "direct", "BS"])
    levels = hydroxa.estimate_levels(counts).query("sample == 'control1'")
    first, second = counts.outcome_counts[:, :3], counts.outcome_counts[:, 3:6]
    assert list(levels)[3:9] == ["sample", "direct_5mC", "direct_5hmC", "direct_total", "BS_c", "BS_total"]
    np.testing.assert_array_equal(levels[["direct_5mC", "direct_5hmC"]], (first + second)[:, :2])
    np.testing.assert_array_equal(levels.direct_total, (first + second).sum(axis=1))


def test_readout_matrix_checks_its_invariants():
    readouts = make_mixed_readouts({"a": ["BS", "BS"], "b": ["BS"]})
    first, second, third = readouts.libraries
    with pytest.raises(ValueError, match="grouped by sample"):
        replace(readouts, libraries=(first, third, second))
    with pytest.raises(ValueError, match="grouped by assay"):
        make_mixed_readouts({"a": ["BS", "direct", "BS"]})
    with pytest.raises(ValueError, match="sum to 1"):
        replace(readouts, rows=readouts.rows * 0.9)
