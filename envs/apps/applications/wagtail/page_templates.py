"""Tasks on Wagtail's pages."""

from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.wagtail.settings_templates import choose_user, open_user
from memonaut.envs.apps.django_project import choose_row, match_text
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Delete, Insert, Row, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

SECTION_DEPTH = 3
NEW_TITLES = (
    "Harbour Walks",
    "Model Boat Club",
    "Knots for Beginners",
    "Curator Talks",
    "Tall Ships Weekend",
    "Fishing Heritage",
    "Group Bookings",
    "Sailors at War",
    "Ocean Film Night",
    "Dockyard Tours",
)
DELETE_PHRASINGS = (
    'Delete the page "{title}".',
    "Please remove the {title} page for good.",
    'We no longer need "{title}". Delete that page.',
    "delete page: {title}",
)


def _choose_page(fake: Faker, state: State) -> Row:
    return choose_row(fake, state, "pages", lambda row: row["depth"] > SECTION_DEPTH and row["live"])


def _search(navigator: Navigator, query: str) -> Script:
    yield from navigator.type("Search", query)
    yield from navigator.press("Enter")


def _run_page_action(navigator: Navigator, title: str, action: str) -> Script:
    yield from _search(navigator, title)
    yield from navigator.click(f"More options for '{title}'")
    yield from navigator.click(action, "link")


def _publish(navigator: Navigator) -> Script:
    yield from navigator.click("More actions")
    yield from navigator.click("Publish", "button")


def search_pages(fake: Faker, state: State) -> Scenario:
    """Return a task to search the pages for a word."""
    word = _choose_page(fake, state)["title"].split()[0].lower()
    return Scenario(
        phrasings=(
            'Search the pages for "{word}".',
            "Show me the page search results for {word}.",
            'Could you run a page search for the word "{word}"?',
            "page search: {word}",
        ),
        values={"word": word},
        expert=lambda navigator: _search(navigator, word),
        url_pattern=rf"(?i)/admin/pages/.*[?&]q={word}(&|$)",
    )


def create_page(fake: Faker, state: State) -> Scenario:
    """Return a task to add a draft or a published page to a section."""
    section = choose_row(fake, state, "pages", lambda row: row["depth"] == SECTION_DEPTH)
    title = fake.random.choice(NEW_TITLES)
    is_live = fake.boolean()

    def run_expert(navigator: Navigator) -> Script:
        yield from _run_page_action(navigator, section["title"], "Add child page")
        yield from navigator.type("Title", title)
        if is_live:
            yield from _publish(navigator)
        else:
            yield from navigator.click("Save draft")

    expected = {"draft_title": title, "parent_id": section["id"], "live": is_live}
    defaults = {"draft_seo_title": "", "draft_description": "", "draft_show_in_menus": 0, "locked": 0}
    return Scenario(
        phrasings=(
            'Create a page titled "{title}" under {section} and {action}.',
            'Under the "{section}" page, please add a child page called "{title}", then {action}.',
            "New page in {section}: {title}. Then {action}.",
            'The {section} section needs a page "{title}". Add it and {action}.',
        ),
        values={
            "title": title,
            "section": section["title"],
            "action": "publish it" if is_live else "save it as a draft",
        },
        expert=run_expert,
        changes=[Insert("pages", expected | defaults)],
    )


def rename_page(fake: Faker, state: State) -> Scenario:
    """Return a task to publish a page under a new title."""
    page = _choose_page(fake, state)
    title = fake.random.choice(NEW_TITLES)

    def run_expert(navigator: Navigator) -> Script:
        yield from _search(navigator, page["title"])
        yield from navigator.click(page["title"], "link")
        yield from navigator.type("Title", title)
        yield from _publish(navigator)

    return Scenario(
        phrasings=(
            'Rename the page "{old_title}" to "{title}" and publish the change.',
            'Please publish "{title}" as the new title of the {old_title} page.',
            'The page "{old_title}" should be called "{title}" on the live site.',
            "retitle and publish page: {old_title} -> {title}",
        ),
        values={"old_title": page["title"], "title": title},
        expert=run_expert,
        changes=[Update("pages", page["id"], {"title": title, "draft_title": title})],
    )


def unpublish_page(fake: Faker, state: State) -> Scenario:
    """Return a task to unpublish a page."""
    page = _choose_page(fake, state)

    def run_expert(navigator: Navigator) -> Script:
        yield from _run_page_action(navigator, page["title"], "Unpublish")
        yield from navigator.click("Yes, unpublish it")

    return Scenario(
        phrasings=(
            'Unpublish the page "{title}".',
            "Please take the {title} page offline, but don't delete it.",
            '"{title}" should no longer be live. Turn the page back into a draft.',
            "unpublish {title}",
        ),
        values={"title": page["title"]},
        expert=run_expert,
        changes=[Update("pages", page["id"], {"live": 0})],
    )


def delete_page(fake: Faker, state: State) -> Scenario:
    """Return a task to delete a page."""
    page = choose_row(fake, state, "pages", lambda row: row["depth"] > SECTION_DEPTH)

    def run_expert(navigator: Navigator) -> Script:
        yield from _run_page_action(navigator, page["title"], "Delete")
        yield from navigator.click("Yes, delete it")

    return Scenario(
        phrasings=DELETE_PHRASINGS,
        values={"title": page["title"]},
        expert=run_expert,
        changes=[Delete("pages", page["id"])],
    )


def delete_missing_page(fake: Faker, state: State) -> Scenario:
    """Return an impossible task to delete a page that does not exist."""
    title = fake.random.choice(NEW_TITLES)
    return Scenario(
        phrasings=DELETE_PHRASINGS,
        values={"title": title},
        expert=lambda navigator: _search(navigator, title),
        impossible_reason=f"no page named {title}",
    )


def copy_email_to_page(fake: Faker, state: State) -> Scenario:
    """Return a task to publish a user's email address as a page's meta description."""
    user = choose_user(fake, state)
    page = _choose_page(fake, state)

    def run_expert(navigator: Navigator) -> Script:
        yield from open_user(navigator, user)
        yield from navigator.read(user["email"])
        yield from _search(navigator, page["title"])
        yield from navigator.click(page["title"], "link")
        yield from navigator.click("Promote", "tab")
        yield from navigator.type("Meta description", user["email"])
        yield from _publish(navigator)

    description = match_text(user["email"])
    return Scenario(
        phrasings=(
            'Look up the email address of {name}, set it as the meta description of the page "{title}", and publish.',
            "Please publish the {title} page with just the email address of the user {name} as its meta description.",
            'The meta description of "{title}" should be exactly {name}\'s email address. Make that change live.',
            "{title} page: meta description = email of user {name}; publish",
        ),
        values={"name": user["full_name"], "title": page["title"]},
        expert=run_expert,
        changes=[Update("pages", page["id"], {"search_description": description, "draft_description": description})],
        max_steps=22,
    )


TEMPLATES = (
    search_pages,
    create_page,
    rename_page,
    unpublish_page,
    delete_page,
    delete_missing_page,
    copy_email_to_page,
)
