"""The TypedDicts of the config match its JSON schema."""

from typing import NotRequired, get_args, get_origin, get_type_hints, is_typeddict

from hydroxa.project.config_types import Config, CountingConfig, SourceOptions
from hydroxa.project.schema import load_schema


def assert_keys_match(annotation, schema):
    """Compare the keys, and whether each is always present in a resolved config, recursively."""
    if "properties" in schema:
        assert is_typeddict(annotation)
        field_types = get_type_hints(annotation, include_extras=True)
        assert field_types.keys() == schema["properties"].keys()
        for key, subschema in schema["properties"].items():
            is_always_present = "default" in subschema or key in schema.get("required", [])
            assert (get_origin(field_types[key]) is not NotRequired) == is_always_present, key
            assert_keys_match(get_type_hints(annotation)[key], subschema)
    elif isinstance(schema.get("additionalProperties"), dict):
        _, value_type = get_args(annotation)
        assert_keys_match(value_type, schema["additionalProperties"])


def test_config_keys_match_schema():
    assert_keys_match(Config, load_schema("config"))


def test_source_options_include_every_counting_key():
    assert get_type_hints(CountingConfig).items() <= get_type_hints(SourceOptions).items()
