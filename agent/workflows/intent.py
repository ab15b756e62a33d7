"""Deciding whether two wordings ask for the same thing, once their values are taken out."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from memonaut.agent.workflows import lexicon
from memonaut.agent.workflows.substitution import normalize_text
from memonaut.agent.workflows.tokens import tokenize
from memonaut.agent.workflows.vocabulary import Vocabulary
from memonaut.agent.workflows.wording import (
    SLOT,
    asks_for_change,
    is_question,
    is_view_request,
    list_background_sentences,
)
from memonaut.agent.workflows.workflow import Workflow

MAX_COST = 1.25  # a task fits while its differences cost less
VETO = 100.0
MAX_SHARED_WORDS = 2
# Tuned on pairs of tasks from the training applications. A negative cost is evidence of a fit.
COSTS = {
    # The kind of request.
    "question for an action": VETO,
    "action for a question": VETO,
    "lookup for a question": 0.1,
    "change for a view": VETO,
    "other general operation": 1.0,
    "create for edit": 3.2,
    "added lookup": 2.0,
    "added create": 0.6,
    "missing create": 0.6,
    "gives up": 0.1,
    "added operation": VETO,
    "added operation on the route": 0.3,
    "missing operation": VETO,
    "missing safe operation": 1.7,
    "background operation": 0.8,
    "operation as a noun": 1.2,
    "added clause": VETO,
    "missing clause": 0.5,
    # Values.
    "leftover value": VETO,
    "leftover name": 1.4,
    "unused value": 0.5,
    "missing value": VETO,
    "value not offered": 1.0,
    "option not offered": 1.8,
    "other navigation": 0.1,
    "existing value for a new one": 0.7,
    "other letter case": 1.1,
    "other initial": 1.7,
    "other length": 1.7,
    "instruction in value": 1.1,
    "other field name": 0.4,
    "other typed field": 0.5,
    "offered record": -0.5,
    # Words.
    "other noun": VETO,
    "other noun beside a shared word": 0.8,
    "other field": VETO,
    "background word": 0.2,
    "unused word": 0.3,
    "added field": 0.9,
    "added toggle": 1.4,
    "added control": 1.2,
    "added word": 0.7,
    "missing field": 0.7,
    "missing control": 0.9,
    "missing word": 0.2,
    "no shared word": 0.4,
    "shared word": -0.5,
    "shared operation": -0.8,
    "word for word": 0.4,
    "other wording": -0.4,
}
PAGE_STEMS = frozenset(lexicon.list_stems("page table row list"))  # they say where to look, not what for
FILTER_STEMS = frozenset(lexicon.list_stems("filter list search"))
SAFE_OPERATIONS = frozenset({"search", "sort", "login", "comment", "all"})  # a wording often leaves them implicit
_CLAUSE_BREAK = re.compile(rf"\b(?:{'|'.join(sorted(lexicon.CONJUNCTIONS))})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Difference:
    """One way in which a task differs from, or agrees with, a demonstration's wording."""

    kind: str  # a key of `COSTS`
    text: str = ""

    @property
    def cost(self) -> float:
        """The evidence against a fit. It is negative for an agreement."""
        return COSTS[self.kind]


def _collect_classes(stems: Iterable[str], table: dict[str, frozenset[str]]) -> set[str]:
    return {name for stem in stems for name in table.get(stem, ())}


def _list_unmatched(stems: Iterable[str], concepts: set[str], is_in_question: bool = False) -> list[str]:
    """Return the `stems` that are not among `concepts`, apart from operations and modifiers."""
    tables = (lexicon.GENERAL_OPERATIONS, lexicon.SPECIFIC_OPERATIONS, lexicon.MODIFIERS)
    unique = list(dict.fromkeys(stems))
    plain = [stem for stem in unique if not any(stem in table for table in tables)]
    if is_in_question:
        plain += [
            stem for stem in unique if stem in lexicon.SPECIFIC_OPERATIONS and stem not in lexicon.GENERAL_OPERATIONS
        ]
    return [stem for stem in plain if lexicon.expand_synonyms([stem]).isdisjoint(concepts)]


def _list_nouns(wording: str) -> set[str]:
    """Return the stems of the words that say what a value is, by standing directly before it."""
    wording = re.sub(r"\b(?:will|should|must|can|also|to)(?: also)? \w+ ", "", wording)  # a verb follows these
    words = re.findall(rf"(\w+)(?: named| called| titled)?[\s#:]*{SLOT}", wording)
    return {stem for word in words for stem in lexicon.list_stems(word) if not lexicon.is_operation(word)}


def _list_imperatives(wording: str) -> list[str]:
    """Return the first stem of each clause."""
    clauses = [text for sentence in re.split(r"[.;,?!]", wording) for text in _CLAUSE_BREAK.split(sentence)]
    commands = [clause for clause in clauses if re.match(r"\s*(please\s+)?(?!wh|how|i\b)\w", clause, re.IGNORECASE)]
    return [stem for clause in commands for stem in lexicon.list_stems(clause)[:1]]


def _list_background_stems(wording: str) -> set[str]:
    """Return the stems that only the background sentences of `wording` have."""
    request = wording
    for sentence in list_background_sentences(wording):
        request = request.replace(sentence, "")
    return set(lexicon.list_stems(wording)) - set(lexicon.list_stems(request))


def _list_determined_stems(wording: str) -> set[str]:
    """Return the stems of the words after a determiner, which are nouns or adjectives, as in "the purchase"."""
    words = re.findall(r"\b(?:the|an?|this|that|my|our|its|their) (\w+)", wording, re.IGNORECASE)
    return {lexicon.stem_word(word) for word in words}


def _drop_participles(wording: str) -> str:
    """Return `wording` without words such as "saved" in "the code that I saved", which ask for no change."""
    return re.sub(r"\b(?:I|we|that|was|were) \w+ed\b", "", wording)


def _drop_side_clauses(wording: str, vocabulary: Vocabulary) -> str:
    """Return `wording` without clauses such as "but don't pay", if they forbid nothing that the workflow touches."""
    touched = vocabulary.fields | vocabulary.toggles | vocabulary.commands
    for opener in reversed(list(lexicon.SIDE_CLAUSE_OPENER.finditer(wording))):
        clause = re.split(r"[.;,]", wording[opener.end() :])[0]
        has_value = SLOT in clause or any(token.is_literal for token in tokenize(clause))
        if not has_value and touched.isdisjoint(lexicon.list_concepts(clause)):
            wording = wording[: opener.start()] + wording[opener.end() + len(clause) :]
    return wording


class IntentComparison:
    """Compares the demonstration's `old_wording` with `new_wording`. Both have a slot for each bound value."""

    def __init__(self, workflow: Workflow, vocabulary: Vocabulary, old_wording: str, new_wording: str) -> None:
        self._vocabulary = vocabulary
        self._old_wording = _drop_side_clauses(old_wording, vocabulary)
        self._new_wording = _drop_side_clauses(new_wording, vocabulary)
        has_readings = [bool(step.text and step.text.readings) for step in workflow.steps]
        self._answers = is_question(old_wording) or (
            has_readings[-1] and not asks_for_change(_drop_participles(old_wording))
        )
        self._gives_up = workflow.gives_up
        self._has_input = (
            any(parameter.use == "typed" for parameter in workflow.parameters) and len(workflow.values) > 1
        )
        self._is_view = is_view_request(old_wording) and not self._answers
        self._copies = any(has_readings[:-1])
        self._old_stems = lexicon.list_stems(self._old_wording)
        self._new_stems = lexicon.list_stems(self._new_wording)
        self._old_concepts = lexicon.expand_synonyms(self._old_stems)
        self._new_concepts = lexicon.expand_synonyms(self._new_stems)
        self._explained = self._old_concepts | vocabulary.route | vocabulary.fields | vocabulary.titles
        self._background = _list_background_stems(self._old_wording) | _list_background_stems(self._new_wording)
        self._nouns = _list_determined_stems(f"{self._old_wording} {self._new_wording}")
        # Without its record, a demonstration never reaches the rest of its task.
        self._lacks_record = workflow.gives_up and sum(p.use == "typed" for p in workflow.parameters) <= 1
        if self._copies:
            self._explained |= {"same", "match"}

    def list_differences(self) -> list[Difference]:
        """Return each difference between the wordings."""
        return [
            *self._compare_requests(),
            *self._compare_operations(lexicon.SPECIFIC_OPERATIONS),
            *self._compare_operations(lexicon.MODIFIERS),
            *self._list_leftover_values(),
            *self._compare_words(),
            *self._compare_clauses(),
        ]

    def _compare_requests(self) -> Iterator[Difference]:
        yield Difference("other wording")
        if self._gives_up:
            yield Difference("gives up")
        if is_question(self._new_wording):
            if not self._answers:
                yield Difference("question for an action")
            return
        if self._answers:
            request = self._new_wording
            for sentence in list_background_sentences(request):
                request = request.replace(sentence, "")
            is_lookup = lexicon.LOOKUP_PHRASE.search(request.casefold())
            is_lookup = (
                None
                if asks_for_change(lexicon.LOOKUP_PHRASE.sub("", _drop_participles(request).casefold()))
                else is_lookup
            )
            yield Difference("lookup for a question" if is_lookup else "action for a question")
            return
        has_lookups = ["look up" in wording.casefold() for wording in (self._old_wording, self._new_wording)]
        if has_lookups == [False, True] and not (self._copies or self._is_view or self._gives_up):
            yield Difference("added lookup")
        yield from self._compare_general_operations()

    def _compare_general_operations(self) -> Iterator[Difference]:
        old = _collect_classes(self._old_stems, lexicon.GENERAL_OPERATIONS)
        new = _collect_classes(self._new_stems, lexicon.GENERAL_OPERATIONS)
        old_strict = _collect_classes(self._old_stems, lexicon.STRICT_OPERATIONS)
        new_strict = _collect_classes(self._new_stems, lexicon.STRICT_OPERATIONS)
        if old_strict and new_strict and old_strict.isdisjoint(new_strict):
            yield Difference("create for edit")
        elif "create" in new_strict and "create" not in old:
            yield Difference("added create")
        elif "create" in old_strict and "create" not in new:
            yield Difference("missing create")
        if _collect_classes(self._old_stems, lexicon.SPECIFIC_OPERATIONS) - {"search", "copy"}:
            return
        if (old == {"view"} and new and "view" not in new) or (new == {"view"} and old and "view" not in old):
            yield Difference("change for a view")
        elif old and new and (old - {"view"} or old).isdisjoint(new):
            yield Difference("other general operation")

    def _list_implied_operations(self) -> set[str]:
        """Return the operations that a wording may name or leave out without asking for something else."""
        ignored = {"copy"} if self._copies else set()
        if self._answers or asks_for_change(self._old_wording):
            ignored.add("search")  # it is the way to the record
        if is_view_request(self._old_wording):
            ignored.add("all")
        is_filter = all(not FILTER_STEMS.isdisjoint(stems) for stems in (self._old_stems, self._new_stems))
        if self._is_view and self._has_input and is_filter and is_view_request(self._new_wording):
            ignored.add("search")  # to filter a list is to search it
        return ignored

    def _compare_operations(self, table: dict[str, frozenset[str]]) -> Iterator[Difference]:
        ignored = self._list_implied_operations()
        old_stems = self._old_stems
        new_stems = self._new_stems
        if self._answers and table is lexicon.SPECIFIC_OPERATIONS:  # in a question, "closed" asks for no action
            old_stems = _list_imperatives(self._old_wording)
            new_stems = _list_imperatives(self._new_wording)
        old = _collect_classes(old_stems, table) - ignored
        new = _collect_classes(new_stems, table) - ignored
        for name in old & new:
            yield Difference("shared operation", name)
        on_route = _collect_classes(self._vocabulary.route | self._vocabulary.fields, table) - {"negation"}
        if not old:
            on_route.discard("search")
        for name in sorted(new - old):
            stems = [stem for stem in self._new_stems if name in table.get(stem, ())]
            if name in on_route:
                yield Difference("added operation on the route", name)
            else:
                yield Difference(self._classify_operation(stems, table) or "added operation", name)
        for name in sorted(old - new):
            stems = [stem for stem in self._old_stems if name in table.get(stem, ())]
            if self._new_concepts.isdisjoint(lexicon.expand_synonyms(stems)):
                kind = "missing safe operation" if name in SAFE_OPERATIONS else "missing operation"
                if name in on_route or name in SAFE_OPERATIONS:
                    yield Difference(kind, name)
                else:
                    yield Difference(self._classify_operation(stems, table) or kind, name)

    def _classify_operation(self, stems: list[str], table: dict[str, frozenset[str]]) -> str | None:
        """Return a weaker kind of difference if `stems` ask for no action and no recorded page has their control."""
        if not lexicon.expand_synonyms(stems).isdisjoint(lexicon.expand_synonyms(self._vocabulary.other_fields)):
            return None
        if self._background.issuperset(stems):
            return "background operation"
        is_noun = table is lexicon.SPECIFIC_OPERATIONS and self._nouns.issuperset(stems)
        return "operation as a noun" if is_noun and self._vocabulary.other_controls.isdisjoint(stems) else None

    def _list_leftover_values(self) -> Iterator[Difference]:
        old_texts = {normalize_text(token.text) for token in tokenize(self._old_wording)}
        for token in tokenize(self._new_wording):
            text = normalize_text(token.text)
            if token.kind == "punctuation" or text in old_texts or text in self._vocabulary.route_texts:
                continue
            is_unknown = bool(_list_unmatched(lexicon.list_stems(text), self._explained))
            if self._lacks_record and is_unknown and (token.is_literal or token.is_name):
                yield Difference("unused value", token.text)
            elif token.is_literal and (is_unknown or re.search(r"[\d@]", text)):
                yield Difference("leftover value", token.text)
            elif is_unknown and not lexicon.is_instruction_word(text):
                if (
                    text in self._vocabulary.other_options
                    and lexicon.stem_word(text) not in self._vocabulary.other_fields
                ):
                    yield Difference("leftover value", token.text)
                elif token.is_name:
                    yield Difference("leftover name", token.text)

    def _classify_added_word(self, stem: str) -> str:
        """Return the kind of difference for a word that only the new wording has."""
        vocabulary = self._vocabulary
        if self._lacks_record:
            return "unused word"
        if stem in PAGE_STEMS or (stem in self._background and stem not in vocabulary.other_fields):
            return "background word"
        if stem in vocabulary.toggles:
            return "added toggle"
        if stem in vocabulary.other_fields:
            return "added field"
        return "added control" if stem in vocabulary.other_controls else "added word"

    def _compare_words(self) -> Iterator[Difference]:
        vocabulary = self._vocabulary
        added = _list_unmatched(self._new_stems, self._explained | {"=site"}, self._answers)
        yield from (Difference(self._classify_added_word(stem), stem) for stem in added)
        missing = _list_unmatched(self._old_stems, self._new_concepts | {"=site"}, self._answers)
        verbs = [stem for stem in self._old_stems if stem in lexicon.STRICT_OPERATIONS and stem in lexicon.SYNONYMS]
        implied_fields = (lexicon.expand_synonyms(verbs) & vocabulary.fields) - self._new_concepts  # as "rename" has
        lacks_field = bool(implied_fields or lexicon.expand_synonyms(missing) & vocabulary.fields)
        added_controls = set(added) & (vocabulary.other_fields | vocabulary.other_controls)
        changes_other_field = lacks_field and not vocabulary.other_fields.isdisjoint(added)
        asks_for_other_field = self._answers and missing and added_controls - PAGE_STEMS
        if changes_other_field or asks_for_other_field:
            yield Difference("other field")
        old_nouns = _list_nouns(self._old_wording)
        added_nouns = set(added) & _list_nouns(self._new_wording)
        unshared = _list_unmatched(self._new_stems, self._old_concepts)
        shared = [stem for stem in _list_unmatched(self._new_stems, set()) if stem not in unshared]
        if added_nouns and old_nouns and (old_nouns <= set(missing) or added_nouns & added_controls):
            is_same_subject = shared and not self._is_view
            yield Difference("other noun beside a shared word" if is_same_subject else "other noun")
        for stem in missing:
            concepts = lexicon.expand_synonyms([stem])
            if not concepts.isdisjoint(vocabulary.fields):
                yield Difference("missing field", stem)
            else:
                yield Difference("missing word" if concepts.isdisjoint(vocabulary.route) else "missing control", stem)
        if added and missing:
            yield Difference("word for word")
        yield from (Difference("shared word", stem) for stem in shared[:MAX_SHARED_WORDS])
        specific = [stem for stem in self._new_stems if stem not in lexicon.GENERAL_OPERATIONS]
        if missing and lexicon.expand_synonyms(specific).isdisjoint(self._old_concepts):
            yield Difference("no shared word")

    def _compare_clauses(self) -> Iterator[Difference]:
        """A clause after a conjunction, with no value and no word of the other wording, is another instruction."""
        sides = (
            ("added clause", self._new_wording, self._explained),
            ("missing clause", self._old_wording, self._new_concepts),
        )
        for kind, wording, concepts in sides:
            for text in _CLAUSE_BREAK.split(wording)[1:]:
                clause = re.split(r"[.;?!]", text)[0]
                stems = lexicon.list_stems(clause)
                is_instruction = not (self._is_view and re.match(r"\s*(?:its|their|leave|keep)\b", clause))
                if (
                    stems
                    and is_instruction
                    and SLOT not in clause
                    and concepts.isdisjoint(lexicon.expand_synonyms(stems))
                ):
                    yield Difference(kind, clause.strip())
