"""What a task's text requests: its kinds of change, and its explicit values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from memonaut.agent.workflows.lexicon import expand_synonyms, is_instruction_word, list_concepts, list_stems, stem_word
from memonaut.agent.workflows.tokens import Token
from memonaut.agent.writes.clauses import Clause, list_write_clauses, split_clauses
from memonaut.agent.writes.vocabulary import (
    GENERIC_KINDS,
    contains_text,
    get_words,
    has_read_operation,
    has_stem,
    list_specific_kinds,
    list_verb_kinds,
)
from memonaut.memory.episodes import Episode

MAX_CUE_WORDS = 4


@dataclass(frozen=True)
class TaskValue:
    """A quotation, a word with a digit or a symbol, or a capitalized name.

    Attributes:
        text: The value without quotation marks.
        is_name: Whether only capital letters mark it, which is weaker evidence of a value.
        cue: The lowercase words between the previous value, or the start of the clause, and this one.
        part_index: Values with different indexes may belong to different writes.
        is_object: Whether it is the first value after a verb of change, or in a list that starts there.
        is_source: Whether the wording makes it the place that another value is copied from.
    """

    text: str
    is_name: bool
    cue: tuple[str, ...]
    part_index: int
    is_object: bool
    is_source: bool

    @property
    def is_assigned(self) -> bool:
        """Whether it directly follows "to" or an operator, as a field's new value does."""
        return self.cue[-1:] in (("to",), ("=",), (">",), ("be",))


@dataclass(frozen=True)
class TaskAnalysis:
    """The result of `analyze_task`.

    Attributes:
        text: The task without its prohibitions.
        kinds: The requested kinds of change. See `list_requested_changes`.
        forbidden_kinds: The kinds that a prohibition names.
        values: The explicit values, in order.
        concepts: The stems and synonym classes of the whole task.
        subjects: The runs of uncommon words in the clauses that request a change, which may name a record.
        has_derivation: Whether the wording says that a value has to be looked up.
    """

    text: str
    kinds: frozenset[str]
    forbidden_kinds: frozenset[str]
    values: tuple[TaskValue, ...]
    concepts: frozenset[str]
    subjects: tuple[str, ...]
    has_derivation: bool

    @property
    def subject_words(self) -> list[str]:
        """The words of all `subjects`."""
        return [word for subject in self.subjects for word in subject.split()]


def list_requested_changes(task: str) -> frozenset[str]:
    """Return the kinds of change that `task` requests. The set is empty for a task that only reads or logs in.

    A kind is "create", "edit", a specific operation of the lexicon such as "delete", "comment" or "buy", or:
    "submit" for filling in a form, "any" for a verb such as "handle", and "unknown" for wording that is not
    recognized either as a read or as a change.
    """
    return analyze_task(task).kinds


def list_unaccounted_values(episode: Episode) -> list[str]:
    """Return the task's quotations, numbers, addresses and dates that no step typed or chose and no page showed."""
    texts = [step.action.value or "" for step in episode.steps if not step.error and step.action.kind != "answer"]
    for observation in filter(None, [*(step.observation for step in episode.steps), episode.final]):
        texts += [observation.url, observation.title, *observation.all_lines]
        texts += [f"{element.name}\n{element.value}" for element in observation.all_elements]
    accounted_text = "\n".join(texts)
    values = dict.fromkeys(value.text for value in analyze_task(episode.task).values if not value.is_name)
    return [value for value in values if not contains_text(accounted_text, value)]


@lru_cache(maxsize=256)
def analyze_task(task: str) -> TaskAnalysis:
    """Return what the text `task` requests."""
    clauses = split_clauses(task)
    prohibitions = [clause for clause in clauses if clause.mood == "prohibition"]
    affirmations = [clause for clause in clauses if clause.mood != "prohibition"]
    write_clauses = list_write_clauses(clauses)
    kinds = _collect_kinds(clauses, write_clauses)
    forbidden_kinds = {kind for clause in prohibitions for kind in list_specific_kinds(clause.stems)}
    subjects = _list_subjects(write_clauses) or _list_subjects(affirmations)
    words = [word for clause in affirmations for word in clause.words]
    function_verbs = get_words("field_verbs").intersection(words)
    text = task
    for clause in reversed(prohibitions):
        text = text[: clause.tokens[0].start] + text[clause.tokens[-1].end :]
    return TaskAnalysis(
        text=text,
        kinds=frozenset(kinds),
        forbidden_kinds=frozenset(forbidden_kinds - GENERIC_KINDS - kinds),
        values=tuple(_iterate_values(affirmations, write_clauses)),
        concepts=frozenset(list_concepts(task) | expand_synonyms(map(stem_word, function_verbs))),
        subjects=subjects,
        has_derivation=_has_derivation(words),
    )


def _collect_kinds(clauses: list[Clause], write_clauses: list[Clause]) -> set[str]:
    kinds = {kind for clause in write_clauses for kind in clause.list_kinds()}
    stems = [stem for clause in clauses for stem in clause.stems]
    is_login = "password" in stems and "submit" in kinds and "new" not in stems
    if kinds <= {"submit", "unknown"} and (is_login or has_read_operation(stems)):
        return set()  # as in "enter the name and press login"
    is_recognized = any(clause.mood in ("question", "read") for clause in clauses)
    return kinds if kinds or (is_recognized and not _ends_with_given_value(clauses)) else {"unknown"}


def _ends_with_given_value(clauses: list[Clause]) -> bool:
    """Return whether an instruction is followed by a statement such as "The size is Small", which suggests a form."""
    last_sentence = [clause for clause in clauses if clause.sentence_index == clauses[-1].sentence_index]
    has_copula = any(clause.terminator == ":" or "is" in clause.words for clause in last_sentence)
    is_statement = has_copula and all(clause.mood == "fragment" for clause in last_sentence)
    stems = [stem for clause in clauses for stem in clause.stems]
    return is_statement and not has_read_operation(stems) and all(clause.mood != "question" for clause in clauses)


def _has_derivation(words: list[str]) -> bool:
    """Return whether `words` name a lookup, or describe a value as in "set it to the price of"."""
    first_assignment = next((index for index, word in enumerate(words) if word in get_words("assignment_words")), None)
    has_description = first_assignment is not None and "of" in words[first_assignment:]
    return has_description or not get_words("derivation_words").isdisjoint(words)


def _list_subjects(clauses: list[Clause]) -> tuple[str, ...]:
    verbs = {clause.verb for clause in clauses if clause.mood in ("read", "write")}

    def is_uncommon_word(token: Token) -> bool:
        is_content_word = token.kind == "word" and bool(list_stems(token.text)) and not token.text.endswith("ly")
        return is_content_word and not is_instruction_word(token.text) and stem_word(token.text) not in verbs

    runs = [list(run) for clause in clauses for matches, run in groupby(clause.tokens, is_uncommon_word) if matches]
    return tuple(" ".join(token.text for token in run) for run in runs)


def _iterate_values(clauses: list[Clause], write_clauses: list[Clause]) -> Iterator[TaskValue]:
    part_index = 0
    ends_with_object = False  # whether the previous clause does, so that a list may continue it
    for clause in clauses:
        values = list(_split_values(clause))
        is_list_item = ends_with_object and bool(values) and set(values[0][0]) <= {"and", "the"}
        starts_part = is_list_item or clause in write_clauses
        if starts_part and {"it", "its", "their"}.isdisjoint(clause.words):
            part_index += 1
        for index, (cue, tokens) in enumerate(values):
            text = " ".join(token.text for token in tokens)
            is_name = _classify_token(tokens[0]) == "name"
            is_source = clause.mood == "read" or _is_source_cue(cue, clause)
            yield TaskValue(text, is_name, cue, part_index, starts_part and index == 0, is_source)
        ends_with_object = starts_part and len(values) == 1 and clause.terminator in ("", ",")


def _split_values(clause: Clause) -> Iterator[tuple[tuple[str, ...], list[Token]]]:
    """Yield the tokens of each value in `clause`, with the words that precede it."""
    cue: tuple[str, ...] = ()
    for category, group in groupby(clause.tokens, _classify_token):
        tokens = list(group)
        if category == "other":
            cue = tuple(token.text.casefold() for token in tokens)
            continue
        for value_tokens in [[token] for token in tokens] if category == "literal" else [tokens]:
            is_common_word = len(value_tokens) == 1 and _is_common_capitalized_word(value_tokens[0])
            if category == "literal" or not is_common_word:
                yield cue, value_tokens
                cue = ()


def _classify_token(token: Token) -> str:
    if token.is_literal or (token.kind == "word" and token.text.startswith("/")):  # a path
        return "literal"
    is_first_name = token.starts_sentence and token.text.istitle() and not _is_verb_or_common(token.text)
    return "name" if token.is_name or (is_first_name and token.kind == "word") else "other"


def _is_verb_or_common(word: str) -> bool:
    stem = stem_word(word)
    return is_instruction_word(word) or bool(list_verb_kinds(stem)) or has_stem([stem], "read_verbs", "click_verbs")


def _is_common_capitalized_word(token: Token) -> bool:
    return not token.is_name or token.text.isupper() or token.is_function_word


def _is_source_cue(cue: tuple[str, ...], clause: Clause) -> bool:
    if not get_words("source_words").isdisjoint(cue[-MAX_CUE_WORDS:]):
        return True
    if "of" not in cue[-MAX_CUE_WORDS:]:
        return False
    return clause.verb == "copi" or not get_words("assignment_words").isdisjoint(cue)
