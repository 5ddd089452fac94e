"""From aligned bisulfite reads to 5mC and 5hmC levels and differential calls. docs/api.md describes these names."""

from hydroxa.core.errors import InputError
from hydroxa.runtime.installation import BUNDLE_DIRECTORY, VERSION
lazy from hydroxa.api.contrasts import fit_contrast
lazy from hydroxa.api.intervals import call_intervals
lazy from hydroxa.api.levels import estimate_levels
lazy from hydroxa.api.regions import call_regions
lazy from hydroxa.api.sites import call_sites
lazy from hydroxa.calling.fit import ContrastFit
lazy from hydroxa.core.counts import CountMatrix
lazy from hydroxa.results.reader import Results

__version__ = VERSION
__all__ = [
    "ContrastFit",
    "CountMatrix",
    "InputError",
    "Results",
    "__version__",
    "call_intervals",
    "call_regions",
    "call_sites",
    "estimate_levels",
    "fit_contrast",
    "snakefile",
]


def snakefile() -> str:
    """The path of the workflow's Snakefile, for another workflow's `module` statement."""
    return str(BUNDLE_DIRECTORY / "Snakefile")
