"""Each private interface of Numba that Hydroxa uses, against the installed version.

Numba's configuration and imports are process-wide, so the tests of caching run a script in a subprocess.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.extending import is_jitted

from hydroxa.runtime.installation import PACKAGE_DIRECTORY
from hydroxa.runtime.jit import OPTIONS, compile_for_arguments
from hydroxa.runtime.kernel_digest import compute_kernel_digest

KERNEL_MODULE = """
from hydroxa.runtime.jit import compile_entry_point, compile_inline

@compile_inline
def add_one(value):
    return value + 1

@compile_entry_point
def add_two(value):
    return add_one(add_one(value))
"""
KERNEL_SCRIPT = """
import json, sys
from kernels import add_two

assert add_two(1) == 3
print(json.dumps({
    "cache_path": add_two.stats.cache_path,
    "is_cache_hit": bool(add_two.stats.cache_hits),
    "has_imported_compiler": "numba.np.linalg" in sys.modules,
}))
"""
USER_SCRIPT = """
import importlib, json, pkgutil
import numba

def get_numba_settings():
    return {name: repr(value) for name, value in vars(numba.config).items() if name.isupper()}

initial_settings = get_numba_settings()

import hydroxa
for module in pkgutil.walk_packages(hydroxa.__path__, "hydroxa."):
    importlib.import_module(module.name)
from kernels import add_two
add_two(1)

@numba.njit(cache=True)
def allocate_array(size):
    return [0] * size

assert allocate_array(2) == [0, 0]
assert get_numba_settings() == initial_settings
print(json.dumps({"cache_path": allocate_array.stats.cache_path}))
"""


def run_script(script, directory, **variables):
    """Run `script` in `directory`, with Hydroxa's cache in directory/cache, and return the JSON that it prints."""
    (directory / "kernels.py").write_text(KERNEL_MODULE)
    (directory / "script.py").write_text(script)
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    env |= {"HYDROXA_CACHE": str(directory / "cache"), **variables}
    process = subprocess.run([sys.executable, directory / "script.py"], env=env, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def list_cache_index_directories(directory):
    return [path.parent for path in directory.rglob("*.nbi")]


@pytest.mark.parametrize("variables", [{}, {"NUMBA_CACHE_LOCATOR_CLASSES": "InTreeCacheLocator"}])
def test_kernel_is_cached_under_its_digest_and_loaded_without_compiler(tmp_path, variables):
    first_run = run_script(KERNEL_SCRIPT, tmp_path, **variables)
    cache_path = Path(first_run["cache_path"])
    assert cache_path.parent == tmp_path / "cache/kernels" / compute_kernel_digest(tmp_path, PACKAGE_DIRECTORY.parent)
    assert list_cache_index_directories(tmp_path) == [cache_path]
    assert not first_run["is_cache_hit"]
    assert first_run["has_imported_compiler"]

    second_run = run_script(KERNEL_SCRIPT, tmp_path, **variables)
    assert second_run["is_cache_hit"]
    assert not second_run["has_imported_compiler"]


def test_kernel_runs_uncached_if_cache_directory_is_inaccessible(tmp_path):
    (tmp_path / "cache").write_text("a file, not a directory")
    run_script(KERNEL_SCRIPT, tmp_path)
    assert list_cache_index_directories(tmp_path) == []


def test_kernel_is_not_saved_without_file_lock(tmp_path):
    (tmp_path / "cache/kernels.lock").mkdir(parents=True)  # a directory cannot be opened as a lock file
    run_script(KERNEL_SCRIPT, tmp_path)
    assert list_cache_index_directories(tmp_path) == []


def test_hydroxa_does_not_change_numba_settings_or_user_cache_path(tmp_path):
    assert Path(run_script(USER_SCRIPT, tmp_path)["cache_path"]) == tmp_path / "__pycache__"
    assert tmp_path / "__pycache__" in list_cache_index_directories(tmp_path)


def test_private_options_remove_reference_counting_and_c_wrapper():
    def select_array(first, second, use_first):
        return (first if use_first else second)[1:].sum()

    def get_llvm_ir(**options):
        dispatcher = numba.njit(**options)(select_array)
        assert dispatcher(np.ones(3), np.zeros(3), True) == 2
        return dispatcher.inspect_llvm(dispatcher.signatures[0])

    default_ir = get_llvm_ir()
    kernel_ir = get_llvm_ir(**OPTIONS)
    for symbol in ("@NRT_decref", "@cfunc."):
        assert symbol in default_ir
        assert symbol not in kernel_ir


def test_compile_for_arguments_bypasses_dispatcher():
    dispatcher = numba.njit(**OPTIONS)(lambda values, index: values[index])
    entry_point = compile_for_arguments(dispatcher, np.empty(0), 0)
    assert not is_jitted(entry_point)
    assert entry_point(np.array([1.5, 2.5]), 1) == 2.5
