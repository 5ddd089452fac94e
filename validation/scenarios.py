"""The simulated cohorts on which calls are evaluated."""

from dataclasses import replace
from typing import NamedTuple

from hydroxa.simulation.counts import BS, Scenario
from validation.cohorts import KNOWN


class Case(NamedTuple):
    scenario: Scenario
    control_read_count: int | None = KNOWN


REFERENCE = Scenario()
UNEVEN_OXIDATION = replace(
    REFERENCE,
    chemistry={"BS": (0.005, 0.98, 0.98), "oxBS": (0.006, 0.97, (0.03, 0.1))},
    treated_chemistry={"BS": (0.03, 0.98, 0.98), "oxBS": (0.006, 0.97, (0.2, 0.3))},
)
POWER_SCENARIOS = {
    "reference": REFERENCE,
    "uneven oxidation": UNEVEN_OXIDATION,
    "BS alone": replace(REFERENCE, chemistry={"BS": BS}),
}

BASE = replace(REFERENCE, site_count=8000)
UNEVEN_BASE = replace(UNEVEN_OXIDATION, site_count=8000)
CASES = {
    **{
        f"{size} + {size}, {depth}x": Case(replace(BASE, group_size=size, depth=depth))
        for size in (3, 6, 20)
        for depth in (5, 20, 200)
    },
    "batch, confounded in part": Case(replace(BASE, design="batch")),
    "paired": Case(replace(BASE, design="paired")),
    "numeric covariate": Case(replace(BASE, design="numeric")),
    "only 5mC changes": Case(replace(BASE, directions=["C-5mC"])),
    "only 5hmC changes": Case(replace(BASE, directions=["C-5hmC"])),
    "uneven oxidation, 50,000 control reads": Case(UNEVEN_BASE, 50_000),
    "uneven oxidation, 50 control reads": Case(UNEVEN_BASE, 50),
    "uneven oxidation, no controls": Case(UNEVEN_BASE, 0),
    "uneven oxidation, no controls, 200x": Case(replace(UNEVEN_BASE, depth=200), 0),
    "5hmC noisier": Case(replace(BASE, hydroxymethyl_noise_sd=0.6)),
    "most sites lose 5hmC": Case(replace(BASE, hydroxymethyl_loss_fraction=0.75)),
    "most sites lose 5hmC, no controls": Case(replace(BASE, hydroxymethyl_loss_fraction=0.75), 0),
    "5hmC scale varies by sample, 3 + 3": Case(replace(BASE, group_size=3, hydroxymethyl_scale_sd=0.4)),
    "outliers, variants, uneven depth": Case(
        replace(BASE, outlier_fraction=0.02, polymorphic_fraction=0.03, log_depth_sd=0.5, shared_noise_sd=0.15)
    ),
}
NULL_CASE_NAMES = (
    "3 + 3, 20x",
    "6 + 6, 200x",
    "paired",
    "uneven oxidation, no controls",
    "5hmC scale varies by sample, 3 + 3",
    "outliers, variants, uneven depth",
)
