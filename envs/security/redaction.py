"""Replacing given text in whatever is recorded, screenshots included. A subclass defines which text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate

from memonaut.envs.actions import Action
from memonaut.envs.observation import Box, Element, Observation, Segment
from memonaut.envs.security.secret_fields import classify_secret_field

Span = tuple[int, int, str]  # the start, the end and the replacement
FIXED_VALUE_KINDS = ("press", "scroll", "wait", "switch_tab")  # actions whose value is a keyword or a number


class Redactor:
    """Replaces text in strings, actions and observations. A subclass implements `__len__` and `find_spans`."""

    def __len__(self) -> int:
        """Return the number of values that are redacted."""
        raise NotImplementedError

    def find_spans(self, text: str) -> list[Span]:
        """Return the parts of `text` to replace, in order and without overlaps."""
        raise NotImplementedError

    def redact_text(self, text: str) -> str:
        """Return `text` with each of its spans replaced."""
        return self._redact_pieces([text])[0]

    def redact_secret_value(self, value: str) -> str:
        """Return `value`, the whole content of a field for a secret, redacted."""
        return self.redact_text(value)

    def redact_field_value(self, value: str, field: Element | None) -> str:
        """Return `value`, which `field` holds or gets, redacted."""
        if not value:
            return value
        return self.redact_secret_value(value) if classify_secret_field(field) else self.redact_text(value)

    def redact_action(self, action: Action, observation: Observation | None = None) -> Action:
        """Return `action` with its free text redacted. `observation` is the page that it was decided on."""
        if not action.value or action.kind in FIXED_VALUE_KINDS:
            return action
        field = observation.find_target(action) if observation and action.kind == "type" else None
        return replace(action, value=self.redact_field_value(action.value, field))

    def redact_observation(self, observation: Observation, also: Iterable[Observation] = ()) -> Observation:
        """Return `observation` with its text redacted, and the boxes of that text masked in its screenshot.

        `also` has other readings of the same screenshot, whose redacted text is masked too.
        """
        from memonaut.envs.annotation import mask_boxes

        if not self:
            return observation
        boxes = [box for reading in (observation, *also) for box in self._list_redacted_boxes(reading)]
        replacements = self._redact_segment_texts(observation)
        redact = cache(self.redact_text)

        def redact_elements(elements: Iterable[Element]) -> tuple[Element, ...]:
            return tuple(self._redact_element(element, replacements, redact) for element in elements)

        def redact_segments(segments: Iterable[Segment]) -> tuple[Segment, ...]:
            redacted_segments = (
                replace(segment, text=replacements.get(segment, segment.text), column=redact(segment.column))
                for segment in segments
            )
            return tuple(segment for segment in redacted_segments if segment.text)

        return replace(
            observation,
            url=redact(observation.url),
            title=redact(observation.title),
            error=observation.error and redact(observation.error),
            downloads=tuple(map(redact, observation.downloads)),
            tabs=tuple(replace(tab, title=redact(tab.title), url=redact(tab.url)) for tab in observation.tabs),
            segments=redact_segments(observation.segments),
            elements=redact_elements(observation.elements),
            offscreen_segments=redact_segments(observation.offscreen_segments),
            offscreen_elements=redact_elements(observation.offscreen_elements),
            screenshot=mask_boxes(observation, boxes) if boxes and observation.screenshot else observation.screenshot,
        )

    def _redact_pieces(self, pieces: Sequence[str]) -> list[str]:
        """Return the adjacent `pieces` redacted. A span across several is replaced in the first of them."""
        redacted = list(pieces)
        offsets = list(accumulate((len(piece) + 1 for piece in pieces), initial=0))
        for start, end, replacement in reversed(self.find_spans("\n".join(pieces))):
            for index, offset in enumerate(offsets[:-1]):
                if start < offset + len(pieces[index]) and end > offset:
                    prefix = redacted[index][: max(0, start - offset)]
                    suffix = redacted[index][end - offset :]
                    redacted[index] = prefix + replacement + suffix
                    replacement = ""
        return redacted

    def _redact_segment_texts(self, observation: Observation) -> dict[Segment, str]:
        """Return the redacted text of each segment that changes. A span may cross the viewport's edge."""
        segments = observation.all_segments if observation.offscreen_segments else observation.segments
        texts = self._redact_pieces([segment.text for segment in segments])
        return {segment: text for segment, text in zip(segments, texts, strict=True) if text != segment.text}

    def _redact_element(
        self, element: Element, replacements: Mapping[Segment, str], redact: Callable[[str], str]
    ) -> Element:
        """Return `element` redacted. Its name and context may copy a segment that has only a part of a span."""
        name = redact(element.name)
        context = redact(element.context)
        for segment, text in replacements.items():
            context = context.replace(segment.text, text)
            if element.box.contains_centre_of(segment.box):
                name = name.replace(segment.text, text)
        value = self.redact_field_value(element.value, element)
        return replace(element, name=name, value=value, options=tuple(map(redact, element.options)), context=context)

    def _list_redacted_boxes(self, observation: Observation) -> list[Box]:
        """Return the boxes of the segments and elements in view that show text to redact."""
        replacements = self._redact_segment_texts(observation)
        boxes = [segment.box for segment in observation.segments if segment in replacements]
        for element in observation.elements:
            is_marked = "secret" in element.state and element.value
            has_redacted_value = self.redact_field_value(element.value, element) != element.value
            if is_marked or has_redacted_value or self.find_spans(element.name):
                boxes.append(element.box)
        return boxes
