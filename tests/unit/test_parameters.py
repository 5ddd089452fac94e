import re

from hydroxa.core.parameters import Parameters
from hydroxa.runtime.installation import PACKAGE_DIRECTORY


def test_every_recorded_parameter_is_used():
    source = "".join(path.read_text() for path in PACKAGE_DIRECTORY.rglob("*.py"))
    assert set(re.findall(r"PARAMETERS\.([a-z]\w*)", source)) == set(Parameters._fields)
