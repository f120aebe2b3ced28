"""A tool's description for a model, and the pieces from which its JSON Schema is built.

The schemas use only what every provider's client carries whole, and what strict mode takes: plain types, closed
objects, and every property required. There is no portable way to allow null. LangChain's Google client turns a list
of types into a string and refuses null in an enum, and Ollama's client drops `anyOf`. So an optional property
names a value to give when it is not needed. The decoder also takes null, or nothing.
"""

import copy
import json
from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

Schema = dict[str, Any]

_OPTIONAL = "Optional."


@frozen
class ToolSpec:
    """A tool's name, what it does, and the JSON Schema of its arguments."""

    name: str
    description: str
    parameters: Mapping[str, Any] = field(hash=False)

    def as_openai(self) -> Any:
        """The tool as OpenAI's Chat Completions API takes it: a dict, typed so that the SDK needs no cast."""
        function = {"name": self.name, "description": self.description, "parameters": self._schema()}
        return {"type": "function", "function": function}

    def as_openai_responses(self) -> Any:
        """The tool as OpenAI's Responses API takes it."""
        return {"type": "function", **self.as_openai()["function"], "strict": False}

    def as_anthropic(self) -> Any:
        """The tool as Anthropic's Messages API takes it."""
        return {"name": self.name, "description": self.description, "input_schema": self._schema()}

    def as_mcp(self) -> dict[str, Any]:
        """The tool as MCP lists it. Its clients validate arguments, so here the optional ones are not required."""
        return {"name": self.name, "description": self.description, "inputSchema": _relaxed(self._schema())}

    def _schema(self) -> Schema:
        # A copy, because SDKs and frameworks edit the schemas that they are given.
        return copy.deepcopy(dict(self.parameters))


def record(**properties: Schema) -> Schema:
    """An object as strict mode wants it: closed, with every property required. See `optional`."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def value(kind: str, description: str, **keywords: object) -> Schema:
    return {"type": kind, "description": description, **keywords}


def optional(schema: Schema, default: object) -> Schema:
    """`schema` for a property that a model need not use. `default` must mean the same as leaving it out."""
    return {**schema, "description": f"{_OPTIONAL} {schema['description']} Default: {json.dumps(default)}."}


def _relaxed(schema: Schema) -> Schema:
    if isinstance(schema.get("items"), dict):
        return {**schema, "items": _relaxed(schema["items"])}
    if "properties" not in schema:
        return schema
    properties = {name: _relaxed(each) for name, each in schema["properties"].items()}
    unneeded = {name for name, each in properties.items() if each.get("description", "").startswith(_OPTIONAL)}
    required = [name for name in schema.get("required", ()) if name not in unneeded]
    return {**schema, "properties": properties, "required": required}
