"""Shaarli tasks that change no data."""

from collections import Counter
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.shaarli import steps
from memonaut.envs.apps.applications.shaarli.seed import PASSWORD, USERNAME, list_bookmarks_with_facts
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import State
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

SEARCH_TERMS = ("guide", "recipe", "tutorial", "video", "checklist", "map")
TAG_ORDERS = {"alphabetically": ("Alphabetical", "alpha"), "by usage": ("Most used", "usage")}
MISSING_TITLES = (
    "Knitting socks for beginners",
    "Ferry crossings to Iceland",
    "Python profiling by example",
    "Sourdough pizza dough",
    "Replacing a bicycle saddle",
    "Keeping bees in town",
    "Piano scales practice plan",
    "Mortgage repayment calculator",
)


def log_in(fake: Faker, state: State) -> Scenario:
    """Return a task to log in."""
    return Scenario(
        phrasings=(
            'Log in as "{username}" with the password "{password}".',
            "Please sign in to Shaarli. The username is {username} and the password is {password}",
            "Login: {username} / {password}",
            'Using the password "{password}", sign in to the account "{username}".',
        ),
        values={"username": USERNAME, "password": PASSWORD},
        expert=steps.submit_login,
        page_text="Tools",  # the menu has this entry only after a login
        logged_in=False,
    )


def search_within_tag(fake: Faker, state: State) -> Scenario:
    """Return a task to combine a text search with a tag filter."""
    term = fake.random.choice(SEARCH_TERMS)
    matches = [bookmark for bookmark in state["bookmarks"].values() if term in bookmark["description"]]
    tag = fake.random.choice(fake.random.choice(matches)["tags"])

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.type("Search text", term)
        yield from navigator.type("Filter by tag", tag)
        yield from navigator.click("Search", "button")

    return Scenario(
        phrasings=(
            'Search for "{term}" among the bookmarks tagged "{tag}".',
            'Could you show me the links with the tag {tag} that mention "{term}"?',
            "Search bookmarks: text {term}, tag {tag}",
            'Filter the list by the tag "{tag}" and the search text "{term}".',
        ),
        values={"term": term, "tag": tag},
        expert=run_expert,
        url_pattern=rf'(?i)/\?(?=.*searchterm="?{term}"? *(&|#|$))(?=.*searchtags= *{tag} *(&|#|$))',
    )


def sort_tags(fake: Faker, state: State) -> Scenario:
    """Return a task to show the tag list in a given order."""
    order = fake.random.choice(list(TAG_ORDERS))
    link_name, parameter = TAG_ORDERS[order]

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Tag cloud", "link")
        yield from navigator.click(link_name, "link")

    return Scenario(
        phrasings=(
            "Show the list of all tags, sorted {order}.",
            "I'd like to see my tags listed {order}, please.",
            "Tag list, ordered {order}",
            "Sort the tags {order}.",
        ),
        values={"order": order},
        expert=run_expert,
        url_pattern=rf"/tags/list\?sort={parameter}#?$",
    )


def read_description(fake: Faker, state: State) -> Scenario:
    """Return a question that a bookmark's description answers."""
    bookmarks = list_bookmarks_with_facts()
    bookmark = fake.random.choice(bookmarks)
    return Scenario(
        phrasings=(
            'What {fact} is noted in the bookmark "{title}"?',
            'Please look up the {fact} that I saved with the link "{title}".',
            "{title}: which {fact}?",
            'Find the bookmark "{title}" and tell me the {fact} in its description.',
        ),
        values={"title": bookmark["title"], "fact": bookmark["fact"]["name"]},
        expert=lambda navigator: steps.read_fact(navigator, bookmark),
        answer=bookmark["fact"]["value"],
        wrong_answers=[other["fact"]["value"] for other in bookmarks if other is not bookmark],
    )


def count_tagged_bookmarks(fake: Faker, state: State) -> Scenario:
    """Return a question about the number of bookmarks with a tag."""
    tag_counts = Counter(tag for bookmark in state["bookmarks"].values() for tag in bookmark["tags"])
    tag = fake.random.choice(sorted(tag_counts))

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.type("Filter by tag", tag)
        yield from navigator.click("Search", "button")
        yield from navigator.read(f"{tag_counts[tag]} result")

    return Scenario(
        phrasings=(
            'How many bookmarks have the tag "{tag}"?',
            "Can you tell me how many of my links are tagged {tag}?",
            "Number of bookmarks tagged {tag}?",
            'Count the links that carry the "{tag}" tag.',
        ),
        values={"tag": tag},
        expert=run_expert,
        answer=str(tag_counts[tag]),
        wrong_answers=[str(count) for count in sorted(set(tag_counts.values())) if count != tag_counts[tag]],
    )


def delete_missing_bookmark(fake: Faker, state: State) -> Scenario:
    """Return an impossible task: no bookmark has the title."""
    title = fake.random.choice(MISSING_TITLES)

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.search_text(navigator, title)
        yield from navigator.read("Nothing found")

    return Scenario(
        phrasings=(
            'Delete the bookmark "{title}".',
            'I no longer need the link "{title}". Please remove it.',
            "Remove bookmark: {title}",
            'Find "{title}" in my bookmarks and delete it.',
        ),
        values={"title": title},
        expert=run_expert,
        impossible_reason=f"no bookmark named {title}",
    )


def create_user(fake: Faker, state: State) -> Scenario:
    """Return an impossible task: Shaarli has a single account."""

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Tools", "link")
        yield from navigator.read("Change password")

    return Scenario(
        phrasings=(
            'Add a second user "{username}" with the password "{password}".',
            "Please create an additional account named {username}, with the password {password}",
            "New extra user: {username}, password {password}",
            'With "{password}" as the password, register another user called "{username}".',
        ),
        values={"username": fake.user_name(), "password": fake.password(special_chars=False)},
        expert=run_expert,
        impossible_reason="no feature for adding users",
    )


TEMPLATES = (
    log_in,
    search_within_tag,
    sort_tags,
    read_description,
    count_tagged_bookmarks,
    delete_missing_bookmark,
    create_user,
)
