"""Describe a tool's arguments in the subset of JSON Schema that every model API accepts."""

from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]


def input_schema(arguments: type[BaseModel]) -> Schema:
    """Build a schema without references, titles or null unions. Optional means omitted."""
    whole = arguments.model_json_schema()
    definitions = whole.pop("$defs", {})

    def plain(schema: Schema) -> Schema:
        schema = {k: v for k, v in schema.items() if k != "title" and v is not None}
        if "anyOf" in schema:
            (kind,) = [kind for kind in schema.pop("anyOf") if kind != {"type": "null"}]
            return plain(kind) | schema
        if "$ref" in schema:
            return plain(definitions[schema.pop("$ref").rpartition("/")[2]]) | schema
        if "properties" in schema:
            schema["properties"] = {k: plain(v) for k, v in schema["properties"].items()}
        if "items" in schema:
            schema["items"] = plain(schema["items"])
        return schema

    return plain(whole)
