"""Array types, by element type. Shapes are given where the arrays are declared."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type BoolArray = NDArray[np.bool_]
type ByteArray = NDArray[np.uint8]
type FloatArray = NDArray[np.floating[Any]]
type IntArray = NDArray[np.integer[Any]]
# Counts are integers when read, and fractional once pooled over a window.
type NumericArray = NDArray[np.number[Any]]
# For containers whose columns differ in element type.
type AnyArray = NDArray[Any]
