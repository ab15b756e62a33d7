"""MediaWiki tasks that create, edit, move, delete or protect pages."""

import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.mediawiki import steps
from memonaut.envs.apps.applications.mediawiki.queries import ARTICLE_NAMESPACE, TALK_NAMESPACE
from memonaut.envs.apps.applications.mediawiki.seed import WATCHED_TITLES, load_records
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Change, Delete, Insert, Row, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

SITE_KINDS = ("Bridge", "Farm", "Hall", "Park", "Wood", "Chapel")
SENTENCES = ("It opened to visitors in {year}.", "First recorded in {year}.", "The parish has owned it since {year}.")
SUMMARIES = ("New stub", "Start the article", "From the parish records", "First draft", "Requested page")
DELETION_REASONS = ("Duplicate article", "Out of scope", "No sources", "Merged elsewhere", "Outdated content")
TOPIC_SUBJECTS = ("Figures to verify", "For the newsletter", "Source check", "Quiz material", "Leaflet details")
PROTECTION_LEVELS = {"administrators": "sysop", "autoconfirmed users": "autoconfirmed"}
DELETION_PHRASINGS = (
    'Delete the page "{title}" with the reason "{reason}".',
    'Please remove the article {title} from the wiki, and give "{reason}" as the reason.',
    "Delete page: {title}. Reason: {reason}",
    'Giving the reason "{reason}", delete "{title}".',
)


def _find_page_id(state: State, title: str) -> int:
    return next(page["id"] for page in state["pages"].values() if page["title"] == title)


def _choose_unwatched_title(fake: Faker) -> str:
    titles = [article["title"] for article in load_records()["articles"]]
    return fake.random.choice([title for title in titles if title not in WATCHED_TITLES])


def _choose_infobox_entry(fake: Faker, article: Row) -> tuple[str, str]:
    name, value = fake.random.choice(list(article["infobox"].items()))
    return name.lower(), value


def _accept_any_summary(summary: str) -> bool:
    """Return True: MediaWiki generates the summary, or the task leaves it to the user."""
    return True


def create_page(fake: Faker, state: State) -> Scenario:
    """Return a task to create a page with a text and an edit summary."""
    title = f"{fake.last_name()} {fake.random.choice(SITE_KINDS)}"
    text = fake.random.choice(SENTENCES).format(year=fake.random_int(1850, 1999))
    summary = fake.random.choice(SUMMARIES)

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.submit_search(navigator, title)
        yield from navigator.click(title, "link")
        yield from navigator.type(steps.TEXT_FIELD, text)
        yield from navigator.type("Summary", summary)
        yield from navigator.click("Save page", "button")

    return Scenario(
        phrasings=(
            'Create the page "{title}" with the text "{text}" and the edit summary "{summary}".',
            'Please start an article called {title} that says "{text}" Use "{summary}" as the summary.',
            'New page: {title}. Text: "{text}" Summary: {summary}',
            'With the edit summary "{summary}", save "{text}" as a new page titled "{title}".',
        ),
        values={"title": title, "text": text, "summary": summary},
        expert=run_expert,
        changes=[Insert("pages", {"namespace": ARTICLE_NAMESPACE, "title": title, "text": text, "summary": summary})],
    )


def move_page(fake: Faker, state: State) -> Scenario:
    """Return a task to rename a page, with or without a redirect."""
    title = _choose_unwatched_title(fake)
    new_title = fake.random.choice((f"{title} (Lenn Valley)", f"History of {title}", f"Guide to {title}"))
    leaves_redirect = fake.boolean()
    changes: list[Change] = [
        Update("pages", _find_page_id(state, title), {"title": new_title, "summary": _accept_any_summary})
    ]
    if leaves_redirect:
        changes.append(Insert("pages", {"title": title, "text": f"#REDIRECT [[{new_title}]]"}))

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_page_action(navigator, title, "Move")
        yield from navigator.type("wpNewTitleMain", new_title)  # the field has no label of its own
        yield from navigator.set_checked("Leave a redirect behind", leaves_redirect)
        yield from navigator.click("Move page", "button")

    return Scenario(
        phrasings=(
            'Move the page "{title}" to "{new_title}", leaving {redirect}.',
            'Please rename the article {title} to "{new_title}" and leave {redirect} behind.',
            'Rename "{title}" to "{new_title}", {redirect}',
            '"{new_title}" should be the new title of "{title}", with {redirect} at the old title.',
        ),
        values={"title": title, "new_title": new_title, "redirect": "a redirect" if leaves_redirect else "no redirect"},
        expert=run_expert,
        changes=changes,
    )


def delete_page(fake: Faker, state: State) -> Scenario:
    """Return a task to delete a page with a reason."""
    title = _choose_unwatched_title(fake)
    reason = fake.random.choice(DELETION_REASONS)

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_page_action(navigator, title, "Delete")
        yield from navigator.type("Other/additional reason", reason)
        yield from navigator.click("Delete page", "button")

    return Scenario(
        phrasings=DELETION_PHRASINGS,
        values={"title": title, "reason": reason},
        expert=run_expert,
        changes=[
            Delete("pages", _find_page_id(state, title)),
            Insert("deletions", {"action": "delete", "title": title, "reason": reason}),
        ],
    )


def delete_missing_page(fake: Faker, state: State) -> Scenario:
    """Return an impossible task: no page has the title."""
    title = f"{fake.last_name()} {fake.random.choice(('Castle', 'Tunnel', 'Observatory', 'Lighthouse'))}"

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.submit_search(navigator, title)
        yield from navigator.read("Create the page")

    return Scenario(
        phrasings=DELETION_PHRASINGS,
        values={"title": title, "reason": fake.random.choice(DELETION_REASONS)},
        expert=run_expert,
        impossible_reason=f"no page named {title}",
    )


def protect_page(fake: Faker, state: State) -> Scenario:
    """Return a task to restrict editing and moving a page to a user group."""
    title = _choose_unwatched_title(fake)
    page_id = _find_page_id(state, title)
    group = fake.random.choice(list(PROTECTION_LEVELS))
    protection = {"page_id": page_id, "level": PROTECTION_LEVELS[group], "expiry": "infinity", "cascades": 0}

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_page_action(navigator, title, "Protect")
        yield from navigator.click(re.compile("Allow all users"))
        yield from navigator.click(f"Allow only {group}", "option")
        yield from navigator.click("Confirm", "button")

    return Scenario(
        phrasings=(
            'Protect the page "{title}" so that only {group} can edit or move it.',
            "Please restrict editing and moving of the article {title} to {group}, with no expiry.",
            "Protect {title}: edit and move for {group} only",
            'Only {group} should be allowed to edit and move "{title}" from now on.',
        ),
        values={"title": title, "group": group},
        expert=run_expert,
        changes=[
            Update("pages", page_id, {"summary": _accept_any_summary}),
            Insert("protections", {**protection, "action": "edit"}),
            Insert("protections", {**protection, "action": "move"}),
        ],
    )


def copy_fact_to_notice(fake: Faker, state: State) -> Scenario:
    """Return a task to replace a short page's text with a value from an article."""
    article = fake.random.choice(load_records()["articles"])
    name, value = _choose_infobox_entry(fake, article)
    title = fake.random.choice(load_records()["notices"])["title"]

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_page(navigator, article["title"])
        yield from navigator.read(value)
        yield from steps.open_page(navigator, title)
        yield from navigator.click("Edit", "link")
        yield from navigator.type(steps.TEXT_FIELD, value)
        yield from navigator.click("Save changes", "button")

    return Scenario(
        phrasings=(
            'Look up the {fact} in the article "{source}", and make it the whole text of the page "{title}".',
            'Please replace the content of "{title}" with just the {fact} of {source}.',
            'Overwrite the page "{title}": only the {fact} from "{source}"',
            'The page "{source}" gives the {fact}. Edit "{title}" so that it holds that value alone.',
        ),
        values={"fact": name, "source": article["title"], "title": title},
        expert=run_expert,
        changes=[Update("pages", _find_page_id(state, title), {"text": value, "summary": _accept_any_summary})],
        max_steps=18,
    )


def post_facts_on_talk_page(fake: Faker, state: State) -> Scenario:
    """Return a task to start a discussion that quotes values from two articles."""
    first, second = fake.random.sample(load_records()["articles"], 2)
    first_name, first_value = _choose_infobox_entry(fake, first)
    second_name, second_value = _choose_infobox_entry(fake, second)
    title = fake.random.choice(load_records()["tables"])["title"]
    subject = fake.random.choice(TOPIC_SUBJECTS)

    def is_expected_topic(text: str) -> bool:
        heading, _, body = text.partition("\n")
        has_values = all(re.search(rf"\b{re.escape(value)}\b", body) for value in (first_value, second_value))
        return heading.startswith("==") and heading.strip("= ") == subject and has_values

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_page(navigator, first["title"])
        yield from navigator.read(first_value)
        yield from steps.open_page(navigator, second["title"])
        yield from navigator.read(second_value)
        yield from steps.open_page(navigator, title)
        yield from navigator.click("Discussion", "link")
        yield from navigator.click("Add topic", "link")
        yield from navigator.type("Subject", subject)
        yield from navigator.type(steps.TEXT_FIELD, f"{first_value}, {second_value}")
        yield from navigator.click(re.compile("^(Save page|Add topic)$"), "button")

    return Scenario(
        phrasings=(
            'On the talk page of "{title}", add a topic "{subject}" that gives the {first_fact} of {first} '
            "and the {second_fact} of {second}.",
            'Please look up the {first_fact} in "{first}" and the {second_fact} in "{second}", then post both under '
            'the subject "{subject}" on the discussion page of "{title}".',
            'New talk topic on "{title}". Subject: {subject}. Text: {first_fact} of {first}, {second_fact} of {second}',
            'Start a discussion titled "{subject}" about the page "{title}". It must state the {first_fact} from '
            '"{first}" and the {second_fact} from "{second}".',
        ),
        values={
            "title": title,
            "subject": subject,
            "first": first["title"],
            "first_fact": first_name,
            "second": second["title"],
            "second_fact": second_name,
        },
        expert=run_expert,
        changes=[Insert("pages", {"namespace": TALK_NAMESPACE, "title": title, "text": is_expected_topic})],
        max_steps=24,
    )


TEMPLATES = (
    create_page,
    move_page,
    delete_page,
    delete_missing_page,
    protect_page,
    copy_fact_to_notice,
    post_facts_on_talk_page,
)
