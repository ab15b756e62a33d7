"""MediaWiki tasks that change no data."""

from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.mediawiki import steps
from memonaut.envs.apps.applications.mediawiki.seed import AUTHORS, get_article_authors, load_records
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import State
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

SEARCH_TERMS = ("wool", "slate", "railway", "orchard", "granite", "herring", "ferry", "towpath", "volunteers", "steam")


def search_pages(fake: Faker, state: State) -> Scenario:
    """Return a task to run a full-text search."""
    term = fake.random.choice(SEARCH_TERMS)
    return Scenario(
        phrasings=(
            'Search the wiki for "{term}".',
            "Could you show me the pages that mention {term}?",
            "Full-text search: {term}",
            'Bring up the search results for the word "{term}".',
        ),
        values={"term": term},
        expert=lambda navigator: steps.submit_search(navigator, term),
        url_pattern=rf'(?i)[?&]search="?{term}"?(&|$)',
        page_text="Search results",
    )


def open_category(fake: Faker, state: State) -> Scenario:
    """Return a task to open the category of a given article."""
    article = fake.random.choice(load_records()["articles"])

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_page(navigator, article["title"])
        yield from navigator.click(article["category"], "link")

    return Scenario(
        phrasings=(
            'Open the category that the article "{title}" belongs to.',
            "Please show me the category page that lists {title}.",
            "Go to the category of {title}",
            '"{title}" is filed under a category. Take me to that category\'s page.',
        ),
        values={"title": article["title"]},
        expert=run_expert,
        page_text=f'Pages in category "{article["category"]}"',
    )


def read_article(fake: Faker, state: State) -> Scenario:
    """Return a question that an article's paragraphs or infobox answer."""
    article = fake.random.choice(load_records()["articles"])
    facts = {article["fact"]["name"]: article["fact"]["value"], **article["infobox"]}
    name = fake.random.choice(list(facts))
    answer = facts[name].removesuffix(" km").removesuffix(" m")

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_page(navigator, article["title"])
        yield from navigator.read(facts[name])

    return Scenario(
        phrasings=(
            'According to the article "{title}", what is the {fact}?',
            "Please look up the {fact} of {title} on this wiki.",
            "{title}: {fact}?",
            'Tell me the {fact} that the page "{title}" gives.',
        ),
        values={"title": article["title"], "fact": name.lower()},
        expert=run_expert,
        answer=answer,
        wrong_answers=[value for value in facts.values() if value != facts[name]],
    )


def read_table(fake: Faker, state: State) -> Scenario:
    """Return a question about one cell of a table."""
    table = fake.random.choice(load_records()["tables"])
    row = fake.random.choice(table["rows"])
    column_index = fake.random.randrange(1, len(row))

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_page(navigator, table["title"])
        yield from navigator.read(row[column_index])

    return Scenario(
        phrasings=(
            'On the page "{title}", what is the {column} of {row}?',
            'Could you find the {column} for {row} in "{title}"?',
            "{title}: {column} of {row}?",
            'Look up "{row}" in the table on "{title}" and give me its {column}.',
        ),
        values={"title": table["title"], "row": row[0], "column": table["columns"][column_index].lower()},
        expert=run_expert,
        answer=row[column_index],
        wrong_answers=[other[column_index] for other in table["rows"] if other is not row],
    )


def read_history(fake: Faker, state: State) -> Scenario:
    """Return a question about the author of an article's first or latest revision."""
    article = fake.random.choice(load_records()["articles"])
    authors = dict(zip(("first", "most recent"), get_article_authors(article), strict=True))
    revision = fake.random.choice(list(authors))

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_page(navigator, article["title"])
        yield from navigator.click("View history", "link")
        yield from navigator.read(authors[revision])

    return Scenario(
        phrasings=(
            'Who made the {revision} edit to the page "{title}"?',
            "Please tell me which user wrote the {revision} revision of {title}.",
            "{title}: author of the {revision} revision?",
            'In the history of "{title}", whose edit is the {revision} one?',
        ),
        values={"title": article["title"], "revision": revision},
        expert=run_expert,
        answer=authors[revision],
        wrong_answers=[author for author in AUTHORS if author != authors[revision]],
    )


def read_missing_article(fake: Faker, state: State) -> Scenario:
    """Return an impossible question: no article has the title."""
    title = f"{fake.last_name()} {fake.random.choice(('Toy', 'Glass', 'Farming', 'Postal'))} Museum"

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.submit_search(navigator, title)
        yield from navigator.read("There were no results")

    return Scenario(
        phrasings=(
            'According to the article "{title}", what is the {fact}?',
            "Please look up the {fact} of {title} on this wiki.",
            "{title}: {fact}?",
            'Tell me the {fact} that the page "{title}" gives.',
        ),
        values={"title": title, "fact": fake.random.choice(("opening year", "phone number", "closing day"))},
        expert=run_expert,
        impossible_reason=f"no page named {title}",
    )


TEMPLATES = (search_pages, open_category, read_article, read_table, read_history, read_missing_article)
