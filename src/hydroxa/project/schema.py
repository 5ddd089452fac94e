"""Coercion and validation of user-typed values against the JSON schemas in workflow/schemas."""

import datetime
import math
from copy import deepcopy
from functools import cache
from typing import Any

import yaml
lazy from jsonschema import Draft202012Validator

from hydroxa.core.errors import suggest_value
from hydroxa.core.names import BOOLEAN_BY_TEXT
from hydroxa.runtime.installation import BUNDLE_DIRECTORY

type Schema = dict[str, Any]

ENUM_SYNONYMS = {"cpg": "cg", "mc": "5mc", "hmc": "5hmc", "learned": "learnt", "bedgraph": "methyldackel"}


@cache
def load_schema(name: str) -> Schema:
    path = BUNDLE_DIRECTORY / "workflow/schemas" / f"{name}.schema.yaml"
    return dict(yaml.load(path.read_bytes(), yaml.CSafeLoader))


def parse_number(text: str) -> float | None:
    """Parse a finite number with a decimal point or a decimal comma. Return None for any other text."""
    if "_" in text:  # float() accepts 1_2 as 12
        return None
    try:
        number = float(text.replace("−", "-").replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def has_ambiguous_comma(text: str) -> bool:
    """Whether the comma in a number could be a thousands separator, as in 1,234."""
    integer_part, comma, fraction = text.lstrip("+-−").partition(",")
    return bool(comma) and len(fraction) == 3 and 0 < len(integer_part) <= 3 and not integer_part.startswith("0")


def apply_schema(value: Any, schema: Schema) -> Any:
    """Fill in defaults and coerce `value` to the schema's types, recursively.

    None and "" count as absent. A value that cannot be coerced is returned unchanged, for `list_violations` to report.
    """
    if isinstance(value, dict):
        return _apply_object_schema(value, schema)
    if schema.get("type") == "array":
        items = value if isinstance(value, list) else [value]
        return [apply_schema(item, schema["items"]) for item in items]
    if isinstance(value, datetime.date):  # YAML parses an unquoted date
        return str(value)
    if isinstance(value, str):
        return _coerce_text(value, schema)
    if schema.get("type") == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _apply_object_schema(mapping: dict[Any, Any], schema: Schema) -> dict[str, Any]:
    properties = schema.get("properties", {})
    additional_schema = schema.get("additionalProperties") or {}
    defaults = {key: deepcopy(subschema["default"]) for key, subschema in properties.items() if "default" in subschema}
    entries = {str(key): item for key, item in mapping.items() if item is not None and item != ""}
    return {
        key: apply_schema(item, properties.get(key, additional_schema)) for key, item in (defaults | entries).items()
    }


def _coerce_text(text: str, schema: Schema) -> Any:
    """Convert `text` to an enum member, a boolean, or a number, which may be a percentage."""
    folded = text.casefold()
    for option in schema.get("enum", []):
        if str(option).casefold() == ENUM_SYNONYMS.get(folded, folded):
            return option
    if schema.get("type") == "boolean":
        return BOOLEAN_BY_TEXT.get(folded, text)
    if schema.get("type") in ("integer", "number") and not has_ambiguous_comma(text):
        number = parse_number(text.removesuffix("%"))
        if number is not None:
            return apply_schema(number / 100 if text.endswith("%") else number, schema)
    return text


def list_violations(value: Any, schema: Schema) -> list[str]:
    """One message for each violation of the schema, as `key.subkey: reason`."""
    violations: list[str] = []
    for error in Draft202012Validator(schema).iter_errors(value):
        if error.validator == "additionalProperties":
            valid_keys = error.schema["properties"]
            unknown_keys = [key for key in error.instance if key not in valid_keys]
            reasons = [f"unknown key '{key}'. {suggest_value(key, valid_keys)}" for key in unknown_keys]
        elif error.validator == "enum":
            reasons = [f"'{error.instance}' is not valid. {suggest_value(error.instance, error.validator_value)}"]
        else:
            reasons = [f"{error.message}."]
        key_path = ".".join(map(str, error.absolute_path))
        violations.extend(f"{key_path}: {reason}" if key_path else reason for reason in reasons)
    return violations
