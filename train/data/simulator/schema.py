"""A random application: its record types, their data, and the conventions of its interface."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from memonaut.train.data.simulator.vocabulary import (
    NOUNS,
    SCHEMA,
    VERBS,
    WORDING,
    ValuePool,
    capitalize_first,
    choose_alternative,
    pluralize_noun,
)

CHECKED = "on"  # the value of a ticked checkbox
RANDOM_NAME_RATE = 0.2  # of record types and fields, so that no vocabulary is memorised
SAME_WORD_RATE = 0.72  # how often a task uses the page's word instead of a synonym

type Record = dict[str, str]  # by the field's label
type EntityKind = Literal["records", "document", "settings", "information"]


@dataclass(frozen=True)
class Term:
    """A concept's name on the page, and all the names that a user may have for it."""

    label: str
    synonyms: tuple[str, ...]

    @classmethod
    def sample(cls, alternatives: str, rng: random.Random) -> Term:
        """Return a term that has one of the "|"-separated `alternatives` as its label."""
        return cls(choose_alternative(alternatives, rng), tuple(alternatives.split("|")))

    def sample_wording(self, rng: random.Random) -> str:
        """Return the name that a task uses, in lower case."""
        return (self.label if rng.random() < SAME_WORD_RATE else rng.choice(self.synonyms)).lower()


@dataclass(frozen=True)
class Field:
    """A field of a record type. One with neither `kind` nor `options` is a checkbox."""

    term: Term
    kind: str = ""
    options: tuple[str, ...] = ()
    wordings: dict[str, str] = field(default_factory=dict)  # phrases, commands and questions
    is_radio: bool = False
    is_collapsed: bool = False  # shown only after a click on the form's "More options"
    decoration: str = "{label}"  # the pattern of its control's name, which may include help text
    has_autocomplete: bool = False

    @property
    def label(self) -> str:
        """The label on the page, which is also the key in a record."""
        return self.term.label

    @property
    def is_checkbox(self) -> bool:
        """Whether the field is on or off."""
        return not (self.kind or self.options)

    def sample_value(self, pool: ValuePool, rng: random.Random) -> str:
        """Return a valid value."""
        if self.is_checkbox:
            return rng.choice(["", "", CHECKED])
        return rng.choice(self.options) if self.options else pool.sample_value(self.kind, rng)


@dataclass(frozen=True)
class Layout:
    """The conventions of one record type's pages."""

    list_style: str  # table, cards or links
    column_count: int
    page_size: int
    opener: str  # what leads from a row to its record: key, id, link or nothing
    row_context: str  # what tells equal row controls apart: key, id or nothing
    edit_locations: tuple[str, ...]  # row, detail, or inline if the detail page is the form
    command_locations: tuple[str, ...]  # row, detail, form or bulk
    create_locations: tuple[str, ...]  # list, navigation or inline
    confirmation: str  # page, dialog or nothing
    filter_style: str  # form, page, links or nothing
    sort_style: str  # headers, links, select or nothing
    comment_style: str  # form, link or nothing
    redirect: str  # after a write: list, detail or edit
    row_links: tuple[str, ...]  # the labels of further controls in each row, which no task needs
    has_cell_links: bool  # a row's values link to the list filtered by them
    has_search: bool
    has_row_menu: bool
    has_detail_menu: bool
    has_count: bool
    has_messages: bool


@dataclass
class Entity:
    """A record type. Settings and information pages have exactly one record. The first field identifies a record."""

    kind: EntityKind
    term: Term
    fields: list[Field]
    records: list[Record | None]  # None once deleted, so that indices stay valid
    layout: Layout
    commands: dict[str, Term]  # by participle, such as "deleted"
    views: list[Term]
    group: str  # the menu that has its link, or "" for the top level

    @property
    def is_singleton(self) -> bool:
        """Whether it is one page instead of a list of records."""
        return self.kind in ("settings", "information")

    @property
    def names(self) -> dict[str, str]:
        """The arguments `noun` and `plural` of a label."""
        return {"noun": self.term.label, "plural": pluralize_noun(self.term.label)}

    @property
    def filter_fields(self) -> list[Field]:
        """The fields that its list can be filtered by."""
        return [field for field in self.fields[1:] if field.options or field.kind in ("user", "word", "city")][:3]

    @property
    def columns(self) -> list[Field]:
        """The fields that its list shows."""
        return self.fields[: 1 if self.layout.list_style == "links" else self.layout.column_count]


@dataclass
class Application:
    """A site. The home page is the list of `entities[0]` if `starts_with_list`, and otherwise a dashboard."""

    name: str
    user: str
    entities: list[Entity]
    labels: dict[str, str]
    dropdown_groups: set[str]  # the other groups are pages of links
    filler: list[tuple[str, str]]  # the role, or "" for text, and the name of items that no task needs
    seed: int
    starts_with_list: bool
    has_search: bool
    has_search_button: bool
    is_navigation_last: bool
    has_login_link: bool  # otherwise the login form is on the first page
    label_case: str
    label_suffix: str

    def format_label(self, name: str, /, **arguments: object) -> str:
        """Return this application's text for `name`, an entry of wording.toml's labels."""
        text = self.labels[name].format(site=self.name, user=self.user, **arguments)
        if self.label_case == "title" and not {"key", "query"} & arguments.keys():
            return " ".join(map(capitalize_first, text.split()))
        return text if self.label_case == "unchanged" else capitalize_first(text)


def _choose_weighted(rng: random.Random, **weights: float) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]


def _sample_layout(kind: EntityKind, rng: random.Random) -> Layout:
    opener = _choose_weighted(rng, key=7, id=1, link=1, nothing=1.5)
    edit_locations = rng.choice([("row",), ("detail",), ("detail",), ("row", "detail"), ("inline",), ("inline",)])
    command_locations = rng.choice([("row",), ("detail",), ("row", "detail"), ("form",), ("detail",), ("bulk",)])
    list_style = _choose_weighted(rng, table=6, cards=3, links=1)
    if kind == "document":
        opener = "key"
        edit_locations = command_locations = ("detail",)
        list_style = "links"
    elif opener == "nothing":
        edit_locations = command_locations = ("row",)
        list_style = rng.choice(["table", "cards"])
    return Layout(
        list_style=list_style,
        column_count=99 if opener == "nothing" else rng.randint(2, 5),
        page_size=rng.choice([5, 8, 99, 99]),
        opener=opener,
        row_context=_choose_weighted(rng, key=6, id=2, nothing=2),
        edit_locations=edit_locations,
        command_locations=command_locations,
        create_locations=rng.choice([("list",), ("list",), ("navigation",), ("list", "navigation"), ("inline",)]),
        confirmation=_choose_weighted(rng, page=4, dialog=3, nothing=3),
        filter_style=_choose_weighted(rng, form=3, page=3, links=2, nothing=2),
        sort_style=_choose_weighted(rng, headers=5, links=1, select=1, nothing=2),
        comment_style=_choose_weighted(rng, form=3, link=1, nothing=5),
        redirect="detail" if kind == "document" else _choose_weighted(rng, list=5, detail=4, edit=1.5),
        row_links=tuple(rng.sample([*WORDING["row_links"], *rng.sample(NOUNS, 8)], rng.choice([0, 0, 1, 2, 3]))),
        has_cell_links=rng.random() < 0.25,
        has_search=rng.random() < 0.35,
        has_row_menu=rng.random() < 0.12,
        has_detail_menu=rng.random() < 0.2,
        has_count=rng.random() < 0.5,
        has_messages=rng.random() < 0.6,
    )


def _sample_fields(definitions: Sequence[dict[str, str]], count: int, rng: random.Random) -> list[Field]:
    fields: dict[str, Field] = {}
    is_decorated = rng.random() < 0.35
    has_collapsed_fields = rng.random() < 0.12
    for index, definition in enumerate(rng.sample(definitions, count)):
        options = definition["options"].split("|") if "options" in definition else []
        options = rng.sample(options, min(len(options), rng.randint(3, 7)))
        term = Term.sample(definition["labels"], rng)
        wordings = definition
        if rng.random() < RANDOM_NAME_RATE:
            term = Term.sample(capitalize_first(" ".join(rng.sample(NOUNS, rng.choice([1, 1, 2])))), rng)
            options = [rng.choice(NOUNS) + suffix for suffix in ("", "s", " 2")] if options else []
            wordings = {}
        is_radio = 0 < len(options) < 5 and rng.random() < 0.2
        is_collapsed = has_collapsed_fields and index >= count // 2
        sampled = Field(term, definition.get("kind", ""), tuple(options), wordings, is_radio, is_collapsed)
        help_text = " ".join([rng.choice(VERBS).capitalize(), "the", *rng.sample(NOUNS, rng.randint(1, 6))])
        decoration = (
            rng.choice(WORDING["field_decorations"]).replace("{help}", help_text) if is_decorated else "{label}"
        )
        fields[term.label] = replace(sampled, decoration=decoration, has_autocomplete=rng.random() < 0.12)
    return list(fields.values())


def _sample_records(fields: Sequence[Field], count: int, pool: ValuePool, rng: random.Random) -> list[Record | None]:
    records = [{field.label: field.sample_value(pool, rng) for field in fields} for _ in range(count)]
    key_label = fields[0].label
    if count > 2 and " " in records[0][key_label]:  # a record with a similar name
        records[-1][key_label] = f"{records[0][key_label].rpartition(' ')[0]} {rng.choice(NOUNS)}"
    rng.shuffle(records)
    return list({record[key_label]: record for record in records}.values())


def sample_entity(key_kind: str, group: str, pool: ValuePool, rng: random.Random) -> Entity:
    """Return a record type whose records are identified by text of `key_kind`, an entry of schema.toml's entities."""
    kind: EntityKind = "document" if key_kind == "document" else "records"
    names = rng.choice(NOUNS) if rng.random() < RANDOM_NAME_RATE else rng.choice(SCHEMA["entities"][key_kind])
    key = Field(Term.sample(WORDING["key_labels"][key_kind], rng), key_kind)
    field_count = rng.randint(0, 3) if key_kind == "word" else rng.randint(2, 7)
    others = _sample_fields(SCHEMA["fields"], field_count, rng)
    if key_kind == "user" and rng.random() < 0.6:
        others.insert(0, Field(Term.sample("Password", rng), "password"))
    fields = [key, *(field for field in others if field.label != key.label)]
    commands = {"deleted": Term("", ())} if rng.random() < 0.9 else {}
    for participle in rng.sample(list(WORDING["commands"]), rng.choice([0, 0, 1, 2, 3])):
        commands[participle] = Term.sample(WORDING["commands"][participle], rng)
    view_names = rng.sample(SCHEMA["record_views"], rng.randint(2, 4) if kind == "document" else rng.randint(0, 2))
    views = [Term.sample(alternatives, rng) for alternatives in view_names]
    records = _sample_records(fields, rng.randint(3, 11), pool, rng)
    return Entity(kind, Term.sample(names, rng), fields, records, _sample_layout(kind, rng), commands, views, group)


def _sample_singleton(kind: EntityKind, names: str, group: str, pool: ValuePool, rng: random.Random) -> Entity:
    fields = _sample_fields(SCHEMA["settings" if kind == "settings" else "fields"], rng.randint(3, 9), rng)
    records = _sample_records(fields, 1, pool, rng)
    return Entity(kind, Term.sample(names, rng), fields, records, _sample_layout(kind, rng), {}, [], group)


def sample_application(pool: ValuePool, filler: Sequence[tuple[str, str]], rng: random.Random) -> Application:
    """Return a new application. `filler` has the roles and names of items from real pages, for its frame."""
    labels = {key: choose_alternative(alternatives, rng) for key, alternatives in WORDING["labels"].items()}
    user = pool.sample_value("user", rng)
    admin_group = labels["admin_group"]
    other_group = labels["other_group"]
    main_kind = _choose_weighted(rng, title=6, document=2, person=1, code=0.5, company=0.5)
    entities = [sample_entity(main_kind, rng.choice(["", "", "", other_group]), pool, rng)]
    for key_kind in rng.sample(["title", "person", "user", "word", "word", "company", "code"], rng.randint(1, 3)):
        groups = [admin_group, admin_group, ""] if key_kind in ("user", "word") else ["", "", other_group]
        entities.append(sample_entity(key_kind, rng.choice(groups), pool, rng))
    for names in rng.sample(SCHEMA["settings_pages"], rng.randint(1, 2)):
        entities.append(_sample_singleton("settings", names, rng.choice(["", admin_group, user]), pool, rng))
    for names in rng.sample(SCHEMA["information_pages"], rng.randint(1, 4)):
        group = rng.choice(["", "", "", admin_group, other_group])
        entities.append(_sample_singleton("information", names, group, pool, rng))
    return Application(
        name=pool.sample_value("company", rng),
        user=user,
        entities=list({entity.term.label: entity for entity in entities}.values()),
        labels=labels,
        dropdown_groups={group for group in (admin_group, other_group) if rng.random() < 0.4} | {user},
        filler=rng.sample(list(filler), min(len(filler), rng.choice([0, 3, 6, 10, 16]))),
        seed=rng.getrandbits(32),
        starts_with_list=main_kind != "document" and rng.random() < 0.55,
        has_search=main_kind == "document" or rng.random() < 0.55,
        has_search_button=rng.random() < 0.75,
        is_navigation_last=rng.random() < 0.25,
        has_login_link=rng.random() < 0.5,
        label_case=_choose_weighted(rng, first=6, title=3, unchanged=1),
        label_suffix=rng.choice(["", "", ":"]),
    )
