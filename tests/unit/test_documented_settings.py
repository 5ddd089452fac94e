import re

import pytest
from helpers import ROOT

from hydroxa.project.schema import load_schema


def iter_property_names(schema):
    for name, subschema in schema.get("properties", {}).items():
        yield name
        yield from iter_property_names(subschema)
    if isinstance(schema.get("additionalProperties"), dict):
        yield from iter_property_names(schema["additionalProperties"])


@pytest.mark.parametrize("schema_name", ["config", "libraries", "controls"])
def test_docs_mention_every_schema_property(schema_name):
    text = (ROOT / "docs/configuration.md").read_text() + (ROOT / "docs/controls.md").read_text()
    names = iter_property_names(load_schema(schema_name))
    assert [name for name in names if not re.search(rf"[`.]{name}[`.]", text)] == []
