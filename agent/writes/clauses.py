"""A task as clauses, and the kinds of change that each one requests or forbids."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from typing import Literal

from memonaut.agent.workflows.lexicon import (
    GENERAL_OPERATIONS,
    QUESTION_PHRASE,
    QUESTION_WORDS,
    STRICT_OPERATIONS,
    list_stems,
    stem_word,
)
from memonaut.agent.workflows.tokens import Token, tokenize
from memonaut.agent.writes.vocabulary import (
    SEVERE_KINDS,
    get_stems,
    get_words,
    has_read_operation,
    list_specific_kinds,
    list_verb_kinds,
)

Mood = Literal[
    "question",
    "read",  # an instruction that changes nothing
    "write",  # an instruction to change something
    "goal",  # a statement of how something should be
    "prohibition",
    "fragment",  # anything else
]
VALUE_MASK = "_"
MAX_PHRASE_WORDS = 4
SENTENCE_ENDS = ".?!"
CLAUSE_ENDS = ",;:()"
NUMBERED_ORDER = re.compile(r"(order|request) (# )?\d{3}", re.IGNORECASE)
NEGATED_KINDS = {"subscribe": "unsubscribe", "lock": "unlock", "block": "unblock", "pin": "unpin"}


@dataclass(frozen=True)
class Clause:
    """The tokens between two punctuation marks or conjunctions.

    Attributes:
        tokens: Its tokens, with the conjunction that opens it.
        sentence_index: The index of its sentence in the task.
        terminator: The punctuation mark that follows it, or "".
    """

    tokens: tuple[Token, ...]
    sentence_index: int
    terminator: str

    @cached_property
    def words(self) -> list[str]:
        """The lowercase words after the opening formula. Values are masked, unless they name a control to click."""
        words = [token.text.casefold().replace("\u2019", "'") for token in self.tokens]
        if get_words("click_verbs").isdisjoint(words):
            is_value = [token.is_literal or (token.is_name and index > 0) for index, token in enumerate(self.tokens)]
            words = [VALUE_MASK if masks else word for word, masks in zip(words, is_value, strict=True)]
        opening_words = get_words("polite_words") | (get_words("clause_words") - {"without"})
        return words if words[:2] == ["go", "to"] else list(dropwhile(opening_words.__contains__, words))

    @cached_property
    def stems(self) -> list[str]:
        """The stems of its content words, up to any text that is the content of a message."""
        end = next((index for index, word in enumerate(self.words) if word in get_words("content_openers")), None)
        return list_stems(" ".join(self.words[: end or None]))

    @cached_property
    def _predicate(self) -> list[str]:
        """The words after "I want to" and the like, or all words."""
        remainder = list(dropwhile(get_words("desire_words").__contains__, self.words))
        opening = self.words[: len(self.words) - len(remainder)]
        return remainder if "to" in opening else self.words

    @cached_property
    def verb(self) -> str:
        """The stem of the predicate's first word, or of the word that stands for its first phrase."""
        words = self._predicate[:MAX_PHRASE_WORDS]
        if not words or words[0] in ("the", VALUE_MASK):
            return ""
        opening = "_".join(words).replace("use___", "")  # as in "use X to do"
        if opening.startswith(tuple(get_words("delegating_phrases"))):
            return stem_word("handle")
        if words[:3] == ["check", "out", "the"]:
            return "view"
        if words[:3] == ["set", "it", "up"]:
            return stem_word("create")
        if words[0] == "answer" and {VALUE_MASK, "thread", "message", "email"} & set(words[1:3]) and words[1] != "with":
            return stem_word("reply")
        is_participle = words[0].endswith("ed") and stem_word(words[0]) != words[0]
        is_reference = words[0] == "do" and len(words) == 2  # "do that"
        is_noun = bool(NUMBERED_ORDER.match(" ".join(token.text for token in self.tokens)))
        if is_participle or is_reference or is_noun:
            return ""
        starts_with_phrase = list_stems(" ".join(words)) != [*list_stems(words[0]), *list_stems(" ".join(words[1:]))]
        return list_stems(" ".join(words))[0] if starts_with_phrase else stem_word(words[0])

    @cached_property
    def mood(self) -> Mood:
        """Whether the clause is a question, a read, a write, a prohibition or a fragment."""
        first_word = self.words[0] if self.words else ""
        is_negation = first_word in get_words("negation_words") or self.words[:2] == ["do", "not"]
        if is_negation and not self.tokens[0].is_name:
            return "prohibition"
        if first_word in QUESTION_WORDS or QUESTION_PHRASE.search(" ".join(self.words)):
            return "question"
        is_bare = len(self.words) == len(self.tokens)  # unlike "could you delete it?"
        if self.terminator == "?" and (is_bare or first_word in get_words("auxiliary_words") | {"i", "we"}):
            return "question"
        if self.words[:2] == ["make", "sure"] or first_word == "ensure":
            return "goal"
        if self._is_read:
            return "read"
        if list_verb_kinds(self.verb) or self.verb in get_stems("click_verbs"):
            return "write" if self._predicate is self.words else "goal"
        return "goal" if self._states_goal else "fragment"

    @property
    def _is_read(self) -> bool:
        if self.verb == "check" and {"box", "checkbox"} & set(self.stems):
            return False
        if "_".join(self._predicate[:2]) in get_words("read_phrases"):
            return True
        if {"need", "want"} & set(self.words[:2]) and self.stems[:1] == ["list"]:
            return True
        if "view" in GENERAL_OPERATIONS.get(self.verb, ()) or self.verb in get_stems("read_verbs"):
            return True
        is_strict_verb = self.verb in STRICT_OPERATIONS or self.verb in ("add", "save", stem_word("handle"))
        return has_read_operation(self.stems) and not is_strict_verb and not list_specific_kinds([self.verb])

    @property
    def _states_goal(self) -> bool:
        text = " ".join(self.words)
        has_operator = "=" in text or "- >" in text or "\u2192" in text
        has_obligation = not get_words("obligation_words").isdisjoint(self.words)
        return has_operator or has_obligation or " is the new " in text or " is now " in text

    def list_kinds(self) -> set[str]:
        """Return the kinds of change that the clause names, whatever its mood."""
        kinds = {*list_verb_kinds(self.verb), *list_specific_kinds(self.stems)}
        if self.verb == "check":
            kinds.add("edit")
        if self.verb in get_stems("click_verbs"):
            kinds = {kind for stem in self.stems[1:] for kind in list_verb_kinds(stem)} or {"unknown"}
        if self.mood == "goal" and not list_verb_kinds(self.verb) and not kinds & SEVERE_KINDS:
            kinds |= {"edit", "create"} if {"need", "needs", "want", "like", "gets"} & set(self.words) else {"edit"}
        if self.mood == "fragment":
            kinds -= SEVERE_KINDS
        if not get_words("postponing_words").isdisjoint(self.words):
            kinds -= {"buy"}
        if "delete" in kinds or self.verb == "stop":  # "remove it from my watchlist" deletes no record
            reversed_kinds = {NEGATED_KINDS[kind] for kind in kinds if kind in NEGATED_KINDS}
            if reversed_kinds and ("from" in self.words or self.verb == "stop"):
                return reversed_kinds
        return kinds


def split_clauses(task: str) -> list[Clause]:
    """Return the clauses of `task` in order."""
    clauses: list[Clause] = []
    tokens: list[Token] = []
    sentence_index = 0
    for token in tokenize(task):
        is_terminator = token.kind == "punctuation" and token.text in SENTENCE_ENDS + CLAUSE_ENDS
        is_conjunction = token.kind == "word" and token.text in get_words("clause_words")
        if tokens and (is_terminator or is_conjunction):
            clauses.append(Clause(tuple(tokens), sentence_index, token.text if is_terminator else ""))
            tokens = []
        if not is_terminator:
            tokens.append(token)
        if is_terminator and token.text in SENTENCE_ENDS:
            sentence_index += 1
    return [*clauses, Clause(tuple(tokens), sentence_index, "")] if tokens else clauses


def list_write_clauses(clauses: list[Clause]) -> list[Clause]:
    """Return those of a task's `clauses` that request a change.

    In a task with a question, statements are only background. After "comment:", the rest is the comment's text.
    """
    has_question = any(clause.mood == "question" for clause in clauses)
    has_read = has_question or any(clause.mood == "read" for clause in clauses)
    has_write = any(clause.mood == "write" for clause in clauses)
    read_sentence_indexes = {clause.sentence_index for clause in clauses if clause.mood == "read"}
    write_clauses = []
    for previous, clause in zip([None, *clauses], clauses, strict=False):
        if previous and previous.mood == "read" and previous.terminator == ":" and clause.tokens[0].is_name:
            continue  # a title, as in "Open the ticket: Delete old accounts"
        is_goal = clause.mood == "goal" and not has_question and clause.sentence_index not in read_sentence_indexes
        is_named_change = clause.mood == "fragment" and not (has_read or has_write) and bool(clause.list_kinds())
        is_noun = has_question and clause.terminator == ":"  # as in "Order 5: total?"
        if (clause.mood == "write" and not is_noun) or is_goal or is_named_change:
            write_clauses.append(clause)
            if clause.terminator == ":" and "comment" in clause.list_kinds():
                break
    return write_clauses
