"""Random tasks on a simulated application, each as an instruction and the goals that complete it."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from memonaut.envs.actions import Action
from memonaut.train.data.simulator.list_pages import list_matches
from memonaut.train.data.simulator.model import Route
from memonaut.train.data.simulator.oracle import Goal
from memonaut.train.data.simulator.record_pages import BODY, COMMENT, SUMMARY, format_value, get_key, get_record
from memonaut.train.data.simulator.schema import CHECKED, Application, Entity, Field, sample_entity
from memonaut.train.data.simulator.site_pages import PASSWORD, USERNAME, get_entry_route
from memonaut.train.data.simulator.vocabulary import (
    WORDING,
    ValuePool,
    capitalize_first,
    choose_alternative,
    pluralize_noun,
)

DONE = Action("answer", value="done")
MISSING_RECORD_RATE = 0.1
IDIOM_RATE = 0.5  # how often a field's own wording replaces the general one


@dataclass(frozen=True)
class SimulatedTask:
    """`goals` are reached in order, and `final_action` ends the episode."""

    instruction: str
    goals: Sequence[Goal]
    final_action: Action = DONE
    starts_logged_in: bool = True


class TaskSampler:
    """Writes tasks for `application`. A `_sample_` method returns None if the application can't have such a task.

    `plan_seed` decides what a task does, and `rng` its record, values and wording.
    """

    def __init__(self, application: Application, pool: ValuePool, plan_seed: int, rng: random.Random) -> None:
        self._application = application
        self._pool = pool
        self._plan_rng = random.Random(plan_seed)
        self._rng = rng
        self._select_entity("records", "document")

    def _select_entity(self, *kinds: str) -> None:
        """Choose the entity and the record that the next task is about. The first entity is the likeliest."""
        indices = [index for index, entity in enumerate(self._application.entities) if entity.kind in kinds]
        self._index = self._plan_rng.choice([indices[0], *indices])
        self._entity: Entity = self._application.entities[self._index]
        self._record = self._rng.randrange(len(self._entity.records))
        self._key = get_key(self._entity, self._record)
        self._noun = self._entity.term.sample_wording(self._rng)

    def _write(self, pattern: str, **arguments: str) -> str:
        """Return one alternative of `pattern`, which is either a key of wording.toml's tasks or the text itself."""
        text = choose_alternative(WORDING["tasks"].get(pattern, pattern), self._rng)
        if "{record}" in text:
            arguments.setdefault("record", self._write("record", key=self._key))
        names = {"noun": self._noun, "plural": pluralize_noun(self._noun), "page": self._noun}
        return text.format(site=self._application.name, **names, **arguments)

    def _quote(self, value: str, field: Field | None = None) -> str:
        if field and field.options:
            return self._rng.choice([value, value, value.lower(), f'"{value}"'])
        is_quoted = len(value.split()) > 3 or self._rng.random() < (0.75 if " " in value else 0.35)
        return f'"{value}"' if is_quoted else value

    def _write_field(self, field: Field, value: str, pattern: str = "field") -> str:
        if field.is_checkbox:
            pattern = "checked" if value else "unchecked"
        elif field.options and pattern == "field" and self._rng.random() < 0.2:
            pattern = "option"
        return self._write(pattern, label=field.term.sample_wording(self._rng), value=self._quote(value, field))

    def _choose_pattern(self, field: Field, wording: str, default: str) -> str:
        return field.wordings[wording] if wording in field.wordings and self._rng.random() < IDIOM_RATE else default

    def _sample_new_value(self, field: Field, current: str) -> str:
        if field.is_checkbox:
            return "" if current else CHECKED
        if field.options:
            return self._rng.choice([option for option in field.options if option != current])
        return field.sample_value(self._pool, self._rng)

    def _build_goal(self, form: str = "", values: dict[str, str] | None = None) -> Goal:
        return Goal(
            self._index, self._record, "" if self._entity.is_singleton else self._key, form=form, values=values or {}
        )

    def _sample_login(self) -> SimulatedTask:
        values = {USERNAME: self._application.user, PASSWORD: self._pool.sample_value("password", self._rng)}
        instruction = self._write("login", user=values[USERNAME], password=values[PASSWORD])
        return SimulatedTask(instruction, [Goal(form="login", values=values)], starts_logged_in=False)

    def _sample_logout(self) -> SimulatedTask:
        return SimulatedTask(self._write("logout"), [Goal(form="logout")])

    def _sample_open(self) -> SimulatedTask:
        route = Route("detail", self._index, self._record)
        instruction = self._write("open")
        if self._entity.views and self._plan_rng.random() < 0.45:
            view = self._plan_rng.choice(self._entity.views)
            route = route._replace(view="view", name=view.label)
            instruction = self._write("view", view=view.sample_wording(self._rng))
        elif self._plan_rng.random() < 0.06:
            route = route._replace(view="edit")
            instruction = self._write("open_form")
        return SimulatedTask(instruction, [replace(self._build_goal(), route=route)])

    def _sample_page(self) -> SimulatedTask:
        self._select_entity("information", "information", "settings", "records")
        route = get_entry_route(self._application, self._index)
        instruction = self._write("page" if self._entity.is_singleton else "list")
        return SimulatedTask(instruction, [Goal(self._index, route.record, route=route)])

    def _sample_search(self) -> SimulatedTask:
        query = self._rng.choice([self._key, max(self._key.lower().split(), key=len)])
        route = Route("list", self._index, query=query)
        return SimulatedTask(self._write("search", query=query), [Goal(self._index, query=query, route=route)])

    def _sample_filter(self) -> SimulatedTask | None:
        if not self._entity.filter_fields:
            return None
        count = min(len(self._entity.filter_fields), self._plan_rng.choice([1, 1, 1, 2]))
        fields = self._plan_rng.sample(self._entity.filter_fields, count)
        record = get_record(self._entity, self._record)
        route = Route(
            "list", self._index, filters=tuple(sorted((field.label, record[field.label]) for field in fields))
        )
        wording = " and ".join(self._write_field(field, record[field.label]) for field in fields)
        pattern = self._plan_rng.choice(["filter", "filter", "filter", "search_filter", "count"])
        if count == 1 and fields[0].options and self._rng.random() < 0.3:
            pattern = "filter_option"
        query = max(self._key.lower().split(), key=len) if pattern == "search_filter" else ""
        instruction = self._write(pattern, fields=wording, query=query, value=record[fields[0].label].lower())
        task = SimulatedTask(instruction, [Goal(self._index, query=query, route=route._replace(query=query))])
        if pattern != "count":
            return task
        answer = Action("answer", value=str(len(list_matches(self._entity, route))))
        return replace(task, final_action=answer) if self._entity.layout.has_count else None

    def _sample_sort(self) -> SimulatedTask:
        field = self._plan_rng.choice(self._entity.columns)
        is_descending = self._plan_rng.random() < 0.3
        instruction = self._write("sort", label=field.term.sample_wording(self._rng))
        instruction += self._write("descending" if is_descending else "ascending")
        route = Route("list", self._index, sort=field.label, is_descending=is_descending)
        return SimulatedTask(instruction, [Goal(self._index, route=route)])

    def _choose_readable_field(self) -> Field | None:
        fields = [field for field in self._entity.fields[1:] if not field.is_checkbox and field.kind != "password"]
        return self._plan_rng.choice(fields) if fields else None

    def _sample_question(self) -> SimulatedTask | None:
        if self._plan_rng.random() < 0.15:
            self._select_entity("information", "settings")
        field = self._choose_readable_field()
        if field is None:
            return None
        pattern = "page_question" if self._entity.is_singleton else self._choose_pattern(field, "questions", "question")
        answer = Action("answer", value=format_value(field, get_record(self._entity, self._record)))
        instruction = self._write(pattern, label=field.term.sample_wording(self._rng))
        return SimulatedTask(instruction, [replace(self._build_goal(), fact=field.label)], answer)

    def _sample_create(self) -> SimulatedTask:
        key_field, *others = self._entity.fields
        key = key_field.sample_value(self._pool, self._rng)
        values = {key_field.label: key}
        instruction = self._write("create", key=self._quote(key), article="an" if self._noun[0] in "aeiou" else "a")
        if self._entity.kind == "document":
            values[BODY] = self._pool.sample_value("sentence", self._rng)
            instruction += self._write(
                " with the text {value}| that says {value}| containing {value}", value=f'"{values[BODY]}"'
            )
            others = []
        fields = self._plan_rng.sample(others, min(len(others), self._plan_rng.choice([0, 1, 1, 2, 2, 3, 4])))
        for position, field in enumerate(fields):
            values[field.label] = self._sample_new_value(field, next(iter(field.options), ""))
            pattern = self._choose_pattern(field, "phrases", "field")
            separator = self._rng.choice([" and ", ", "]) if position else " with "
            if pattern != "field":
                separator = self._rng.choice([" ", ", "])
            instruction += separator + self._write_field(field, values[field.label], pattern)
        return SimulatedTask(instruction, [Goal(self._index, query=key, form="create", values=values)])

    def _sample_document_edit(self) -> SimulatedTask:
        values = {BODY: self._pool.sample_value("sentence", self._rng)}
        instruction = self._write("edit", label=self._write("text|content|whole text|body"), value=f'"{values[BODY]}"')
        if self._plan_rng.random() < 0.4:
            values[SUMMARY] = self._pool.sample_value("title", self._rng)
            instruction += self._write("edit_summary", value=f'"{values[SUMMARY]}"')
        return SimulatedTask(instruction, [self._build_goal("edit", values)])

    def _sample_edit(self) -> SimulatedTask:
        if self._entity.kind == "document":
            return self._sample_document_edit()
        record = get_record(self._entity, self._record)
        fields = self._plan_rng.sample(
            self._entity.fields, min(len(self._entity.fields), self._plan_rng.choice([1, 1, 1, 2]))
        )
        values = {field.label: self._sample_new_value(field, record[field.label]) for field in fields}
        field = fields[0]
        value = values[field.label]
        is_setting = self._entity.is_singleton
        if field.is_checkbox:
            pattern = {True: "setting_on", False: "setting_off"} if is_setting else {True: "check", False: "uncheck"}
            instruction = self._write(pattern[bool(value)], label=field.term.sample_wording(self._rng))
        else:
            default = "setting" if is_setting else "rename" if field is self._entity.fields[0] else "edit"
            instruction = self._write_field(field, value, self._choose_pattern(field, "commands", default))
        for other in fields[1:]:
            assignment = self._write_field(other, values[other.label], "assignment")
            instruction += self._write("edit_more", assignment=assignment)
        return SimulatedTask(instruction, [self._build_goal("edit", values)])

    def _sample_setting(self) -> SimulatedTask:
        self._select_entity("settings")
        return self._sample_edit()

    def _sample_delete(self) -> SimulatedTask:
        return SimulatedTask(self._write("delete"), [self._build_goal("deleted")])

    def _sample_command(self) -> SimulatedTask | None:
        participles = [participle for participle in self._entity.commands if participle != "deleted"]
        if not participles:
            return None
        participle = self._plan_rng.choice(participles)
        verb = self._entity.commands[participle].sample_wording(self._rng)
        return SimulatedTask(self._write("command", verb=verb, participle=participle), [self._build_goal(participle)])

    def _sample_comment(self) -> SimulatedTask:
        comment = self._pool.sample_value("sentence", self._rng)
        return SimulatedTask(
            self._write("comment", value=f'"{comment}"'), [self._build_goal("comment", {COMMENT: comment})]
        )

    def _sample_copy(self) -> SimulatedTask | None:
        field = self._choose_readable_field()
        if field is None:
            return None
        value = get_record(self._entity, self._record)[field.label]
        reading = replace(self._build_goal(), fact=field.label)
        arguments = {"label": field.term.sample_wording(self._rng), "source": self._write("record", key=self._key)}
        pattern = self._plan_rng.choice(["copy", "copy_comment", "copy_create"])
        if pattern == "copy_create" and self._entity.kind != "document":
            task = self._sample_create()
            creation = replace(task.goals[0], values=task.goals[0].values | {field.label: value})
            is_repeated = field.label in task.goals[0].values
            return (
                None
                if is_repeated
                else SimulatedTask(task.instruction + self._write(pattern, **arguments), [reading, creation])
            )
        self._select_entity("records", "document")
        if pattern == "copy_create" or (self._index, self._record) == (reading.entity, reading.record):
            return None
        if pattern == "copy_comment":
            writing = self._build_goal("comment", {COMMENT: value})
        elif self._entity.kind == "document":
            writing = self._build_goal("edit", {BODY: value})
        elif self._index == reading.entity:
            writing = self._build_goal("edit", {field.label: value})
        else:
            return None
        return SimulatedTask(self._write(pattern, **arguments), [reading, writing])

    def _sample_sequence(self) -> SimulatedTask | None:
        first = self._plan_rng.choice(
            [self._sample_login, self._sample_create, self._sample_edit, self._sample_delete]
        )()
        self._select_entity("records", "document")
        second = self._plan_rng.choice(
            [self._sample_create, self._sample_edit, self._sample_open, self._sample_comment]
        )()
        if first.goals[0].query == second.goals[0].query:
            return None
        wording = second.instruction[:1].lower() + second.instruction[1:]
        instruction = self._write("sequence", first=first.instruction, second=wording)
        return replace(first, instruction=instruction, goals=[*first.goals, *second.goals])

    def _sample_unsupported(self) -> SimulatedTask | None:
        """Return a task on a record type that the application lacks. It ends after a look into the menus."""
        self._entity = sample_entity(self._rng.choice(["user", "word", "title", "code"]), "", self._pool, self._rng)
        if any(set(entity.term.synonyms) & set(self._entity.term.synonyms) for entity in self._application.entities):
            return None
        self._noun = self._entity.term.label
        groups = dict.fromkeys(entity.group for entity in self._application.entities)
        goals = [Goal(group=group) for group in groups if group not in ("", self._application.user)]
        reason = Action("give_up", value=f"no feature for {pluralize_noun(self._noun)}")
        return SimulatedTask(self._sample_create().instruction, goals, reason)

    def _remove_record(self, task: SimulatedTask) -> SimulatedTask:
        """Return `task` as an impossible one, by deleting the record that it starts with."""
        goal = task.goals[0] if task.goals else Goal()
        if goal.entity is None or goal.record is None or not goal.query:
            return task
        entity = self._application.entities[goal.entity]
        entity.records[goal.record] = None
        reason = Action("give_up", value=f"no {entity.term.label} named {goal.query}")
        return SimulatedTask(task.instruction, [Goal(goal.entity, query=goal.query, is_absent=True)], reason)

    def sample_task(self) -> SimulatedTask | None:
        """Return a task, or None. The oracle may still find that the application has no way to complete it."""
        weights: dict[Callable[[], SimulatedTask | None], float] = {
            self._sample_login: 2.5, self._sample_logout: 0.3, self._sample_open: 8, self._sample_page: 5,
            self._sample_search: 6, self._sample_filter: 12, self._sample_sort: 5, self._sample_question: 13,
            self._sample_create: 11, self._sample_edit: 15, self._sample_setting: 5, self._sample_delete: 7,
            self._sample_command: 6, self._sample_comment: 7, self._sample_copy: 12, self._sample_sequence: 3,
            self._sample_unsupported: 1.5,
        }  # fmt: skip
        task = self._plan_rng.choices(list(weights), list(weights.values()))[0]()
        if task is None:
            return None
        instruction = capitalize_first(task.instruction)
        task = replace(task, instruction=instruction if instruction.endswith("?") else f"{instruction}.")
        return self._remove_record(task) if self._plan_rng.random() < MISSING_RECORD_RATE else task
