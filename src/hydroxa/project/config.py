"""Reading and validation of the config file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from hydroxa.core.errors import InputError, ProblemList
from hydroxa.io.files import require_file
from hydroxa.project.config_types import Config
from hydroxa.project.schema import apply_schema, list_violations, load_schema
from hydroxa.runtime.installation import PathLike

CONFIG_PATH = "config/config.yaml"


class _UniqueKeyLoader(yaml.SafeLoader):
    """Raises on a duplicate key, where SafeLoader would silently keep the last value."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen_keys = set()
        for key_node, _ in node.value:
            key = str(key_node.value)
            if key in seen_keys:
                raise yaml.MarkedYAMLError(problem=f"'{key}' is given twice", problem_mark=key_node.start_mark)
            seen_keys.add(key)
        return super().construct_mapping(node, deep)


def read_config(path: PathLike = CONFIG_PATH) -> dict[str, Any]:
    """Parse the YAML file into a raw config, which `resolve_config` validates."""
    if not Path(path).exists():
        raise InputError(f"{path}: no such file. `hydroxa init` writes one to edit.")
    require_file(path)
    try:
        raw_config = yaml.load(Path(path).read_bytes(), _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line_number}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not UTF-8 text.") from None
    if not isinstance(raw_config, dict):
        raise InputError(f"{path}: expected lines of `key: value`.")
    return raw_config


def resolve_config(raw_config: Mapping[str, Any], problems: ProblemList) -> Config:
    """Validate `raw_config` and fill in every default.

    An invalid top-level key is reported to `problems` and treated as absent, so that validation can continue.
    """
    schema = load_schema("config")
    if isinstance(contrasts := raw_config.get("contrasts"), dict):
        contrasts = {name: _restore_null_levels(contrast) for name, contrast in contrasts.items()}
        raw_config = {**raw_config, "contrasts": contrasts}

    valid_entries = {}
    for key, value in raw_config.items():
        if violations := list_violations(apply_schema({key: value}, schema), schema):
            problems.extend(f"{CONFIG_PATH}: {violation}" for violation in violations)
        else:
            valid_entries[key] = value
    config: Config = apply_schema(valid_entries, schema)
    if "design" in config and "design_matrix" in config:
        problems.append(f"{CONFIG_PATH}: set `design` or `design_matrix`, not both.")

    contigs = config["contigs"]  # YAML parses a contig name such as 23 as an integer
    contigs["sex"] = [str(name) for name in contigs["sex"]]
    contigs["mitochondrial"] = [str(name) for name in contigs["mitochondrial"]]

    stan_sites = str(config["stan"]["sites"])
    if stan_sites.isdecimal():
        config["stan"]["sites"] = int(stan_sites)
    elif stan_sites.casefold() == "all":
        config["stan"]["sites"] = "all"
    return config


def _restore_null_levels(contrast: object) -> object:
    """Replace None with "null" wherever a contrast names a level, as YAML parses the level `null` as None."""
    if not isinstance(contrast, dict):
        return contrast
    restored = dict(contrast)
    for key, value in contrast.items():
        if key in ("level", "reference") and value is None:
            restored[key] = "null"
        elif key in ("at", "versus") and isinstance(value, dict):
            restored[key] = {name: "null" if level is None else level for name, level in value.items()}
    return restored
