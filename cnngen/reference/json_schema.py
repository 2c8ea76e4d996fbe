"""The spec's JSON Schema: its tables from spec/schema.py, and its layers from their kinds."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from ..network.entries import COMMON, JOINS, PROJECT
from ..network.kinds import KINDS
from ..network.kinds.module import Arguments, Output
from ..network.layer import Kind
from ..network.options import Activation, Flag, Option, Real, Size, Text, Whole, Word
from ..presets import all_presets
from ..spec.fields import OneOrMany
from ..spec.schema import Spec

Schema = dict[str, Any]
EXPRESSION: Schema = {"type": "string"}
LAYERS: Schema = {"type": "array", "items": {"$ref": "#/$defs/Layer"}}
BLOCK_HELP = "One use of a block from [blocks]. Its other keys are the block's parameters."


class TomlSchemaGenerator(GenerateJsonSchema):
    """pydantic's schema generator, without nulls, which TOML lacks, or titles, which only repeat the keys."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return {key: value for key, value in super().default_schema(schema).items() if value is not None}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        found = super().function_before_schema(schema)
        return {"anyOf": [found["items"], found]} if schema["function"]["function"] is OneOrMany.func else found

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> Schema:
    schema = Spec.model_json_schema(schema_generator=TomlSchemaGenerator)
    tables = schema["$defs"]
    for table in ("Model", "Block"):
        tables[table]["properties"]["layers"] |= LAYERS
    preset = tables["Model"]["properties"]["preset"]
    tables["Model"]["properties"]["preset"] = {"enum": ["auto", *all_presets()], "description": preset["description"]}
    tables["Layer"] = {
        "description": "A layer: a string, or a table whose first key names its kind.",
        "anyOf": [*({"const": kind.name, "description": kind.help} for kind in bare_kinds()), *layer_tables().values()],
    }
    return {"$schema": TomlSchemaGenerator.schema_dialect, **schema, "title": "cnngen spec"}


def bare_kinds() -> list[Kind]:
    """The kinds of layer that can be written as a bare string, such as "relu"."""
    return [kind for kind in KINDS.values() if kind.stands_alone]


def layer_tables() -> dict[str, Schema]:
    """Each kind of layer, written as a table."""
    tables = {name: table(name, value_schema(kind), dict(kind.options)) for name, kind in KINDS.items()}
    block = table("block", {"type": "string", "description": BLOCK_HELP}, {})
    tables["block"] = block | {"additionalProperties": True}
    for name, meaning in JOINS.items():
        branches = {"type": "array", "items": LAYERS, "minItems": 2}
        description = f'{meaning} Takes "input", the name of an earlier layer, or lists of layers.'
        value = {"anyOf": [{"type": "string"}, branches], "description": description}
        tables[name] = table(name, value, {"project": PROJECT} if name == "add" else {})
    return tables


def table(kind: str, value: Schema, options: dict[str, Option]) -> Schema:
    properties = {kind: value} | {name: option_schema(option) for name, option in (options | COMMON).items()}
    return {"type": "object", "required": [kind], "properties": properties, "additionalProperties": False}


def value_schema(kind: Kind) -> Schema:
    if kind.value is None:
        return {"const": True, "description": kind.help}
    meaning = kind.value.help
    schema = option_schema(kind.value) | {"description": f"{kind.help} Value: {meaning[0].lower()}{meaning[1:]}"}
    return schema | {"anyOf": [*schema["anyOf"], {"const": True}]} if kind.stands_alone else schema


def option_schema(option: Option) -> Schema:
    words = [{"enum": list(option.words)}] if option.words else []
    default = {} if option.default is None else {"default": option.default}
    return {"anyOf": [*words, *forms_of(option)], "description": option.help, **default}


def forms_of(option: Option) -> list[Schema]:
    match option:
        case Whole():
            number = [{"type": "integer", "minimum": option.min, "maximum": option.max}, EXPRESSION]
            by_axis = {"type": "array", "items": {"anyOf": number}, "minItems": 1, "maxItems": 3}
            return [*number, by_axis] if isinstance(option, Size) else number
        case Real():
            return [{"type": "number", **({"minimum": 0, "exclusiveMaximum": 1} if option.share else {})}, EXPRESSION]
        case Flag():
            return [{"type": "boolean"}, EXPRESSION]
        case Activation():
            return [EXPRESSION]
        case Word():
            return []
        case Text():
            return [{"type": "string"}]
        case Arguments():
            return [{"type": "object"}, {"type": "array"}]
        case Output():
            return [{"type": "integer", "minimum": 1}, {"type": "array", "minItems": 1, "maxItems": 4}, EXPRESSION]
    return [{"type": "boolean"}, {"type": "number"}, EXPRESSION]
