"""An edit changes a package's kernel digest if, and only if, the package's kernels can depend on the edited module."""

import shutil

import pytest

from hydroxa.runtime.installation import PACKAGE_DIRECTORY
from hydroxa.runtime.kernel_digest import compute_kernel_digest


def is_in_digest(module_path, *, package, source_root):
    """Whether an edit to `module_path`, relative to the hydroxa directory, changes the digest of `package`."""
    package_directory = source_root / "hydroxa" / package
    initial_digest = compute_kernel_digest(package_directory, source_root)
    with (source_root / "hydroxa" / module_path).open("a") as file:
        file.write("EDITED = 1\n")
    return compute_kernel_digest(package_directory, source_root) != initial_digest


@pytest.fixture(scope="module")
def source_copy(tmp_path_factory):
    source_root = tmp_path_factory.mktemp("source")
    shutil.copytree(PACKAGE_DIRECTORY, source_root / "hydroxa", ignore=shutil.ignore_patterns("__pycache__"))
    return source_root


@pytest.mark.parametrize(
    ("module_path", "expected"),
    [
        ("core/assays.py", True),
        ("runtime/jit.py", True),
        ("runtime/numba_internals.py", True),
        ("report/page.py", False),
    ],
)
def test_kernel_digest_covers_only_imported_modules(source_copy, module_path, expected):
    assert is_in_digest(module_path, package="levels", source_root=source_copy) == expected


@pytest.mark.parametrize(
    ("statement", "module_path"),
    [
        ("from hydroxa.core.direct import LIMIT", "core/direct.py"),
        ("from hydroxa.core.direct import LIMIT", "core/transitive.py"),
        ("from hydroxa.core.direct import (\n    LIMIT,\n    SCALE,\n)", "core/direct.py"),
        ("lazy from hydroxa.core.direct import LIMIT", "core/direct.py"),
        ("from hydroxa.core import other, direct", "core/direct.py"),
        ("from hydroxa.core import direct as unused  # unused", "core/direct.py"),
        ("lazy from hydroxa.core import (\n    other,  # (a comment)\n    direct,\n)", "core/direct.py"),
        ("from hydroxa.core import PACKAGE_CONSTANT", "core/__init__.py"),
        ("import hydroxa.core.direct", "core/direct.py"),
        ("lazy import hydroxa.core.direct as direct", "core/direct.py"),
        ("if True:\n    from hydroxa.core.direct import LIMIT", "core/direct.py"),
        ("from ..core.direct import LIMIT", "core/direct.py"),
        ("from . import sibling", "models/sibling.py"),
    ],
)
def test_kernel_digest_follows_import_form(tmp_path, statement, module_path):
    source_by_path = dict.fromkeys(
        ["core/__init__.py", "core/other.py", "core/transitive.py", "core/unused.py", "models/sibling.py"], ""
    )
    source_by_path["core/direct.py"] = "from hydroxa.core.transitive import SCALE\n"
    source_by_path["models/kernels.py"] = f"{statement}\n\n\n@compile_entry_point\ndef run_kernel(): ...\n"
    for path, source in source_by_path.items():
        (tmp_path / "hydroxa" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "hydroxa" / path).write_text(source)

    assert is_in_digest(module_path, package="models", source_root=tmp_path)
    assert not is_in_digest("core/unused.py", package="models", source_root=tmp_path)
