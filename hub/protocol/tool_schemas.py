"""A tool's arguments in the plain part of JSON Schema, which every model's API takes."""

from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]


def input_schema(arguments: type[BaseModel]) -> Schema:
    """No references, titles or unions with null: an optional argument is simply left out."""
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
