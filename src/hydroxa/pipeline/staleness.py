"""Finds the results whose recorded fingerprint differs from the one that the current project would give them.

The dependencies are read from the rules. Snakemake's DAG is not usable for this, because it lacks every job
downstream of the checkpoint when results/work/ has been deleted.
"""

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from hydroxa.io.checksums import ChecksumCache
from hydroxa.pipeline.fingerprints import RESULT_PREFIX, UNKNOWN_FINGERPRINT, compute_fingerprint, read_fingerprint
from hydroxa.pipeline.snakemake_hooks import InputFunction, ScriptRule

# These wildcards index the partitions that the checkpoint determines. All partitions have the same fingerprint, so
# the wildcards are left unexpanded.
PARTITION_WILDCARD = re.compile(r"\{(chunk|job)\}")


class Wildcards(dict[str, str]):
    """Wildcard values, as attributes for rules' functions and as keys for `str.format_map`."""

    def __getattr__(self, name: str) -> str:
        return self[name]

    def __missing__(self, name: str) -> str:
        """A wildcard without a value is left unexpanded."""
        return f"{{{name}}}"


@dataclass(frozen=True)
class FileState:
    expected_fingerprint: str
    latest_mtime_ns: int = 0  # among the file and its ancestors; the epoch if none of them exists


def set_input_pattern[F: Callable[..., Any]](function: F, pattern: str) -> F:
    """Declare the path pattern of an input function that cannot be called until the checkpoint has run."""
    function.__dict__["pattern"] = pattern
    return function


class StalenessCheck:
    """Traverses `targets` and their ancestors, and collects those that are stale in `stale_files`.

    `count_key_by_path` has the expected fingerprint of each library's counts.
    """

    def __init__(
        self,
        *,
        rules: Iterable[ScriptRule],
        targets: Iterable[str],
        count_key_by_path: Mapping[str, str],
        checksums: ChecksumCache,
    ) -> None:
        self.stale_files: set[str] = set()
        self._rules = [rule for rule in rules if rule.outputs[0].startswith(RESULT_PREFIX)]
        self._count_key_by_path = count_key_by_path
        self._checksums = checksums
        self._state_by_path: dict[str, FileState] = {}
        self._min_mtime_ns_by_path: dict[str, int] = {}  # for the current files that are older than an input
        for target in targets:
            self._get_state(target)

    def correct_mtimes(self) -> None:
        """Touch each current file that is older than an input, as after a copy, so that it is not rebuilt."""
        for path, min_mtime_ns in self._min_mtime_ns_by_path.items():
            if min_mtime_ns <= time.time_ns():
                os.utime(path)

    def _get_state(self, path: str) -> FileState:
        if path not in self._state_by_path:
            self._visit_file(path)
        return self._state_by_path[path]

    def _visit_file(self, path: str) -> None:
        for rule in self._rules:
            for pattern in rule.outputs:
                if match := _compile_path_pattern(pattern).fullmatch(path):
                    self._visit_job(rule, Wildcards(match.groupdict()))
                    return
        self._state_by_path[path] = self._read_leaf_state(path)

    def _read_leaf_state(self, path: str) -> FileState:
        """The state of a file that no script writes: a library's counts or a user's input."""
        if not Path(path).exists():
            return FileState(self._count_key_by_path.get(path, UNKNOWN_FINGERPRINT))
        if path in self._count_key_by_path:
            fingerprint = self._count_key_by_path[path]
        else:
            fingerprint = self._checksums.get_content_id(path)
        return FileState(fingerprint, Path(path).stat().st_mtime_ns)

    def _visit_job(self, rule: ScriptRule, wildcards: Wildcards) -> None:
        input_states = [self._get_state(path) for item in rule.inputs for path in _expand_input(item, wildcards)]
        params = {name: value(wildcards) if callable(value) else value for name, value in rule.params.items()}
        expected_fingerprint = compute_fingerprint(params, [state.expected_fingerprint for state in input_states])
        input_mtime_ns = max((state.latest_mtime_ns for state in input_states), default=0)

        outputs = [pattern.format_map(wildcards) for pattern in rule.outputs]
        latest_mtime_ns = input_mtime_ns
        for output in outputs:
            for path in _list_existing_files(output):
                mtime_ns = Path(path).stat().st_mtime_ns
                if read_fingerprint(path) != expected_fingerprint:
                    self.stale_files.add(path)
                elif mtime_ns < input_mtime_ns:
                    self._min_mtime_ns_by_path[path] = input_mtime_ns
                    mtime_ns = time.time_ns()  # as it will be after `correct_mtimes`
                latest_mtime_ns = max(latest_mtime_ns, mtime_ns)
        self._state_by_path |= dict.fromkeys(outputs, FileState(expected_fingerprint, latest_mtime_ns))

        if rule.benchmark:  # Snakemake treats it as an output when it compares mtimes
            for path in _list_existing_files(rule.benchmark.format_map(wildcards)):
                if Path(path).stat().st_mtime_ns < input_mtime_ns:
                    self._min_mtime_ns_by_path[path] = input_mtime_ns


@cache
def _compile_path_pattern(pattern: str) -> re.Pattern[str]:
    """A regular expression with a named group for each wildcard."""
    return re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(pattern)))


def _expand_input(item: str | InputFunction, wildcards: Wildcards) -> list[str]:
    if isinstance(item, str):
        return [str(item).format_map(wildcards)]
    if (pattern := getattr(item, "pattern", None)) is not None:  # from `set_input_pattern`
        return [pattern.format_map(wildcards)]
    input_paths = item(wildcards)
    return [input_paths] if isinstance(input_paths, str) else list(input_paths)


def _list_existing_files(path: str) -> list[str]:
    """The file name in `path` may contain a PARTITION_WILDCARD."""
    if PARTITION_WILDCARD.search(path):
        glob_pattern = PARTITION_WILDCARD.sub("[0-9]*", Path(path).name)
        return [str(partition_path) for partition_path in Path(path).parent.glob(glob_pattern)]
    return [path] if Path(path).exists() else []
