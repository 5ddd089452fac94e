"""The file in which a ContrastFit is stored."""

from hydroxa.calling.fit import ContrastFit
from hydroxa.io.records import RecordFormat

CONTRAST_FIT_FORMAT = RecordFormat("contrast fit", 1, ContrastFit)
