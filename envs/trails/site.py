"""A shop, a wiki or a back office: its seeded pages, and the record of a visitor's requests."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from memonaut.envs.trails.pages import Field, FieldKind, Form, Link, Page, sample_theme
from memonaut.envs.trails.sampler import WordSampler

RECORD_COUNT = 12
BARE_CONFIRMATION_RATE = 0.6
LINK_NOTE_RATE = 0.5
LINK_BUTTON_RATE = 0.3


@dataclass
class Visit:
    """The state of one episode, which checkers read."""

    page_overrides: dict[str, Page] = field(default_factory=dict)  # by path
    path: str = ""  # of the current page
    query: str | None = None  # of the last search
    posts: list[tuple[str, dict[str, str]]] = field(default_factory=list)  # each form's path and values


def sample_choice_field(rng: WordSampler, definition: str, *kinds: FieldKind) -> Field:
    """Return a field of one of `kinds` with shuffled options, from a `definition` such as "Size: S, M, L"."""
    label, options = definition.split(": ")
    return Field(rng.choice(kinds), label, tuple(rng.shuffle_copy(options.split(", "))))


class Site:
    """The site of `seed`, with records (products, articles or accounts), search, topics and a contact form.

    If `is_crowded`, it has more topics and more featured records.
    """

    def __init__(self, seed: int, is_crowded: bool) -> None:
        rng = WordSampler(seed, "site")
        self._rng = rng
        self.visit = Visit()
        self.pages: dict[str, Page] = {}  # by path
        self.prose_answers: dict[str, dict[str, str]] = {}  # by a record's path, then by question
        self.field_categories = dict(entry.split(": ") for entry in rng.list_words("field"))  # by label
        self.contact = Link(rng.sample_word("contact"), "contact")
        topic_count = min(rng.randint(3, 14) if is_crowded else rng.randint(2, 3), len(rng.list_words("topic")))
        self.topics = [
            Link(topic, f"topic-{index}") for index, topic in enumerate(rng.sample_words("topic", topic_count))
        ]
        nav = rng.shuffle_copy([self.contact, *self.topics[: topic_count // 2]])
        self.theme = sample_theme(rng, nav, self.topics[topic_count // 2 :])
        self.action_label = rng.sample_word("act")
        self.edit_label = rng.sample_word("edit")
        self._results_title = rng.sample_word("results")
        self._results_template = rng.sample_word("found")
        self.headline_key, self._headline_category = rng.sample_word("headline").split(": ")
        self.records = self._add_records()
        self.featured_records = self.records[: rng.randint(3, 6) if is_crowded else 2]
        self._add_common_pages(is_crowded)

    def add_section(self, link: Link, page: Page) -> None:
        """Add `page`, and insert its `link` at a random index of the navigation."""
        self.theme.nav.insert(self._rng.randint(0, len(self.theme.nav)), link)
        self.pages[link.path] = page

    def format_record_name(self, record: Link) -> str:
        """Return the name of `record` as an instruction gives it."""
        return f"the {record.text.lower()}" if self.theme.kind == "shop" else record.text

    def render_page(self, path: str, query: Mapping[str, str]) -> str | None:
        """Record a GET of `path` with the parameters `query`, and return its HTML, or None if there is no such page."""
        page = self._search_records(query.get("q", "")) if path == "search" else self._get_page(path)
        if page is None:
            return None
        self.visit.path = path
        return self.theme.render_html(page, path)

    def record_post(self, path: str, values: dict[str, str]) -> str:
        """Record a POST of `values` to `path`, and return the path to redirect to."""
        self.visit.posts.append((path, values))
        page = self._get_page(path)
        return page.form.next_path if page and page.form else "home"

    def _get_page(self, path: str) -> Page | None:
        return self.visit.page_overrides.get(path) or self.pages.get(path)

    def _search_records(self, query: str) -> Page:
        self.visit.query = query
        words = set(query.lower().split())
        matches = [record for record in self.records if words & set(record.text.lower().split())]
        return Page(
            self._results_title, [self._results_template.format(count=len(matches), query=query)], links=matches
        )

    def _add_common_pages(self, is_crowded: bool) -> None:
        rng = self._rng
        paragraph_count = rng.randint(1, 2 if is_crowded else 1)
        self.pages["home"] = Page("Welcome", rng.sample_words("blurb", paragraph_count), links=self.featured_records)
        for path, title in (("thanks", "Thank you"), ("saved", self.theme.name)):
            self.pages[path] = Page(title, [rng.sample_word(path)], is_bare=rng.random() < BARE_CONFIRMATION_RATE)
        for topic in self.topics:
            self.pages[topic.path] = Page(topic.text, rng.sample_words("blurb", 2))
        labels = rng.sample(list(self.field_categories), rng.randint(1, 3))
        fields = tuple(Field("text", label) for label in labels)
        self.pages["contact"] = Page(self.contact.text, form=Form(rng.sample_word("finish"), "thanks", fields))

    def _add_records(self) -> list[Link]:
        """Add each record's page, its confirmation page and its edit page. Return the links to the records."""
        rng = self._rng
        has_notes = rng.random() < LINK_NOTE_RATE
        link_button = self.action_label if rng.random() < LINK_BUTTON_RATE else ""
        confirmation_template = rng.sample_word("acted")
        save_label = rng.sample_word("save")
        is_wiki = rng.site_kind == "wiki"
        links = []
        for index, words in enumerate(rng.sample_word_pairs("first", "second", RECORD_COUNT)):
            name = words[0].upper() + words[1:]
            path = f"item-{index}"
            headline = rng.sample_value(self._headline_category)
            facts = self._sample_facts(headline, property_count=1 if is_wiki else 3)
            paragraphs = self._sample_prose(path, name) if is_wiki else []
            edit_link = Link(self.edit_label, f"edit-{index}")
            self.pages[path] = Page(name, paragraphs, facts, [edit_link], Form(self.action_label, f"acted-{index}"))
            self.pages[f"acted-{index}"] = Page(self.theme.name, [confirmation_template.format(name)])
            edit_form = Form(save_label, "saved", self._sample_editable_fields())
            self.pages[edit_link.path] = Page(name, form=edit_form, is_bare=True)
            links.append(Link(name, path, headline if has_notes else "", link_button))
        return links

    def _sample_facts(self, headline: str, property_count: int) -> dict[str, str]:
        facts = [(self.headline_key, headline)]
        for definition in self._rng.sample_words("property", property_count):
            key, category = definition.split(": ")
            facts.append((key, self._rng.sample_value(category)))
        return dict(self._rng.shuffle_copy(facts))

    def _sample_prose(self, path: str, name: str) -> list[str]:
        """Return two paragraphs on the record `name`, and put the questions that they answer in `prose_answers`."""
        sentences = []
        self.prose_answers[path] = {}
        for definition in self._rng.sample_words("prose", 4):
            category, sentence, question = definition.split("; ")
            value = self._rng.sample_value(category)
            self.prose_answers[path][question.format(name)] = value
            sentences.append(sentence.format(value))
        return [" ".join(sentences[:2]), " ".join(sentences[2:])]

    def _sample_editable_fields(self) -> tuple[Field, ...]:
        rng = self._rng
        select = sample_choice_field(rng, rng.sample_word("choice"), "select")
        labels = rng.sample(list(self.field_categories), rng.randint(1, 2))
        fields = [
            Field("text", label, initial_value=rng.sample_value(self.field_categories[label])) for label in labels
        ]
        fields.append(replace(select, initial_value=rng.choice(select.options)))
        return tuple(rng.shuffle_copy(fields))
