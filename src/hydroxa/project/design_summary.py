"""The summary of a design's variables that `hydroxa check` prints."""

from collections import Counter
from collections.abc import Iterator

from hydroxa.core.errors import format_truncated_list
from hydroxa.project.design import DesignInputs
from hydroxa.project.formula import VariableUsage, list_variables


def describe_variables(design: DesignInputs) -> Iterator[str]:
    """Yield one line for each variable: its type, and its range or the sample count of each level."""
    usages = list_variables(design["formula"], design["covariates"]) if design["formula"] else {}
    for name, values in design["covariates"].items():
        if isinstance(values[0], str) or usages.get(name) is VariableUsage.CATEGORICAL:
            sample_counts = Counter(value if isinstance(value, str) else f"{value:g}" for value in values)
            summary = format_truncated_list(f"{level} {count}" for level, count in sample_counts.items())
            yield f"{name} is a factor. Samples by {name}: {summary}."
        else:
            yield f"{name} is numeric, from {min(values):g} to {max(values):g}."
