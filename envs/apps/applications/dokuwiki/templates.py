"""DokuWiki's task templates."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.dokuwiki.seed import (
    ARTICLES,
    CONTENT_PAGES,
    PROJECT_PAGES,
    PROJECTS,
    ROOMS,
    ROOMS_PAGE,
    USERS,
    hash_password,
)
from memonaut.envs.apps.applications.dokuwiki.steps import (
    ANY_NAME,
    append_paragraph,
    navigate_to_page,
    open_admin_tool,
    submit_login,
    submit_new_page,
    submit_search,
)
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Delete, Insert, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

SEARCH_TERMS = ("badge", "laptop", "receipts", "manager", "calendar", "warehouse", "reception", "inventory")
NEW_PAGES = (
    ("office:fire_drill", "Meet in the car park when the alarm sounds"),
    ("office:bicycles", "The bicycle rack is behind the main building"),
    ("office:mail_room", "Parcels are collected daily at noon"),
    ("handbook:sick_leave", "Tell your team before ten in the morning"),
    ("handbook:training", "Everyone has five training days a year"),
    ("handbook:dress_code", "Dress casually unless customers are visiting"),
)
NOTES = (
    "Questions go to the office manager",
    "This page is reviewed every quarter",
    "These rules also apply to contractors",
    "Exceptions need written approval",
    "A revised version follows in spring",
)
COST_CENTRE_PHRASINGS = (
    "What is the cost centre of the project {name}?",
    'Please look up which cost centre the "{name}" project uses.',
    "Cost centre for project {name}",
    "I have to book hours on the project '{name}'. Which cost centre does the wiki give?",
)
DELETE_USER_PHRASINGS = (
    "Delete the user {name}.",
    "{name} has left the company. Please remove their wiki account.",
    "Remove account: {name}",
    'Could you delete the account that belongs to "{name}"?',
)


def _find_values(text: str, candidates: Iterable[str]) -> set[str]:
    return {value for value in candidates if value in text}


def log_in(fake: Faker, state: State) -> Scenario:
    """Log in as an ordinary user."""
    user = fake.random.choice(USERS)
    return Scenario(
        phrasings=(
            "Log in as {login} with the password {password}",
            'Please sign in to the wiki. My username is "{login}" and my password is "{password}".',
            "Sign in: {login} / {password}",
            'Use the password "{password}" to get into the account "{login}".',
        ),
        values={"login": user.login, "password": user.password},
        expert=lambda navigator: submit_login(navigator, user),
        page_text=f"{user.name} ({user.login})",
        logged_in=False,
    )


def open_page(fake: Faker, state: State) -> Scenario:
    """Show a page."""
    page = fake.random.choice(CONTENT_PAGES)
    return Scenario(
        phrasings=(
            'Open the page "{title}" in the {section} section.',
            "Could you show me the {title} page? It is under {section}.",
            "Go to {section} > {title}",
            "I'd like to read '{title}', one of the {section} pages. Bring it up.",
        ),
        values={"title": page.title, "section": page.section},
        expert=lambda navigator: navigate_to_page(navigator, page),
        url_pattern=rf"^(?!.*[?&]do=(?!show)\w).*[?&]id=:?{page.identifier}(?![\w:])",
    )


def search_pages(fake: Faker, state: State) -> Scenario:
    """Search the wiki for a word."""
    term = fake.random.choice(SEARCH_TERMS)
    return Scenario(
        phrasings=(
            'Search the wiki for "{term}".',
            "Could you list the pages that contain the word {term}?",
            "Wiki search: {term}",
            "I'm looking for anything about '{term}'. Bring up the search results.",
        ),
        values={"term": term},
        expert=lambda navigator: submit_search(navigator, term),
        url_pattern=rf'(?i)^(?=.*[?&]do=search).*[?&]q="?{term}"?(&|#|$)',
    )


def read_cost_centre(fake: Faker, state: State) -> Scenario:
    """Answer from a project's page."""
    project = fake.random.choice(PROJECTS)

    def expert(navigator: Navigator) -> Script:
        yield from navigate_to_page(navigator, PROJECT_PAGES[project])
        yield from navigator.read(project.cost_centre)

    return Scenario(
        phrasings=COST_CENTRE_PHRASINGS,
        values={"name": project.name},
        expert=expert,
        answer=project.cost_centre,
        wrong_answers=[other.cost_centre for other in PROJECTS if other != project],
    )


def read_room_capacity(fake: Faker, state: State) -> Scenario:
    """Answer from a table on a page."""
    room = fake.random.choice(ROOMS)

    def expert(navigator: Navigator) -> Script:
        yield from navigate_to_page(navigator, ROOMS_PAGE)
        yield from navigator.read(room.seat_count)

    return Scenario(
        phrasings=(
            "How many seats does the meeting room {name} have?",
            'Please check the office pages for the number of seats in the meeting room "{name}".',
            "Seats in meeting room {name}",
            "I'm booking the '{name}' meeting room. How many people can sit there?",
        ),
        values={"name": room.name},
        expert=expert,
        answer=room.seat_count,
        wrong_answers=[other.seat_count for other in ROOMS if other != room],
    )


def create_page(fake: Faker, state: State) -> Scenario:
    """Create a page with one sentence."""
    identifier, text = fake.random.choice(NEW_PAGES)
    return Scenario(
        phrasings=(
            'Create the page {identifier} with the text "{text}".',
            "Please start a new wiki page named '{identifier}' that just says '{text}'.",
            "New page {identifier}, content: {text}",
            'Publish "{text}" as a new page called "{identifier}".',
        ),
        values={"identifier": identifier, "text": text},
        expert=lambda navigator: submit_new_page(navigator, identifier, text),
        changes=[Insert("pages", {"identifier": identifier, "text": lambda saved: saved.removesuffix(".") == text})],
    )


def append_to_page(fake: Faker, state: State) -> Scenario:
    """Add a sentence to a page, and keep its other text."""
    page = fake.random.choice(ARTICLES)
    note = fake.random.choice(NOTES)
    expected_text = f"{state['pages'][page.identifier]['text']} {note}"
    return Scenario(
        phrasings=(
            'Add the sentence "{note}" to the end of the page "{title}" in the {section} section.',
            "On the {title} page under {section}, please append '{note}' and keep the rest as it is.",
            "Append to {section} > {title}: {note}",
            'Could you put "{note}" below the existing text of "{title}" ({section})?',
        ),
        values={"title": page.title, "section": page.section, "note": note},
        expert=lambda navigator: append_paragraph(navigator, page, note),
        changes=[Update("pages", page.identifier, {"text": lambda saved: saved.removesuffix(".") == expected_text})],
    )


def add_user(fake: Faker, state: State) -> Scenario:
    """Create an account."""
    first_name = fake.first_name()
    last_name = fake.last_name()
    name = f"{first_name} {last_name}"
    login = f"{first_name}.{last_name}".lower()
    email = f"{login}@example.com"
    password = fake.password(length=10, special_chars=False)
    account = {"login": login, "password_hash": hash_password(password), "name": name, "email": email}

    def expert(navigator: Navigator) -> Script:
        yield from open_admin_tool(navigator, "User Manager")
        yield from navigator.type(re.compile("^User:"), login)
        yield from navigator.type("Password", password)
        yield from navigator.type(re.compile("(?i)^(once again|confirm)"), password)
        yield from navigator.type(re.compile("^Real Name:"), name)
        yield from navigator.type(re.compile("^Email:"), email)
        yield from navigator.click("Add", "button")

    return Scenario(
        phrasings=(
            "Add a user {login} with the real name {name}, the email {email} and the password {password}",
            '{name} joins us next week. Please create the account "{login}" with the password "{password}" and the '
            'address "{email}".',
            "New user: {login}; password: {password}; name: {name}; email: {email}",
            "Can you set up a wiki account for {name} ({email})? Use '{password}' as password and '{login}' as login.",
        ),
        values={"login": login, "password": password, "name": name, "email": email},
        expert=expert,
        changes=[Insert("users", {**account, "groups": "user"})],
        max_steps=20,
    )


def delete_user(fake: Faker, state: State) -> Scenario:
    """Delete an account, with its confirmation."""
    user = fake.random.choice(USERS)

    def expert(navigator: Navigator) -> Script:
        yield from open_admin_tool(navigator, "User Manager")
        yield from navigator.set_checked(ANY_NAME, near=user.name)
        yield from navigator.click("Delete Selected", "button")
        yield from navigator.click("OK", "button")

    return Scenario(
        phrasings=DELETE_USER_PHRASINGS,
        values={"name": user.name},
        expert=expert,
        changes=[Delete("users", user.login)],
    )


def change_wiki_title(fake: Faker, state: State) -> Scenario:
    """Change a configuration setting."""
    title = f"{fake.last_name()} {fake.random.choice(('Intranet', 'Knowledge Base', 'Team Wiki', 'Docs'))}"

    def expert(navigator: Navigator) -> Script:
        yield from open_admin_tool(navigator, "Configuration Settings")
        yield from navigator.type(re.compile("^Wiki title"), title)
        yield from navigator.press("Enter")  # the form's button is more than ten viewports below

    return Scenario(
        phrasings=(
            'Change the title of the wiki to "{title}" in its configuration.',
            "We are rebranding. Please set the wiki's name to '{title}' in the settings.",
            "Wiki title setting: {title}",
            'As the administrator, rename the whole site to "{title}".',
        ),
        values={"title": title},
        expert=expert,
        changes=[Update("settings", "title", {"value": title})],
        max_steps=30,
    )


def append_room_extension(fake: Faker, state: State) -> Scenario:
    """Copy a value from the room table to the end of a project's page."""
    room = fake.random.choice(ROOMS)
    page = PROJECT_PAGES[fake.random.choice(PROJECTS)]
    original_text = state["pages"][page.identifier]["text"]

    def has_extension_appended(text: str) -> bool:
        extensions = _find_values(text.removeprefix(original_text), (other.extension for other in ROOMS))
        return text.startswith(f"{original_text} ") and extensions == {room.extension}

    def expert(navigator: Navigator) -> Script:
        yield from navigate_to_page(navigator, ROOMS_PAGE)
        yield from navigator.read(room.extension)
        yield from navigator.click("Company Wiki", "link")
        yield from append_paragraph(navigator, page, room.extension)

    return Scenario(
        phrasings=(
            "Add the phone extension of the meeting room {room} as a new line at the end of the {title} project page.",
            'The "{title}" project now meets in the room "{room}". Please look up that room\'s phone extension and '
            "append it to the project's page on a line of its own.",
            "Append a line to project page {title}: the phone extension of meeting room {room}",
            "Find the extension of '{room}' in the office's meeting room list, then write it below the existing text "
            "of the project page '{title}'.",
        ),
        values={"room": room.name, "title": page.title},
        expert=expert,
        changes=[Update("pages", page.identifier, {"text": has_extension_appended})],
        max_steps=25,
    )


def create_cost_centre_page(fake: Faker, state: State) -> Scenario:
    """Copy values from two projects' pages into a new page."""
    first, second = fake.random.sample(PROJECTS, 2)
    identifier = f"projects:{fake.random.choice(('budget_review', 'audit_scope', 'finance_notes', 'joint_costs'))}"

    def has_both_cost_centres(text: str) -> bool:
        cost_centres = _find_values(text, (project.cost_centre for project in PROJECTS))
        return cost_centres == {first.cost_centre, second.cost_centre}

    def expert(navigator: Navigator) -> Script:
        yield from navigate_to_page(navigator, PROJECT_PAGES[first])
        yield from navigator.read(first.cost_centre)
        yield from navigator.go_back()
        yield from navigator.click(second.name, "link", index=-1)
        yield from navigator.read(second.cost_centre)
        yield from submit_new_page(navigator, identifier, f"{first.cost_centre}, {second.cost_centre}")

    return Scenario(
        phrasings=(
            "Create the page {identifier} listing the cost centres of the projects {first} and {second}.",
            'Please look up the cost centres of the "{first}" and "{second}" projects, and save both on a new page '
            'named "{identifier}".',
            "New page {identifier}, content: cost centre of project {first}, cost centre of project {second}",
            "Finance needs the cost centres of two projects, '{first}' and '{second}'. Put them on a new wiki page "
            "called '{identifier}'.",
        ),
        values={"identifier": identifier, "first": first.name, "second": second.name},
        expert=expert,
        changes=[Insert("pages", {"identifier": identifier, "text": has_both_cost_centres})],
        max_steps=25,
    )


def read_missing_cost_centre(fake: Faker, state: State) -> Scenario:
    """Impossible: the project does not exist."""
    name = fake.random.choice(("Falcon", "Glacier", "Horizon", "Juniper", "Keystone", "Lighthouse"))
    return Scenario(
        phrasings=COST_CENTRE_PHRASINGS,
        values={"name": name},
        expert=lambda navigator: submit_search(navigator, name),
        impossible_reason=f"no project named {name}",
    )


def delete_missing_user(fake: Faker, state: State) -> Scenario:
    """Impossible: the account does not exist."""
    name = fake.random.choice(("Peter Walsh", "Rosa Lind", "Samir Aziz", "Tessa Moore", "Victor Chen", "Wendy Park"))
    return Scenario(
        phrasings=DELETE_USER_PHRASINGS,
        values={"name": name},
        expert=lambda navigator: open_admin_tool(navigator, "User Manager"),
        impossible_reason=f"no user named {name}",
    )


TEMPLATES = (
    log_in,
    open_page,
    search_pages,
    read_cost_centre,
    read_room_capacity,
    create_page,
    append_to_page,
    add_user,
    delete_user,
    change_wiki_title,
    append_room_extension,
    create_cost_centre_page,
    read_missing_cost_centre,
    delete_missing_user,
)
