"""The digest that names the cache directory of a package's compiled code.

Numba invalidates a cached function only when that function's file changes. It misses a change to a callee in
another file, and to an imported constant, whose value it freezes into the machine code.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from hydroxa.runtime.installation import PACKAGE_DIRECTORY, compute_digest, get_cache_directory

# Every process that imports a kernel computes a digest, and `ast.parse` is too slow for that. These patterns also
# match inside comments and strings, which at worst adds a module to the digest.
KERNEL_DECORATOR = re.compile(r"@compile_(?:entry_point|subroutine|inline)\b")
MODULE_IMPORT = re.compile(r"import (?P<module>hydroxa[\w.]*)")
FROM_IMPORT = re.compile(
    r"from (?P<module>hydroxa[\w.]*|\.[\w.]*) import "
    r"(?P<names>\((?:[^)#]+|#.*)*+\)|.*)"  # in parentheses, where a comment may contain ")", or on one line
)
COMMENT_OR_ALIAS = re.compile(r"#.*|\bas \w+")


@cache
def get_kernel_cache_directory(package_directory: Path) -> Path:
    return get_cache_directory() / "kernels" / compute_kernel_digest(package_directory, PACKAGE_DIRECTORY.parent)


def compute_kernel_digest(package_directory: Path, source_root: Path) -> str:
    """A digest of the package's modules that define kernels, and of the Hydroxa modules they transitively import.

    `source_root` is the directory that contains the `hydroxa` package.
    """
    pending_paths = [path for path in package_directory.glob("*.py") if KERNEL_DECORATOR.search(path.read_text())]
    source_by_path: dict[Path, str] = {}
    while pending_paths:
        path = pending_paths.pop()
        if path not in source_by_path:
            source_by_path[path] = path.read_text()
            pending_paths += filter(None, _iter_imported_paths(source_by_path[path], path, source_root))
    return compute_digest(source_by_path[path].encode() for path in sorted(source_by_path))


def _iter_imported_paths(source: str, path: Path, source_root: Path) -> Iterator[Path | None]:
    """`_find_module_path` for each Hydroxa module that `source`, the content of `path`, imports, lazily or not."""
    for statement in MODULE_IMPORT.finditer(source):
        yield _find_module_path(statement["module"], source_root)
    for statement in FROM_IMPORT.finditer(source):
        module = statement["module"]
        if module.startswith("."):
            module = resolve_name(module, ".".join(path.parent.relative_to(source_root).parts))
        module_path = _find_module_path(module, source_root)
        if module_path and module_path.name != "__init__.py":
            yield module_path
        else:  # a package: each name is a submodule, or is defined in its __init__.py
            for name in re.findall(r"\w+", COMMENT_OR_ALIAS.sub("", statement["names"])):
                yield _find_module_path(f"{module}.{name}", source_root) or module_path


@cache
def _find_module_path(module: str, source_root: Path) -> Path | None:
    stem = module.replace(".", "/")
    if (path := source_root / f"{stem}.py").is_file():
        return path
    if (path := source_root / stem / "__init__.py").is_file():
        return path
    return None
