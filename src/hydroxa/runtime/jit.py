"""The decorators that compile Hydroxa's kernels with Numba.

Kernels are compiled without reference counting, so they cannot allocate: the caller passes the output arrays.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import is_jitted, register_jitable

from hydroxa.runtime.numba_internals import PRIVATE_OPTIONS, compile_overload, enable_kernel_cache

OPTIONS = frozendict(nogil=True, error_model="numpy", fastmath={"contract"}, **PRIVATE_OPTIONS)


def compile_entry_point[F: Callable[..., Any]](function: F) -> F:
    """A kernel that Python can call. It is compiled on first use into the user's cache, never into the install."""
    dispatcher = numba.njit(**OPTIONS)(function)
    if is_jitted(dispatcher):  # False under NUMBA_DISABLE_JIT
        enable_kernel_cache(dispatcher)
    return cast(F, dispatcher)


def compile_subroutine[F: Callable[..., Any]](function: F) -> F:
    """A kernel for other kernels to call. It compiles in half the time, and a call from Python is interpreted."""
    return cast(F, register_jitable(**OPTIONS)(function))


def compile_inline[F: Callable[..., Any]](function: F) -> F:
    """A subroutine that is inlined into its callers."""
    return cast(F, register_jitable(forceinline=True, **OPTIONS)(function))


def compile_for_arguments[F: Callable[..., Any]](entry_point: F, *example_arguments: Any) -> F:
    """`entry_point` without the cost of dispatch on each call. Arguments must have exactly the examples' types."""
    if not is_jitted(entry_point):
        return entry_point
    return cast(F, compile_overload(entry_point, [numba.typeof(argument) for argument in example_arguments]))
