"""Covariate types, design matrices and contrasts."""

import numpy as np
import pytest
from example_projects import AGES, CONTRAST, GROUPS, compute_project_weights, compute_weights, load_cohort, load_sheets

from hydroxa.core.errors import InputError
from hydroxa.project.design import Design

pytestmark = pytest.mark.usefixtures("working_directory")


def list_weights(columns, contrast=CONTRAST, **config):
    """The contrast's weights, in the order of the design matrix's columns."""
    return list(compute_project_weights(load_cohort(columns, contrast, **config)).values())


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ("condition", (1, 2, 3)),
        ("cageID", (11, 12, 14)),
        ("x", (0, 1, 2)),
        ("tank", (13, 27, 42)),
        ("arm", (10, 20, 30)),
    ],
)
def test_integer_codes_require_declared_type(column, codes):
    columns = {column: [code for code in codes for _ in range(3)]}
    contrast = {"variable": column, "level": codes[1], "reference": codes[0]}
    with pytest.raises(InputError, match=f"{column} has the values {codes[0]}, .*{column}: factor.*{column}: numeric"):
        load_cohort(columns, contrast)
    assert list_weights(columns, contrast, covariates={column: "factor"}) == [0, 1, 0]
    assert list_weights(columns, contrast, design=f"~ C({column})") == [0, 1, 0]
    assert list_weights(columns, contrast, covariates={column: "numeric"}) == [0, codes[1] - codes[0]]


@pytest.mark.parametrize("values", [AGES, [16, 24, 38, 48] * 3, [0, 10, 50] * 4, [0, 0, 1, 1] * 3, [0.5, 1.5, 2.5] * 4])
def test_quantity_is_inferred_as_numeric(values):
    project = load_cohort({"group": GROUPS, "hours": values}, design="~ hours + group")
    assert list(compute_project_weights(project)) == ["Intercept", "hours", "group[T.treated]"]


@pytest.mark.parametrize("levels", [("BB", "Bb", "bb"), ("AABB", "AaBb", "aabb")])
def test_codes_that_differ_in_letter_case_are_not_merged(levels):
    columns = {"genotype": levels * 3}
    contrast = {"variable": "genotype", "level": levels[2], "reference": levels[1]}
    with pytest.raises(InputError, match=f"'{levels[1]}' and '{levels[2]}' of genotype differ only in letter case"):
        load_cohort(columns, contrast)
    assert list_weights(columns, contrast, covariates={"genotype": "factor"}) == [0, -1, 1]


def test_words_that_differ_in_letter_case_are_merged():
    assert list_weights({"group": ["Control", "control", "TREATED", "treated"]}) == [0, 1]


def test_patient_numbers_are_factor_and_yaml_booleans_match_levels():
    samples = "sample\tpatient\tdrug given\n007\t1\tno\n1e5\t2\tno\nNA\t1\tyes\nd\t2\tyes\n"
    contrast = {"variable": "drug given", "level": True, "reference": False}
    project = load_sheets(samples, design="~ patient + `drug given`", contrasts={"x": contrast})
    weights = compute_project_weights(project)
    assert list(weights.items()) == [("Intercept", 0), ("patient[T.2]", 0), ("drug given[T.yes]", 1)]


@pytest.mark.parametrize("name", ["Treatment", "center", "scale", "C", "np", "I"])
@pytest.mark.parametrize("formula", [None, "~ C({0}) + scale(age)", "~ {0} * center(age) + C(batch)"])
def test_covariate_can_have_name_of_transform(name, formula):
    columns = {name: GROUPS, "age": AGES, "batch": list("aabb") * 3}
    project = load_cohort(columns, CONTRAST | {"variable": name}, design=formula and formula.format(name))
    [(column, weight)] = [item for item in compute_project_weights(project).items() if abs(item[1]) > 1e-9]
    assert name in column
    assert weight == 1


@pytest.mark.parametrize(
    "term",
    ["bs(age, df=3)", "poly(age, 2)", "scale(age)", "np.log(age)", "cr(age, df=3, constraints='center')", "I(age**2)"],
)
def test_contrast_reuses_fitted_state_of_transform(term):
    contrast = {"variable": "age", "level": AGES[10], "reference": AGES[1]}
    project = load_cohort({"age": AGES}, contrast, design=f"~ {term}")
    matrix = Design.from_inputs(project.design).matrix
    weights = list(compute_project_weights(project).values())
    np.testing.assert_allclose(weights, matrix.loc["s10"] - matrix.loc["s1"], atol=1e-9)


def test_numeric_contrast_raises_beyond_max_extrapolation():
    assert list_weights({"age": AGES}, {"variable": "age", "level": 80, "reference": 20}) == [0, 60]
    with pytest.raises(InputError, match="age = 200 is far outside the samples' values, 28 to 74"):
        load_cohort({"age": AGES}, {"variable": "age", "level": 200, "reference": 30})


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({}, [0, 1, 0, 0.25]),
        ({"at": {"sex": "m"}}, [0, 1, 0, 1]),
        ({"at": {"sex": "m"}, "versus": {"sex": "f"}}, [0, 0, 0, 1]),
    ],
)
def test_contrast_weights_with_interaction(conditions, expected):
    covariates = {"group": ["control", "treated"] * 4, "sex": list("ffffffmm")}
    design = Design.from_inputs({"formula": "~ group * sex", "samples": list("abcdefgh"), "covariates": covariates})
    assert list(compute_weights(design, CONTRAST | conditions).values()) == expected


def test_design_matrix_with_indicator_columns():
    files = {"m.tsv": "sample\tcontrol\ttreated\nd\t0\t1\nNA\t0\t1\n007\t1\t0\n1e5\t1\t0\n"}
    design = Design.from_inputs(load_sheets(files=files, design=None, design_matrix="m.tsv").design)
    assert design.matrix.treated.to_dict() == {"007": 0, "1e5": 0, "NA": 1, "d": 1}
    assert list(compute_weights(design, CONTRAST).values()) == [-1, 1]
    with pytest.raises(InputError, match="make up the intercept"):
        design.build_contrast_terms("x", {"variable": "treated", "level": 1, "reference": 0})
