"""Structured output for a policy that can't write JSON, where the schema is an object of scalar fields.

When the policy answers, each field is read from the line of the page that has its label. For a field without such a
line, the policy is asked a question about the page.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from memonaut.agent.types import Decision, JsonSchema, Policy, Situation
from memonaut.core.errors import InputError
from memonaut.envs.actions import Action
from memonaut.memory.facts.extraction import extract_passages

if TYPE_CHECKING:
    from torch import Tensor

type Scalar = str | int | float | bool

MAX_FIELDS = 20  # each can cost a model call
SCALAR_TYPES = ("string", "integer", "number", "boolean")
BOOLEAN_WORDS = {"yes": True, "true": True, "no": False, "false": False}
NUMERIC_TOKEN = re.compile(r"\d[\d.,]*(?<![.,])")
PLAIN_NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
# What may precede a number: an optional sign, and a currency symbol or words. An amount such as (5) or .5 is refused.
NUMBER_PREFIX = re.compile(r"(?:[^\W\d]+:? +)*(?P<sign>[-\N{MINUS SIGN}]?)(?:[$€£¥#] ?)?")
SCALED_SUFFIX = re.compile(r"\s*(?:[kmb]|bn|thousand|million|billion)\b", re.IGNORECASE)


@dataclass(frozen=True)
class FlatField:
    """One property of a flat schema. `label` is its title or name in lower case, and `options` its enum."""

    name: str
    label: str
    type: str
    is_required: bool
    is_nullable: bool
    options: tuple[Scalar, ...] = ()


def list_flat_fields(schema: JsonSchema) -> list[FlatField]:
    """Return the fields of `schema`. Raises `InputError` unless it is an object of scalar fields."""
    properties = schema.get("properties")
    if not properties or len(properties) > MAX_FIELDS:
        raise _create_unsupported_error(f"is not an object with 1 to {MAX_FIELDS} properties")
    return [_parse_field(name, schema) for name in properties]


def _parse_field(name: str, schema: JsonSchema) -> FlatField:
    definition = schema["properties"][name]
    variants = list(_list_variants(definition, schema))
    value_variants = [variant for variant in variants if variant.get("type") != "null"]
    if len(value_variants) != 1 or not (value_variants[0].get("type") in SCALAR_TYPES or "enum" in value_variants[0]):
        raise _create_unsupported_error(f"has the property {name!r}, which is not a string, number or boolean")
    (variant,) = value_variants
    return FlatField(
        name,
        _normalize_label(definition.get("title", name)),
        variant.get("type", "string"),
        is_required=name in schema.get("required", ()),
        is_nullable=len(variants) > 1,
        options=tuple(variant.get("enum", ())),
    )


def _list_variants(definition: object, schema: JsonSchema) -> Iterator[JsonSchema]:
    """Yield a schema for each type that `definition` allows, following one level of `anyOf` and of `$ref`."""
    if not isinstance(definition, dict):
        return
    for variant in definition.get("anyOf", [definition]):
        if isinstance(variant, dict) and "$ref" in variant:
            variant = schema.get("$defs", {}).get(variant["$ref"].removeprefix("#/$defs/"))
        if not isinstance(variant, dict):
            yield {}
        elif isinstance(variant.get("type"), list):
            yield from (variant | {"type": type_name} for type_name in variant["type"])
        else:
            yield variant


def _create_unsupported_error(reason: str) -> InputError:
    return InputError(
        f"This policy can't write JSON, so it needs a flat output_schema, but this one {reason}. "
        "Flatten it, or name a model in the generic dialect with --policy or --fallback-policy."
    )


def _normalize_label(text: str) -> str:
    separated = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[^\W_]+", separated.casefold()))


def convert_text(text: str, field: FlatField) -> Scalar | None:
    """Return `text` as a value of `field`'s type, or None if it has no unambiguous one."""
    text = text.strip()
    if field.options:
        return next((option for option in field.options if str(option).casefold() == text.casefold()), None)
    if field.type == "boolean":
        return BOOLEAN_WORDS.get(text.casefold().rstrip("."))
    if field.type == "string":
        return text or None
    number = _parse_number(text)
    if field.type == "integer" and isinstance(number, float):
        return int(number) if number.is_integer() else None
    return number


def _parse_number(text: str) -> int | float | None:
    """Return the only number in `text`, if it is written with a decimal point and without a scale such as `k`."""
    matches = list(NUMERIC_TOKEN.finditer(text))
    if len(matches) != 1:
        return None
    (match,) = matches
    prefix = NUMBER_PREFIX.fullmatch(text[: match.start()])
    if not prefix or not PLAIN_NUMBER.fullmatch(match[0]) or SCALED_SUFFIX.match(text, match.end()):
        return None
    digits = match[0].replace(",", "")
    number = float(digits) if "." in digits else int(digits)
    return -number if prefix["sign"] else number


class FlatOutputPolicy:
    """Wraps `policy` so that its answer is a JSON object for the situation's flat `output_schema`."""

    def __init__(self, policy: Policy) -> None:
        self.name = policy.name
        self._policy = policy

    def decide(self, situation: Situation, latents: Tensor | None) -> Decision:
        """Return the policy's decision. An answer becomes the JSON object, or `give_up` if a field is missing."""
        decision = self._policy.decide(replace(situation, output_schema=None), latents)
        if decision.action.kind != "answer" or situation.output_schema is None:
            return decision
        fields = list_flat_fields(situation.output_schema)
        own_answer = decision.action.value if len(fields) == 1 else None
        output: dict[str, Scalar | None] = {}
        for field in fields:
            values = (convert_text(text, field) for text in self._list_candidates(field, situation, own_answer))
            value = next((value for value in values if value is not None), None)
            if value is not None or (field.is_required and field.is_nullable):
                output[field.name] = value
            elif field.is_required:
                return replace(decision, action=Action("give_up", value=f"missing: {field.name}"))
        return replace(decision, action=Action("answer", value=json.dumps(output, ensure_ascii=False)))

    def _list_candidates(self, field: FlatField, situation: Situation, own_answer: str | None) -> Iterator[str]:
        """Yield the texts that may be `field`'s value, cheapest first. The policy is only asked if needed."""
        if own_answer and own_answer != "done":
            yield own_answer
        labelled_values = {
            passage.value
            for passage in extract_passages(situation.observation)
            if _normalize_label(passage.relation) == field.label
        }
        if labelled_values:
            if len(labelled_values) == 1:  # several values belong to several records, and any choice is a guess
                yield from labelled_values
            return
        if field.is_required and not field.is_nullable:  # the policy answers even if the page lacks the field
            question = Situation(f"What is the {field.label}?", situation.observation, deadline=situation.deadline)
            action = self._policy.decide(question, None).action
            if action.kind == "answer" and action.value and action.value != "done":
                yield action.value
