"""Zero-copy conversion between NumPy and Arrow. pyarrow's converters import pandas, which doubles start-up time."""

import numpy as np
import pyarrow as pa

from hydroxa.core.arrays import AnyArray


def to_arrow(values: AnyArray) -> pa.Array:
    """Convert a numeric vector to an array, or a matrix to an array with one fixed-size list for each row."""
    flat_values = np.ascontiguousarray(values).ravel()
    buffers = [None, pa.py_buffer(flat_values)]  # no validity bitmap, then the data
    array = pa.Array.from_buffers(pa.from_numpy_dtype(flat_values.dtype), len(flat_values), buffers)
    return array if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(array, values.shape[1])


def from_arrow(array: pa.Array) -> AnyArray:
    """The inverse of `to_arrow`, for an array with no nulls. The result is read-only."""
    if pa.types.is_fixed_size_list(array.type):
        return from_arrow(array.values).reshape(len(array), array.type.list_size)
    dtype = _to_numpy_dtype(array.type)
    data = memoryview(array.buffers()[1] or b"").toreadonly()  # an empty array may have no data buffer
    return np.frombuffer(data, dtype, count=len(array), offset=array.offset * dtype.itemsize)


def _to_numpy_dtype(arrow_type: pa.DataType) -> np.dtype:
    if pa.types.is_floating(arrow_type):
        type_code = "f"
    elif pa.types.is_signed_integer(arrow_type):
        type_code = "i"
    else:
        type_code = "u"
    return np.dtype(f"{type_code}{arrow_type.byte_width}")
