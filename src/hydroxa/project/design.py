"""The design matrix, and each contrast as a signed sum of copies of it in which covariates are set."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any, TypedDict

import numpy as np
lazy import formulaic
lazy import pandas as pd
lazy from formulaic.errors import FormulaicError

from hydroxa.core.arrays import BoolArray
from hydroxa.core.contrasts import ContrastTerm, Matrix, compute_contrast_vector
from hydroxa.core.errors import InputError, ProblemList, format_truncated_list
from hydroxa.core.names import NameIndex
from hydroxa.io.escaping import escape_formula
from hydroxa.io.files import write_atomically
from hydroxa.project.config_types import ContrastConfig, CovariateValue
from hydroxa.project.contrast_values import resolve_contrast_value
from hydroxa.project.covariates import Covariate, read_covariate
from hydroxa.project.formula import VariableUsage, alias_shadowed_transforms, list_variables
from hydroxa.project.samples import SampleSheet
from hydroxa.runtime.installation import PathLike

COMMENT_COLUMN_PATTERN = re.compile(r"(notes?|comments?|remarks?|description)", re.IGNORECASE)
ZERO_CONTRAST_TOLERANCE = 1e-9  # of a contrast weight, relative to the largest absolute value in its column
RANK_TOLERANCE = 1e-9  # of a singular value of the matrix with unit-norm columns
NULL_SPACE_TOLERANCE = 1e-7  # a column with a larger weight in a null vector is confounded

# @dataclass evaluates annotations, which would trigger the lazy import; it does not evaluate an alias.
type ModelSpec = formulaic.ModelSpec


class DesignInputs(TypedDict):
    """Everything that a design depends on. With no formula, the covariates are the columns of the matrix."""

    formula: str | None
    samples: list[str]
    covariates: dict[str, Covariate]  # one value for each sample


def read_design_inputs(
    formula: str | None, sheet: SampleSheet, *, samples: list[str], declared_types: Mapping[str, str] = frozendict()
) -> DesignInputs:
    """Read the formula's variables from the sample sheet. If `formula` is None, `sheet` is the design matrix.

    `declared_types` is the config's `covariates`.
    """
    if formula is None:
        matrix_columns = {
            column: read_covariate(sheet, column, samples=samples, usage=VariableUsage.BARE, declared_type="numeric")
            for column in sheet.columns
            if not COMMENT_COLUMN_PATTERN.fullmatch(column)
        }
        return DesignInputs(formula=None, samples=samples, covariates=matrix_columns)

    column_index = NameIndex(sheet.columns)
    type_by_column = {
        column_index.find(name, f"covariates: '{name}' is not a column of {sheet.path}."): declared_type
        for name, declared_type in declared_types.items()
    }
    problems = ProblemList()
    covariates = {}
    for name, usage in list_variables(formula, sheet.columns).items():
        with problems.collect_errors():
            column = column_index.find(name, f"design '{formula}': '{name}' is not a covariate in {sheet.path}.")
            covariates[name] = read_covariate(
                sheet, column, samples=samples, usage=usage, declared_type=type_by_column.get(column)
            )
    problems.raise_if_any()
    return DesignInputs(formula=formula, samples=samples, covariates=covariates)


@dataclass(frozen=True)
class Design:
    covariates: pd.DataFrame  # samples x variables; floats or categories
    matrix: pd.DataFrame  # samples x coefficients
    model_spec: ModelSpec | None  # builds the matrix from covariates; None if there is no formula
    context: dict[str, Any]  # the aliases of transforms that `model_spec` refers to

    @classmethod
    def from_inputs(cls, inputs: DesignInputs) -> Design:
        """Build the matrix. Raises InputError unless it is finite, has full column rank and spans an intercept."""
        covariates = pd.DataFrame(inputs["covariates"], index=pd.Index(inputs["samples"], name="sample"))
        covariates = covariates.astype({name: "category" for name in covariates if covariates[name].dtype != float})
        formula = inputs["formula"]
        if formula is None:
            _check_matrix(covariates.to_numpy(), list(covariates))
            return cls(covariates=covariates, matrix=covariates, model_spec=None, context={})

        aliased_formula, context = alias_shadowed_transforms(formula, list(covariates))
        try:
            with warnings.catch_warnings(action="ignore"):
                model_matrix = formulaic.model_matrix(aliased_formula, covariates, context=context, na_action="raise")
        except (FormulaicError, ValueError) as error:
            raise InputError(f"design '{formula}': {str(error).splitlines()[0]}") from None
        model_spec = model_matrix.model_spec
        matrix = pd.DataFrame(np.asarray(model_matrix, float), index=covariates.index, columns=model_matrix.columns)
        column_terms = [str(term) for term, indices in model_spec.term_indices.items() for _ in indices]
        _check_matrix(matrix.to_numpy(), column_terms)
        return cls(covariates=covariates, matrix=matrix, model_spec=model_spec, context=context)

    def build_contrast_terms(self, name: str, contrast: ContrastConfig) -> list[ContrastTerm]:
        """The signed matrices whose sum is the contrast.

        With X(v, s) the design matrix in which every sample has the value v of the contrast's variable and the
        covariate values s, the contrast is X(level, at) − X(reference, at). With `versus`, it is that difference
        minus X(level, versus) − X(reference, versus).
        """
        location = f"contrast '{name}'"
        variable, level, reference = contrast["variable"], contrast["level"], contrast["reference"]
        if self.model_spec is None and {level, reference} <= set(self.matrix) and level != reference:
            return self._build_indicator_terms(str(level), str(reference))
        if "versus" in contrast and "at" not in contrast:
            raise InputError(f"{location}: `versus` needs `at`, the covariate values that it is compared with.")

        conditions = [(1.0, contrast.get("at", {}))]
        if "versus" in contrast:
            conditions.append((-1.0, contrast["versus"]))
        terms = []
        for sign, fixed_values in conditions:
            terms.append(ContrastTerm(sign, self._build_matrix_at({**fixed_values, variable: level}, location)))
            terms.append(ContrastTerm(-sign, self._build_matrix_at({**fixed_values, variable: reference}, location)))

        matrix = self.matrix.to_numpy()
        if np.all(np.abs(compute_contrast_vector(terms)) <= ZERO_CONTRAST_TOLERANCE * np.abs(matrix).max(axis=0)):
            raise InputError(f"{location}: the design makes this difference zero. Check its values and the terms.")
        intercept_weights = np.linalg.lstsq(matrix, np.ones(len(matrix)))[0]
        if not all(np.allclose(term.rows @ intercept_weights, 1) for term in terms):
            raise InputError(
                f"{location}: '{variable}' is one of the columns that make up the intercept. "
                "Set `level` and `reference` to two of those columns."
            )
        return terms

    def _build_indicator_terms(self, level: str, reference: str) -> list[ContrastTerm]:
        """For a matrix with a 0/1 column for each group: both groups' samples, assigned to each group in turn."""
        rows = self.matrix[(self.matrix[level] != 0) | (self.matrix[reference] != 0)]
        return [
            ContrastTerm(1.0, rows.assign(**{level: 1.0, reference: 0.0}).to_numpy()),
            ContrastTerm(-1.0, rows.assign(**{level: 0.0, reference: 1.0}).to_numpy()),
        ]

    def _build_matrix_at(self, values: Mapping[str, CovariateValue], location: str) -> Matrix:
        """The design matrix (samples x coefficients) with the covariates in `values` set for every sample."""
        covariates = self.covariates.copy()
        for name, value in values.items():
            variable = NameIndex(covariates).find(name, f"{location}: '{name}' is not in the design.")
            covariates.loc[:, variable] = resolve_contrast_value(covariates[variable], value, location)
        if self.model_spec is None:
            return np.asarray(covariates, float)
        try:
            with warnings.catch_warnings(action="error"):
                return np.asarray(self.model_spec.get_model_matrix(covariates, context=self.context), float)
        except FormulaicError, ValueError, Warning:
            raise InputError(
                f"{location}: the design has no value at {values}. A spline is undefined outside the samples' range."
            ) from None


def write_design(inputs: DesignInputs, path: PathLike) -> None:
    """Write the design matrix in full precision, so that the file can be used as the config's `design_matrix`."""
    with write_atomically(path) as temporary_path:
        matrix = Design.from_inputs(inputs).matrix.rename(index=escape_formula, columns=escape_formula)
        matrix.to_csv(temporary_path, sep="\t", float_format="%.15g")


def _check_matrix(matrix: Matrix, column_terms: list[str]) -> None:
    """`matrix` is samples x coefficients, and `column_terms` names the formula term of each of its columns."""

    def select_terms(is_selected: BoolArray) -> list[str]:
        return list(dict.fromkeys(compress(column_terms, is_selected)))

    if non_finite_terms := select_terms(~np.isfinite(matrix).all(axis=0)):
        raise InputError(f"design: {format_truncated_list(non_finite_terms)} is not finite for every sample.")

    sample_count, column_count = matrix.shape
    normalized = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)  # a zero column stays zero
    _, singular_values, right_vectors = np.linalg.svd(normalized, full_matrices=sample_count < column_count)
    rank = np.count_nonzero(singular_values > RANK_TOLERANCE)
    if rank < column_count:
        null_space = right_vectors[rank:]
        confounded_terms = select_terms(np.abs(null_space).max(axis=0) > NULL_SPACE_TOLERANCE)
        labels = format_truncated_list("the intercept" if term == "1" else f"'{term}'" for term in confounded_terms)
        raise InputError(f"design: these terms are confounded, so their effects are not identifiable: {labels}.")

    ones = np.ones(sample_count)
    if not column_terms or not np.allclose(normalized @ np.linalg.lstsq(normalized, ones)[0], ones):
        raise InputError(
            f"design: no intercept is spanned by the terms {format_truncated_list(dict.fromkeys(column_terms))}. "
            "Remove the '0 +' or '- 1' from the formula, or add a column of ones to the matrix."
        )
