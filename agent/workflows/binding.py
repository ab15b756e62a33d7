"""Binding each parameter of a workflow to a span of a new task."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from memonaut.agent.workflows import lexicon
from memonaut.agent.workflows.field_names import MAX_NAME_TOKENS, select_field_name
from memonaut.agent.workflows.layout import TOGGLE_ROLES
from memonaut.agent.workflows.parameters import Parameter
from memonaut.agent.workflows.substitution import contains_value, normalize_text
from memonaut.agent.workflows.tokens import Token, classify_case, classify_shape, get_span_text, tokenize
from memonaut.agent.workflows.vocabulary import Vocabulary
from memonaut.agent.workflows.workflow import Workflow

MAX_SPAN_TOKENS = 30
MAX_TASK_TOKENS = 300
SPANS_PER_PARAMETER = 8
BEAM_WIDTH = 64
MIN_SPAN_SCORE = 0.0
MIN_MARGIN = 0.2  # over a binding that gives the same spans to other parameters
SAME_ORDER_SCORE = 0.4
MIN_CUE_WEIGHT = 0.6
DETERMINERS = frozenset({"the", "a", "an", "its", "this", "that", "their", "my", "is", "be", "should"})
OPENING_MARKS = frozenset(":=>")
CLOSING_MARKS = frozenset(";,.?!-/")


@dataclass(frozen=True)
class Mention:
    """A parameter's new `value`, at the token indexes `span` of the new task."""

    span: range
    value: str
    score: float
    is_offered: bool  # whether the recorded page had the value as an alternative to the old one


type Binding = tuple[Mention | None, ...]  # by parameter. None keeps the old value


def _list_cues(tokens: list[Token], span: range) -> dict[str, float]:
    """Return the concepts of the words beside `span`, each with a weight that falls with its distance."""
    cues: dict[str, float] = {}
    sides = (("<", tokens[: span.start][::-1], 1.0), (">", tokens[span.stop :], 0.7))
    for side, neighbours, weight in sides:
        for token in neighbours[:5]:
            word = token.text.casefold()
            if token.is_literal or (token.kind == "punctuation" and word in ",;.?!") or word in lexicon.CONJUNCTIONS:
                break
            if token.kind == "punctuation" and side == ">" and word in OPENING_MARKS:
                break
            if token.kind == "punctuation" or word in DETERMINERS:
                continue
            concepts = lexicon.expand_synonyms([lexicon.stem_word(word)])
            if token.is_function_word and len(concepts) == 1:
                cues.setdefault(side + word, 0.5 * weight)
                weight *= 0.8 if (side == "<" and word in ("to", "as", "by")) or word == "as" else 0.4
            else:
                cues = dict.fromkeys(concepts, weight) | cues
                weight *= 0.4
    return cues


class Binder:
    """Scores the spans of `task` for each parameter by shape, by cue words and by what the recorded pages offered."""

    def __init__(self, workflow: Workflow, vocabulary: Vocabulary, task: str) -> None:
        self._workflow = workflow
        self._vocabulary = vocabulary
        self._task = task
        self.tokens = tokenize(task)
        self._old_tokens = tokenize(workflow.episode.task)
        self._wording_concepts = lexicon.list_concepts(workflow.wording)
        self._known_concepts = self._wording_concepts | vocabulary.route | vocabulary.fields

    def find_binding(self) -> Binding | None:
        """Return the best binding, or None if a parameter has no value or two could be swapped."""
        aligned = self._align_wording()
        if aligned is not None or len(self.tokens) > MAX_TASK_TOKENS:
            return aligned
        beam: list[Binding] = [()]
        for parameter in self._workflow.parameters:
            mentions = self._list_mentions(parameter)
            if self._is_mentioned(parameter):
                mentions = [
                    mention
                    for mention in mentions
                    if mention.is_offered or len(mention.span) > 1 or self.tokens[mention.span.start].is_literal
                ]
            options: list[Mention | None] = [*mentions, None] if self._is_optional(parameter) else [*mentions]
            extended = [(*binding, option) for binding in beam for option in options if _is_free(option, binding)]
            beam = sorted(extended, key=_score_binding, reverse=True)[:BEAM_WIDTH]
        if not beam:
            return None
        best, *others = beam
        for other in others:
            is_permutation = _list_spans(other) == _list_spans(best)
            if is_permutation and _score_binding(best) - _score_binding(other) < MIN_MARGIN:
                return None
        return best

    def _is_mentioned(self, parameter: Parameter) -> bool:
        """Return whether the task has the words of a value that was not typed, in any inflection."""
        stems = set(lexicon.list_stems(parameter.value))
        is_words = bool(stems) and parameter.use != "typed" and not re.search(r"\d", parameter.value)
        return is_words and stems <= set(lexicon.list_stems(self._task))

    def _is_optional(self, parameter: Parameter) -> bool:
        """Return whether a wording may leave the value out. The comparison of intents then counts its words."""
        is_literal = any(self._old_tokens[index].is_literal for index in parameter.spans[0])
        is_unused_name = parameter.use in ("shown", "absent") and not is_literal
        return parameter.is_plain or is_unused_name or self._is_mentioned(parameter)

    def _align_wording(self) -> Binding | None:
        """Return the binding under which the task has the demonstration's exact wording, if there is just one."""
        slots = sorted((span.start, span.stop, n) for n, p in enumerate(self._workflow.parameters) for span in p.spans)
        old_words = [token.text.casefold() for token in self._old_tokens]
        new_words = [token.text.casefold() if token.kind != "quotation" else None for token in self.tokens]

        def align(slot_index: int, old_index: int, new_index: int) -> Iterator[list[tuple[int, Mention]]]:
            start, stop, number = slots[slot_index] if slot_index < len(slots) else (len(old_words), 0, -1)
            constant = old_words[old_index:start]
            begin = new_index + len(constant)
            if number < 0:
                if _strip_ending(constant) == _strip_ending(new_words[new_index:]):
                    yield []
            elif new_words[new_index:begin] == constant:
                for end in range(begin + 1, min(len(new_words), begin + MAX_SPAN_TOKENS) + 1):
                    mention = self._score_span(self._workflow.parameters[number], range(begin, end), is_aligned=True)
                    for rest in align(slot_index + 1, stop, end) if mention else ():
                        assert mention
                        yield [(number, mention), *rest]

        alignments = align(0, 0, 0)
        first = next(alignments, None)
        if first is None or next(alignments, None) is not None:
            return None
        mentions = dict(first)
        if any(mention.value != mentions[number].value for number, mention in first):
            return None
        return tuple(mentions[number] for number in range(len(self._workflow.parameters)))

    def _list_mentions(self, parameter: Parameter) -> list[Mention]:
        count = len(self.tokens)
        is_text = classify_shape(parameter.value) == "text" or self.has_variable_field(parameter)
        limit = MAX_SPAN_TOKENS if is_text else 1
        spans = (range(i, j) for i in range(count) for j in range(i + 1, min(count, i + limit) + 1))
        mentions = [m for span in spans if (m := self._score_span(parameter, span)) and m.score > MIN_SPAN_SCORE]
        return sorted(mentions, key=lambda mention: -mention.score)[:SPANS_PER_PARAMETER]

    def _score_span(self, parameter: Parameter, span: range, is_aligned: bool = False) -> Mention | None:
        tokens = self.tokens[span.start : span.stop]
        kinds = [token.kind for token in tokens]
        if "punctuation" in (kinds[0], kinds[-1]) or (len(span) > 1 and "quotation" in kinds):
            return None
        value = self._read_value(parameter, span)
        if parameter.use == "field":
            return self._score_field_name(parameter, span, value, is_aligned)
        is_same = normalize_text(value) == normalize_text(parameter.value)
        if not is_same and parameter.use in ("shown", "absent") and not self._workflow.gives_up:
            return None  # no action depends on the value, so the same actions would concern the old record
        is_offered = is_same or self._is_offered(parameter, value, tokens)
        if not is_aligned and self._splits_name(span) and not (is_same and parameter.is_plain):
            return None
        if not is_offered and not self._may_be_new_value(parameter, value, span, is_aligned):
            return None
        score = self._score_shape(parameter, value, tokens) + 2 * self._score_cues(parameter, span)
        if not is_aligned and self._is_inside_page_text(span):
            return None
        score += sum(token.is_name and not self._is_known_word(token) for token in tokens)
        if is_offered:
            score += 3 + 0.5 * len(span) + 1.5 * tokens[0].is_literal
        else:
            score += self._score_tokens(parameter, span) - 2 * bool(parameter.domain)
            if normalize_text(value) in self._vocabulary.page_texts and not all(map(self._is_known_word, tokens)):
                score += 2 if parameter.value in self._vocabulary.record_values else 0
        return Mention(span, value, score, is_offered)

    def _is_inside_page_text(self, span: range) -> bool:
        """Return whether `span` and an adjacent word spell a longer name that the recorded pages showed."""
        for start, stop in ((span.start - 1, span.stop), (span.start, span.stop + 1)):
            tokens = self.tokens[max(0, start) : stop]
            is_name = all(token.kind == "word" and token.text[0].isupper() for token in tokens)
            is_shown = normalize_text(" ".join(token.text for token in tokens)) in self._vocabulary.page_texts
            if is_name and is_shown and len(tokens) > len(span) and not lexicon.is_operation(tokens[0].text):
                return True
        return False

    def _splits_name(self, span: range) -> bool:
        """Return whether a capitalized word adjoins a capitalized end of `span`."""
        for outer_index, inner_index in ((span.start - 1, span.start), (span.stop, span[-1])):
            if 0 <= outer_index < len(self.tokens):
                outer = self.tokens[outer_index]
                inner = self.tokens[inner_index]
                is_inner_name = inner.kind == "word" and inner.text[0].isupper()
                is_in_wording = lexicon.stem_word(outer.text) in self._wording_concepts
                if is_inner_name and outer.is_name and not outer.is_literal and not is_in_wording:
                    return True
        return False

    def _score_field_name(self, parameter: Parameter, span: range, text: str, is_aligned: bool) -> Mention | None:
        tokens = self.tokens[span.start : span.stop]
        if tokens[0].kind == "quotation" and normalize_text(text) not in parameter.domain:
            return None
        if len(span) > MAX_NAME_TOKENS or tokens[0].is_function_word or tokens[-1].is_function_word:
            return None
        name = select_field_name(text, parameter.domain)
        is_same = name == normalize_text(parameter.value)
        if not is_same and not lexicon.list_concepts(text).isdisjoint(self._wording_concepts):
            return None
        previous = self.tokens[span.start - 1].text.casefold() if span.start else ""
        following = self.tokens[span.stop].text.casefold() if span.stop < len(self.tokens) else "."
        is_asked_for = (
            previous in ("its", "which", "what", "whose")
            or following == "="
            or (following in ("of", "for", "that", "in", "from", "?", "=", "-") and previous in ("the", "new", ":", ""))
        )
        if name:
            is_literal = lexicon.list_stems(name) == lexicon.list_stems(text)
            score = 0.5 * len(span) + is_literal + is_same + 2.5 * is_asked_for
            is_after_adjective = span.start > 1 and self.tokens[span.start - 2].text.casefold() == "the"
            if not (is_same or is_asked_for or is_aligned or previous == "the" or (is_after_adjective and is_literal)):
                return None
            return Mention(span, parameter.value if is_same else name, score, True)
        is_plain = all(token.kind == "word" and not token.is_literal and not token.is_function_word for token in tokens)
        step = self._workflow.steps[parameter.step_index]
        is_read = step.recorded.action.kind == "answer" or bool(step.text and step.text.readings)
        field = step.recorded.element
        is_row_label = field is not None and normalize_text(field.context) == normalize_text(parameter.value)
        is_plain = is_plain and not any(token.text.endswith("ed") for token in tokens[1:])  # a participle follows it
        is_plain = is_plain and (is_aligned or not following.endswith("ed") or not parameter.domain)
        if (
            (is_read or is_row_label)
            and is_plain
            and (is_asked_for or is_aligned)
            and not any(token.is_name for token in tokens)
        ):
            return Mention(span, text, 0.6 * len(span), False)  # the page may have other labels for another record
        return None

    def _read_value(self, parameter: Parameter, span: range) -> str:
        """Return the span's text, with the adjacent marks that belong to this kind of value."""
        value = get_span_text(self._task, self.tokens, span)
        first = self.tokens[span.start]
        last = self.tokens[span[-1]]
        if first.kind == "quotation":
            return value
        if classify_shape(parameter.value) == "secret":
            prefix = re.split(r"[\s:=]", self._task[: first.start])[-1]
            suffix = re.split(r"\s", self._task[last.end :])[0]
            return prefix + value + re.sub(r"[.,;]$", "", suffix)
        if self._task[last.end : last.end + 1] == ")" and value.count("(") > value.count(")"):
            return value + ")"
        ends_sentence = parameter.value[-1] in ".!?" and self._task[last.end : last.end + 1] in tuple(".!?")
        return value + self._task[last.end] if ends_sentence else value

    def _is_offered(self, parameter: Parameter, value: str, tokens: list[Token]) -> bool:
        if all(token.is_function_word for token in tokens):
            return False
        element = self._workflow.steps[parameter.step_index].recorded.element
        is_navigation = parameter.use == "clicked" and element is not None and element.role not in TOGGLE_ROLES
        is_verb = tokens[0].kind == "word" and len(tokens) == 1 and lexicon.is_operation(value)
        if is_verb and (is_navigation or (tokens[0].starts_sentence and not value.endswith("ed"))):
            return False
        is_unmarked = not any(token.is_literal or token.is_name for token in tokens)
        if is_unmarked and set(lexicon.list_stems(value)) <= self._wording_concepts:
            return False
        if normalize_text(value) in parameter.domain:
            return True
        is_marked = tokens[0].is_literal or all(token.is_name for token in tokens)
        is_partial = is_marked and normalize_text(parameter.value) not in parameter.domain
        return is_partial and sum(contains_value(option, value) for option in parameter.domain) == 1

    def _may_be_new_value(self, parameter: Parameter, value: str, span: range, is_aligned: bool) -> bool:
        """Return whether a value that the recorded page didn't offer can stand for `parameter`."""
        tokens = self.tokens[span.start : span.stop]
        old_shape = classify_shape(parameter.value)
        new_shape = classify_shape(value)
        if old_shape == "secret":
            has_cue = not lexicon.list_concepts(self._task).isdisjoint({"=password", "=login"})
            is_marked = tokens[0].is_literal or self._score_cues(parameter, span) >= MIN_CUE_WEIGHT
            is_marked = is_aligned or (has_cue and is_marked)
            return len(span) == 1 and is_marked and not self._is_known_word(tokens[0])
        if old_shape != new_shape and not self._accepts_shape(parameter, new_shape):
            return False
        return tokens[0].kind == "quotation" or self._may_be_unquoted_value(parameter, value, span, is_aligned)

    def _may_be_unquoted_value(self, parameter: Parameter, value: str, span: range, is_aligned: bool) -> bool:
        """Return whether the words at `span` are a value for `parameter`, instead of a part of the instruction."""
        tokens = self.tokens[span.start : span.stop]
        if parameter.is_plain and not tokens[0].is_literal:
            is_cued = is_aligned or self._score_cues(parameter, span) > 0
            if (
                not is_cued
                or any(map(self._is_known_word, tokens))
                or tokens[0].is_name != parameter.value[0].isupper()
            ):
                return False
        if self._has_clause(tokens):
            return False
        if any(token.kind == "punctuation" and token.text in "=>" for token in tokens):
            return False
        if is_aligned or self._is_delimited(span):
            return True
        if not self._looks_like_value(parameter, value, span):
            return False
        edges = (tokens[0], tokens[-1])
        if any(token.is_function_word and not token.is_name for token in edges):
            return False
        if any(token.kind == "punctuation" and token.text not in f"{parameter.value}'s&-" for token in tokens):
            return False
        is_sentence = len(span) > 2 and tokens[0].is_name
        return is_sentence or not any(_changes_intent(token) for token in tokens)

    def has_variable_field(self, parameter: Parameter) -> bool:
        """Return whether the task also chooses the field that `parameter` is typed into."""
        indexes = {other.step_index for other in self._workflow.parameters if other.use == "field"}
        return parameter.use == "typed" and parameter.step_index in indexes

    def _accepts_shape(self, parameter: Parameter, shape: str) -> bool:
        """Return whether a value of another `shape` can stand for `parameter`."""
        return self.has_variable_field(parameter) or (shape == "secret" and parameter.use == "typed")

    def _looks_like_value(self, parameter: Parameter, value: str, span: range) -> bool:
        """Return whether unquoted words that nothing delimits are marked as a value by their form or their position."""
        tokens = self.tokens[span.start : span.stop]
        first = tokens[0]
        if first.is_literal or first.is_name or (first.starts_sentence and first.text[0].isupper()):
            if first.starts_sentence and not first.is_literal and lexicon.is_instruction_word(first.text):
                return False
            if normalize_text(value) in self._vocabulary.page_texts:
                return len(span) > 1 or not self._is_known_word(first)
            lowercase = [
                t for t in tokens[1:] if not (t.is_name or t.is_literal or t.is_function_word or t.kind != "word")
            ]
            if not lowercase:
                return len(span) > 1 or not self._is_known_word(first)
            following = self.tokens[span.stop : span.stop + 1]
            ends_clause = all(token.kind == "punctuation" or token.is_function_word for token in following)
            is_prose = classify_case(parameter.value) == "sentence"
            return is_prose and ends_clause and not self._is_known_word(tokens[-1])
        if parameter.value[0].isupper() or any(map(self._is_known_word, tokens)):
            return False
        previous = self.tokens[span.start - 1].text.casefold() if span.start else ""
        return self._score_cues(parameter, span) >= MIN_CUE_WEIGHT or previous not in DETERMINERS

    def _has_clause(self, tokens: list[Token]) -> bool:
        """Return whether unquoted words go on to another instruction, as in "Foo and delete it"."""
        words = [token for token in tokens if token.text.casefold() not in DETERMINERS or token is tokens[0]]
        field_stems = self._vocabulary.other_fields | self._vocabulary.fields
        for previous, token in pairwise(words):
            connector = previous.text.casefold()
            if connector in (";", "then") or (token.starts_sentence and token.kind == "word"):
                return True
            is_joined = connector in lexicon.CONJUNCTIONS or connector == ","
            if is_joined and (_changes_intent(token) or lexicon.is_operation(token.text) or token.text == "tell"):
                return True
            introduces_field = is_joined or connector in ("with", "as", "in", "under")
            if introduces_field and lexicon.stem_word(token.text) in field_stems:
                return True
        return False

    def _is_delimited(self, span: range) -> bool:
        """Return whether the span is all that stands between a colon and the end of its clause."""
        opens = span.start > 0 and self.tokens[span.start - 1].text in OPENING_MARKS
        following = self.tokens[span.stop : span.stop + 1]
        return opens and all(token.kind == "punctuation" and token.text in CLOSING_MARKS for token in following)

    def _is_known_word(self, token: Token) -> bool:
        if token.kind != "word" or token.is_literal:
            return False
        is_in_demonstration = not lexicon.list_concepts(token.text).isdisjoint(self._known_concepts)
        return is_in_demonstration or lexicon.is_instruction_word(token.text)

    def _score_tokens(self, parameter: Parameter, span: range) -> float:
        """Return how much the span's tokens look like a value, as opposed to words of the instruction."""
        tokens = self.tokens[span.start : span.stop]
        if tokens[0].kind == "quotation":
            return 3.5
        is_delimited = self._is_delimited(span) and not any(token.text in (",", "=") for token in tokens)
        is_prose = " " in parameter.value and classify_case(parameter.value) in ("sentence", "lower")
        score = 1.5 * is_delimited
        for token in tokens:
            if token.is_literal or token.is_name:
                score += 0.6 if self._is_known_word(token) else 1.5
            elif token.kind == "punctuation" or token.is_function_word:
                score -= 0.1 if is_prose or is_delimited else 1
            elif self._is_known_word(token):
                score -= 0 if is_delimited and is_prose else 1.2
            else:
                score += 0.6
        if " " not in parameter.value:
            score -= 1.2 * (len(span) - 1)
        return min(score, 3 + 0.1 * score)

    def _score_shape(self, parameter: Parameter, value: str, tokens: list[Token]) -> float:
        old = parameter.value
        if self.has_variable_field(parameter) and classify_shape(old) != classify_shape(value):
            return -0.5
        if classify_shape(old) != "text":
            return 1.5 if classify_shape(old) != "secret" else 1.0 * bool(re.search(r"[\d\W]", value))
        score = -abs(math.log(max(1, len(value.split())) / len(old.split())))
        is_case_known = not (tokens[0].kind == "word" and tokens[0].starts_sentence)
        if is_case_known:
            score += 0.75 if classify_case(old) == classify_case(value) else -0.5
        return score - 0.75 * (old.endswith(".") != value.endswith("."))

    def _score_cues(self, parameter: Parameter, span: range) -> float:
        old_cues: dict[str, float] = {}
        for old_span in parameter.spans:
            old_cues |= _list_cues(self._old_tokens, old_span)
        for label in parameter.labels:
            old_cues |= dict.fromkeys(lexicon.list_concepts(label), 1.0)
        new_cues = _list_cues(self.tokens, span)
        return max((min(weight, old_cues.get(concept, 0)) for concept, weight in new_cues.items()), default=0)


def _changes_intent(token: Token) -> bool:
    stem = lexicon.stem_word(token.text)
    return not token.is_name and (stem in lexicon.SPECIFIC_OPERATIONS or stem in lexicon.MODIFIERS)


def _strip_ending(words: Sequence[str | None]) -> list[str | None]:
    return list(words[:-1] if words and words[-1] in (".", "!") else words)


def _is_free(mention: Mention | None, binding: Binding) -> bool:
    return mention is None or all(set(mention.span).isdisjoint(other.span) for other in binding if other)


def _list_spans(binding: Binding) -> set[range]:
    return {mention.span for mention in binding if mention}


def _score_binding(binding: Binding) -> float:
    mentions = [mention for mention in binding if mention]
    is_ordered = all(first.span.start < second.span.start for first, second in pairwise(mentions))
    return sum(mention.score for mention in mentions) + SAME_ORDER_SCORE * is_ordered
