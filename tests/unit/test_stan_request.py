import pytest

from hydroxa.core.errors import InputError
from hydroxa.pipeline.stan_request import check_cost


def test_check_cost_raises_above_max_cpu_hours():
    request = {"site_count": 29_000_000, "sample_count": 12, "contrast_count": 1}
    with pytest.raises(InputError, match=r"29,000,000 sites.*2,417 CPU hours.*max_cpu_hours"):
        check_cost({"method": "hmc", "max_cpu_hours": 500}, **request)
    check_cost({"method": "hmc", "max_cpu_hours": 3000}, **request)
