"""Structured output: the schema that an answer must conform to, and the parsing of such an answer."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from memonaut.agent.types import JsonSchema
from memonaut.core.errors import InputError

MAX_SCHEMA_CHARACTERS = 20_000  # the schema is part of every prompt
MAX_REPORTED_ERRORS = 3
MAX_ERROR_CHARACTERS = 300


class OutputError(ValueError):
    """An answer that doesn't conform to the output schema. The message tells the policy what to correct."""


class OutputSchema:
    """Validates answers against `schema`: a JSON Schema as a mapping, or a type such as a pydantic model.

    Raises `InputError` if `schema` is neither, is invalid or too long, or refers to another document.
    """

    def __init__(self, schema: object) -> None:
        self.json_schema: JsonSchema
        self._adapter: TypeAdapter[Any] | None = None
        if isinstance(schema, Mapping):
            self.json_schema = dict(schema)
        else:
            self._adapter, self.json_schema = _adapt_type(schema)
        _check_length(self.json_schema)
        if self._adapter is None:
            self._validator = _create_validator(self.json_schema)

    def parse_answer(self, answer: str) -> Any:
        """Return the JSON text `answer` as an instance of the type, or as plain data for a JSON Schema.

        Text that is not JSON counts as a string. Raises `OutputError` if the value doesn't conform.
        """
        value = decode_answer(answer, self.json_schema)
        if self._adapter:
            try:
                return self._adapter.validate_json(json.dumps(value))
            except ValidationError as error:
                _raise_output_error([(detail["loc"], detail["msg"]) for detail in error.errors()])
        try:
            errors = [(tuple(error.absolute_path), error.message) for error in self._validator.iter_errors(value)]
        except RecursionError:
            errors = [((), "the value or the schema is nested too deeply")]
        if errors:
            _raise_output_error(errors)
        return value


def decode_answer(answer: str, schema: JsonSchema) -> Any:
    """Return the value of the JSON text `answer`, or `answer` itself if it isn't JSON or `schema` is a string's."""
    try:
        value = json.loads(answer)
        json.dumps(value, allow_nan=False)  # Python's decoder accepts NaN and Infinity, which JSON lacks
    except ValueError, RecursionError:
        return answer
    return answer if schema.get("type") == "string" and not isinstance(value, str) else value


def list_leaves(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield the JSON Pointer and the text of each string and number in the decoded JSON `value`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from list_leaves(item, f"{path}/{key.replace('~', '~0').replace('/', '~1')}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from list_leaves(item, f"{path}/{index}")
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield path, str(value)


def _adapt_type(output_type: Any) -> tuple[TypeAdapter[Any], JsonSchema]:
    message = f"output_schema must be a JSON Schema as a dict, or a type such as a pydantic model, got {output_type!r}."
    if isinstance(output_type, str):  # pydantic would evaluate it as a forward reference
        raise InputError(message)
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(output_type)
        return adapter, adapter.json_schema()
    except PydanticUserError:
        raise InputError(message) from None


def _check_length(schema: JsonSchema) -> None:
    try:
        length = len(json.dumps(schema))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"output_schema can't be encoded as JSON: {error}.") from None
    if length > MAX_SCHEMA_CHARACTERS:
        raise InputError(f"output_schema has {length:,} characters, and at most {MAX_SCHEMA_CHARACTERS:,} fit.")


def _create_validator(schema: JsonSchema) -> Any:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.protocols import Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    validator_class: type[Validator] = Draft202012Validator
    if isinstance(schema.get("$schema"), str):
        validator_class = validator_for(schema, default=Draft202012Validator)
    try:
        validator_class.check_schema(dict(schema))
        _check_references(schema)
    except SchemaError as error:
        reason = error.message[:MAX_ERROR_CHARACTERS]
        raise InputError(f"output_schema is not a valid JSON Schema at {error.json_path}: {reason}.") from None
    except RecursionError:
        raise InputError("output_schema is nested too deeply.") from None
    if not any(keyword in validator_class.VALIDATORS for keyword in schema):
        raise InputError(
            f"output_schema constrains nothing, since its keys {list(schema)[:5]} are not JSON Schema keywords. "
            'Write it as {"type": "object", "properties": {"price": {"type": "number"}}}.'
        )
    return validator_class(schema, registry=Registry())  # an empty registry never downloads a reference


def _check_references(schema: JsonSchema) -> None:
    """Raise `InputError` for a `$ref` that doesn't resolve within `schema`."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    root: Resource[Any] = Resource.from_contents(schema, default_specification=DRAFT202012)
    pending = [(root, Registry[Any]().resolver_with_root(root))]
    while pending:
        resource, resolver = pending.pop()
        reference = resource.contents.get("$ref") if isinstance(resource.contents, Mapping) else None
        if reference:
            try:
                resolver.lookup(reference)
            except Unresolvable:
                raise InputError(f"output_schema refers to {reference!r}, which is not part of it.") from None
        pending += [(child, resolver.in_subresource(child)) for child in resource.subresources()]


def _raise_output_error(errors: list[tuple[tuple[str | int, ...], str]]) -> NoReturn:
    descriptions = []
    for location, message in errors[:MAX_REPORTED_ERRORS]:
        pointer = "".join(f"/{part}" for part in location) or "the value"
        descriptions.append(f"{pointer}: {message[:MAX_ERROR_CHARACTERS]}")
    raise OutputError(f"The answer must be JSON that conforms to the output schema. {'; '.join(descriptions)}.")
