"""Fossil tasks that create and change tickets and forum posts."""

import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.fossil import routes
from memonaut.envs.apps.applications.fossil.seed import RELEASES, list_members, list_tickets
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Insert, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

OPTIONS = {
    "status": ("Open", "Verified", "Review", "Deferred", "Fixed", "Tested", "Closed"),
    "severity": ("Critical", "Severe", "Important", "Minor", "Cosmetic"),
    "priority": ("Immediate", "High", "Medium", "Low", "Zero"),
}
FEATURES = ("Histogram", "Crop tool", "Face tagging", "Print dialog", "Map panel", "Batch rename", "Trash view")
SYMPTOMS = ("freezes the window", "forgets its settings", "uses too much memory", "stays empty", "ignores undo")
NEW_TICKET_DEFAULTS = {"type": "Code_Defect", "status": "Open", "severity": "Critical", "foundin": "", "priority": ""}
SUMMARY_FIELD = re.compile("one-line summary")
EDIT_PHRASINGS = (
    'Set the {field} of the ticket "{title}" to {value}.',
    'Please update "{title}" so that its {field} is "{value}".',
    '{field} -> {value} for ticket "{title}"',
    '{value} is the new {field} of "{title}". Record that on the ticket.',
)


def _generate_title(fake: Faker) -> str:
    return f"{fake.random.choice(FEATURES)} {fake.random.choice(SYMPTOMS)}"


def _select_thread(fake: Faker, state: State) -> tuple[str, str]:
    """Return the hash and the title of a random thread."""
    return fake.random.choice(sorted((post_hash, post["title"]) for post_hash, post in state["posts"].items()))


def create_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to create a ticket with a version and a severity."""
    values = {
        "title": _generate_title(fake),
        "foundin": fake.numerify("4.#.#"),
        "severity": fake.random.choice(OPTIONS["severity"]),
    }

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Tickets", "link")
        yield from navigator.click("New", "link")
        yield from navigator.type(SUMMARY_FIELD, values["title"])
        yield from navigator.type("Version", values["foundin"])
        yield from navigator.select("Severity", values["severity"])
        yield from routes.submit_after_preview(navigator)

    return Scenario(
        phrasings=[
            'Create a ticket "{title}" for version {foundin} with severity {severity}.',
            'Please report a defect of severity "{severity}" in version "{foundin}". Its summary is "{title}".',
            "New ticket: {title}; severity {severity}; version {foundin}",
            'In {foundin} I ran into this: "{title}". File a ticket with that summary and version, rated {severity}.',
        ],
        values=values,
        expert=run_expert,
        changes=[Insert("tickets", NEW_TICKET_DEFAULTS | values)],
        max_steps=18,
    )


def edit_ticket_field(fake: Faker, state: State) -> Scenario:
    """Return a task to change the status, the severity or the priority of a ticket."""
    ticket = fake.random.choice(list_tickets(state))
    field = fake.random.choice(list(OPTIONS))
    value = fake.random.choice([option for option in OPTIONS[field] if option != ticket[field]])

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_ticket_editor(navigator, ticket["title"])
        yield from navigator.select(field, value)
        yield from routes.submit_after_preview(navigator)

    return Scenario(
        phrasings=EDIT_PHRASINGS,
        values={"title": ticket["title"], "field": field, "value": value},
        expert=run_expert,
        changes=[Update("tickets", ticket["id"], {field: value})],
        max_steps=18,
    )


def edit_missing_ticket(fake: Faker, state: State) -> Scenario:
    """Return an impossible task to change a ticket that does not exist."""
    title = _generate_title(fake)
    field = fake.random.choice(list(OPTIONS))
    return Scenario(
        phrasings=EDIT_PHRASINGS,
        values={"title": title, "field": field, "value": fake.random.choice(OPTIONS[field])},
        expert=lambda navigator: routes.submit_search(navigator, "Tickets", title),
        impossible_reason=f"no ticket named {title}",
    )


def reply_to_thread(fake: Faker, state: State) -> Scenario:
    """Return a task to reply in the forum."""
    post_hash, title = _select_thread(fake, state)
    opening = fake.random.choice(["I will ask", "Forwarded to", "This was also raised by"])
    text = f"{opening} {fake.name()}"
    return Scenario(
        phrasings=[
            'Reply "{text}" to the forum thread "{title}".',
            'In the forum, please answer "{title}" with this message: "{text}"',
            'Forum reply to "{title}": {text}',
            'Post "{text}" as a response in the discussion titled "{title}".',
        ],
        values={"title": title, "text": text},
        expert=lambda navigator: routes.submit_reply(navigator, title, text),
        changes=[Insert("posts", {"parent": post_hash, "text": text})],
    )


def reply_with_contact(fake: Faker, state: State) -> Scenario:
    """Return a task to copy a user's address into a forum reply."""
    post_hash, title = _select_thread(fake, state)
    user = fake.random.choice(list_members(state))

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_user_list(navigator)
        yield from navigator.read(user["contact"])
        yield from routes.submit_reply(navigator, title, user["contact"])

    return Scenario(
        phrasings=[
            'Look up the email address of the user {login}, and reply with just that in the forum thread "{title}".',
            'Please answer the thread "{title}" with nothing but the contact info of the account "{login}".',
            'Forum reply to "{title}": only the email address of user {login}',
            'Copy the address of {login} from the user list into a reply to "{title}", with no other text.',
        ],
        values={"title": title, "login": user["login"]},
        expert=run_expert,
        changes=[Insert("posts", {"parent": post_hash, "text": user["contact"]})],
        max_steps=20,
    )


def create_regression_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to create a ticket from a version in the wiki and the severity of another ticket."""
    source = fake.random.choice(list_tickets(state))
    release = fake.random.choice(list(RELEASES))
    version = RELEASES[release]["version"]
    title = _generate_title(fake)
    values = {"title": title, "foundin": version, "severity": source["severity"]}

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Releases", "link")
        yield from navigator.read(version)
        yield from routes.open_ticket(navigator, source["title"])
        yield from navigator.read(source["severity"])
        yield from navigator.click("New Ticket", "link")
        yield from navigator.type(SUMMARY_FIELD, title)
        yield from navigator.type("Version", version)
        yield from navigator.select("Severity", source["severity"])
        yield from routes.submit_after_preview(navigator)

    return Scenario(
        phrasings=[
            "Find the version number of the {release} release in the wiki. "
            'Then file a ticket "{title}" for that version, with the same severity as "{source}".',
            'Please create the ticket "{title}". Take its version number from the {release} row of the Releases page, '
            'and its severity from the ticket "{source}".',
            'New ticket "{title}"; version: number of release {release} (see wiki); severity: as "{source}"',
            'With the severity of the ticket "{source}", report "{title}" '
            "against the version number that the Releases page gives for {release}.",
        ],
        values={"title": title, "release": release, "source": source["title"]},
        expert=run_expert,
        changes=[Insert("tickets", NEW_TICKET_DEFAULTS | values)],
        max_steps=25,
    )
