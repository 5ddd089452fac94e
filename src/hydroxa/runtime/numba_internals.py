"""Every use of Numba's private interfaces. pyproject.toml bounds its version, and a test covers each use."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator
lazy from filelock import FileLock

from hydroxa.runtime.installation import get_cache_directory
from hydroxa.runtime.kernel_digest import get_kernel_cache_directory

# Options of `numba.njit` that have no public equivalent.
PRIVATE_OPTIONS = frozendict(
    _nrt=False,  # reference counting of array arguments would cost more than a kernel's arithmetic
    no_cfunc_wrapper=True,  # the unused wrapper for calls from C would add a tenth to the compilation time
)


class _KernelCacheLocator(InTreeCacheLocator):  # type: ignore[misc]
    """Replaces `__pycache__` with the kernel cache directory of the function's package."""

    def __init__(self, function: FunctionType) -> None:
        source_path = Path(function.__code__.co_filename)
        super().__init__(function, str(source_path))
        self._directory = get_kernel_cache_directory(source_path.parent) / self.get_suitable_cache_subpath(source_path)

    def get_cache_path(self) -> str:
        return str(self._directory)


class _KernelCacheImpl(CompileResultCacheImpl):  # type: ignore[misc]
    def __init__(self, function: FunctionType) -> None:
        # The base constructor is skipped because it selects a locator from Numba's global configuration.
        self._locator = _KernelCacheLocator(function)
        self._lineno = function.__code__.co_firstlineno
        self._filename_base = self.get_filename_base(f"{function.__module__}.{function.__qualname__}", sys.abiflags)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """An inaccessible cache directory is not an error: the function is then compiled in each process."""

    _impl_class = _KernelCacheImpl

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Skip `target_context.refresh()`, which imports all of Numba's compiler: half of a small job's time."""
        try:
            return self._load_overload(sig, target_context)
        except OSError:
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        """Hold a file lock while saving, so that processes on different CPU models do not write the same cache file."""
        with suppress(OSError), FileLock(get_cache_directory() / "kernels.lock"):
            super().save_overload(sig, data)


def enable_kernel_cache(dispatcher: Any) -> None:
    """Cache the dispatcher's machine code under `get_kernel_cache_directory`.

    `cache=True` takes its directory only from process-wide settings (NUMBA_CACHE_DIR, NUMBA_CACHE_LOCATOR_CLASSES),
    which also apply to the user's functions.
    """
    dispatcher._cache = _KernelCache(dispatcher.py_func)


def compile_overload(dispatcher: Any, argument_types: Sequence[Any]) -> Callable[..., Any]:
    """Compile or load the overload for `argument_types`, and return its entry point, which does not check types.

    Every documented way to call a compiled function goes through the dispatcher, which infers the type of each
    argument on each call. With one call for each BGZF block, that adds 8% to the time of counting.
    """
    entry_point: Callable[..., Any] = dispatcher.compile(tuple(argument_types))
    return entry_point
