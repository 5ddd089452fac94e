"""The statuses of a Stan fit, and the limits of its diagnostics."""

from typing import Literal

type FitStatus = Literal["ok", "divergent", "high_rhat", "low_ess", "not_converged", "failed"]

MAX_DIVERGENT_FRACTION = 0.002
MAX_RHAT = 1.02
MIN_ESS = 400
