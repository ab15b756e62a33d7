"""What a demonstration typed, chose or answered, as parts that are filled in again on each run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memonaut.agent.workflows.layout import Layout
from memonaut.agent.workflows.lexicon import is_instruction_word
from memonaut.agent.workflows.reading import Reading, locate_value
from memonaut.agent.workflows.substitution import Substitution, compile_value, split_value
from memonaut.envs.observation import MAX_VALUE_CHARACTERS
from memonaut.memory.facts.entities import extract_entities

EDGE_PUNCTUATION = " \n\t.,;:'\"()[]"


class MismatchError(Exception):
    """The current page differs from the demonstration in a way that the workflow can't handle."""


@dataclass(frozen=True)
class ValuePart:
    """The item at `index` of `split_value` for a parameter, such as a first name."""

    old_value: str
    index: int


@dataclass(frozen=True)
class FieldText:
    """The field's present text: all of it, or what is before or after the parameter `old_value`."""

    old_value: str = ""
    side: int = 0  # 0 is before and 1 is after


type Part = str | ValuePart | FieldText | Reading


def _split_field_text(typed: str, field_text: str, values: Sequence[str]) -> list[Part]:
    """Return `typed` as an edit of `field_text`: an addition, or the replacement or removal of one of `values`."""
    existing_text = field_text.strip()
    if not existing_text or any(compile_value(value).fullmatch(typed) for value in values):
        return [typed]
    is_in_value = any(existing_text in value for value in values if value in typed and existing_text != value)
    if not is_in_value and (match := compile_value(existing_text).search(typed)):
        return [typed[: match.start()], FieldText(), typed[match.end() :]]
    for value in values:
        sides = [side.strip(" ,\n") for side in compile_value(value).split(existing_text, maxsplit=1)]
        if len(sides) == 2 and any(sides) and typed.startswith(sides[0]) and typed.rstrip().endswith(sides[1]):
            middle = typed.rstrip()[len(sides[0]) :].removesuffix(sides[1])
            return [FieldText(value, 0), middle.strip(" ,\n"), FieldText(value, 1)]
    return [typed]


def list_unexplained(text: str, values: Sequence[str]) -> list[str]:
    """Return the pieces of `text` between the parameters `values`."""
    marked = Substitution(dict.fromkeys(values, "\0")).apply(text) if values else text
    for value in values:  # a date has other spellings only when it replaces another date
        marked = compile_value(value).sub("\0", marked)
    pieces = [piece.strip(EDGE_PUNCTUATION) for piece in re.split(r"\0|%00", marked)]
    return [piece for piece in pieces if re.search(r"\w", piece)]


@dataclass(frozen=True)
class TextTemplate:
    """The text of a step, as constants, task values, values read from pages and a field's existing text."""

    parts: tuple[Part, ...]

    @property
    def readings(self) -> list[Reading]:
        """The parts that are read from a page."""
        return [part for part in self.parts if isinstance(part, Reading)]

    def list_constants(self, values: Sequence[str]) -> list[str]:
        """Return the text that comes neither from the parameters `values` nor from a page."""
        return [piece for part in self.parts if isinstance(part, str) for piece in list_unexplained(part, values)]

    def fill(self, substitution: Substitution, pages: Mapping[int, Layout], field_text: str = "") -> str:
        """Return the text for this run. Raises `MismatchError` if a part can't be determined."""
        texts = [_fill_part(part, substitution, pages, field_text) for part in self.parts]
        if isinstance(first := self.parts[0], FieldText) and first.old_value and not texts[1]:  # a removal
            return (texts[0] + texts[2].lstrip(" ,\n")).rstrip(" ,\n")
        return "".join(texts)


def _fill_part(part: Part, substitution: Substitution, pages: Mapping[int, Layout], field_text: str) -> str:
    match part:
        case str():
            return substitution.apply(part)
        case ValuePart(old_value, index):
            new_value = substitution.values[old_value]
            if not split_value(new_value):
                raise MismatchError(f"{new_value!r} is one word, and the demonstration typed a part of {old_value!r}.")
            return split_value(new_value)[index]
        case FieldText(old_value, side):
            if len(field_text) >= MAX_VALUE_CHARACTERS:
                raise MismatchError(
                    f"The field has over {MAX_VALUE_CHARACTERS} characters, so its text can't be typed back whole."
                )
            if not old_value:
                return field_text.strip()
            sides = compile_value(substitution.values[old_value]).split(field_text)
            if len(sides) != 2:
                raise MismatchError(f"The field does not have {substitution.values[old_value]!r} exactly once.")
            return sides[side]
        case Reading():
            value = part.read(pages, substitution)
            if value is None:
                raise MismatchError(f"The page has no single value where the demonstration read {part.value!r}.")
            return value


@dataclass(frozen=True)
class TemplateBuilder:
    """Builds the templates of one step.

    Attributes:
        values: The parameters' old values.
        identifiers: Those that may select a row at this step.
        pages: The recorded pages up to this step, or none if nothing is to be read again.
        wording: The task without its values.
    """

    values: Sequence[str]
    identifiers: Sequence[str]
    pages: Sequence[Layout]
    wording: str

    def locate(self, text: str) -> Reading | None:
        """Return where the recorded pages show `text`, or None."""
        return locate_value(text, self.pages, self.identifiers, self.wording)

    def build_typed(self, typed: str, field_text: str) -> TextTemplate:
        """Return the template for `typed`, which replaced `field_text`."""
        if typed not in self.values:
            for value in self.values:
                if typed in split_value(value):
                    return TextTemplate((ValuePart(value, split_value(value).index(typed)),))
            if " " not in typed and (reading := self.locate(typed)) and list_unexplained(typed, self.values):
                return TextTemplate((reading,))
        parts: list[Part] = []
        for part in _split_field_text(typed, field_text, self.values) if self.pages else [typed]:
            parts += self._split_readings(part, is_answer=False) if isinstance(part, str) else [part]
        return TextTemplate(tuple(parts))

    def build_choice(self, option: str) -> TextTemplate:
        """Return the template for a chosen option. It counts as copied only from a label that the task mentions."""
        is_constant = list_unexplained(option, self.values) == [option.strip(EDGE_PUNCTUATION)]
        earlier_pages = list(self.pages)
        while earlier_pages and earlier_pages[-1].observation.url == self.pages[-1].observation.url:
            earlier_pages.pop()
        reading = locate_value(option, earlier_pages, self.identifiers, self.wording) if is_constant else None
        return TextTemplate((reading if reading and reading.is_labelled else option,))

    def build_answer(self, answer: str) -> TextTemplate:
        """Return the template for an answer."""
        if answer not in self.values and (reading := self.locate(answer.strip())):
            return TextTemplate((reading,))
        return TextTemplate(tuple(self._split_readings(answer, is_answer=True)))

    def _split_readings(self, text: str, is_answer: bool) -> list[Part]:
        parts: list[Part] = []
        for piece in list_unexplained(text, self.values):
            whole = None if is_instruction_word(piece) and piece != text else self.locate(piece)
            details = [detail for detail in extract_entities(piece) if is_answer or re.search(r"[\d@]", detail)]
            for reading in [whole] if whole else filter(None, map(self.locate, details)):
                if match := compile_value(reading.value).search(text):
                    parts += [text[: match.start()], reading]
                    text = text[match.end() :]
        return [*parts, text]
