"""Tasks on Wagtail's login, users, groups, redirects, collections and sites."""

from typing import TYPE_CHECKING

from memonaut.envs.apps.django_project import ADMIN_PASSWORD, ADMIN_USERNAME, choose_row, list_other_values
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Insert, Row, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

GROUP_PHRASINGS = (
    "Add the user {name} to the {group} group.",
    'Please make {name} a member of "{group}" as well, keeping their current groups.',
    'The "{group}" group should also include {name}.',
    "{name}: add group {group}",
)
NEW_PATHS = ("/support", "/latest", "/spring-offer", "/partners", "/info", "/friends", "/campaign", "/poster")
NEW_COLLECTIONS = ("Event Posters", "Ship Models", "Staff Portraits", "Sea Charts", "Worksheets", "Banners")


def submit_login(navigator: Navigator) -> Script:
    """Yield the actions that submit the login form."""
    yield from navigator.type("Username", ADMIN_USERNAME)
    yield from navigator.type("Password", ADMIN_PASSWORD)
    yield from navigator.click("Sign in", "button")


def choose_user(fake: Faker, state: State) -> Row:
    """Return a random user other than the administrator."""
    return choose_row(fake, state, "users", lambda row: not row["is_superuser"])


def open_user(navigator: Navigator, user: Row) -> Script:
    """Yield the actions that open the edit form of `user`."""
    yield from _open_settings(navigator, "Users")
    yield from navigator.click(user["full_name"], "link")


def _open_settings(navigator: Navigator, section: str) -> Script:
    yield from navigator.click("Settings", "button")
    yield from navigator.click(section, "link")


def log_in(fake: Faker, state: State) -> Scenario:
    """Return a task to log in."""
    return Scenario(
        phrasings=(
            'Sign in as "{username}" with the password "{password}".',
            "Please log in to Wagtail. My username is {username} and my password is {password}",
            'Use the password "{password}" to get into the account "{username}".',
            "login {username} / {password}",
        ),
        values={"username": ADMIN_USERNAME, "password": ADMIN_PASSWORD},
        expert=submit_login,
        url_pattern=r"^http://[^/]+/admin/(?!login|password_reset)",
        logged_in=False,
    )


def sort_listing(fake: Faker, state: State) -> Scenario:
    """Return a task to sort the users or the redirects by a column."""
    section, column, parameter = fake.random.choice(
        [
            ("Users", "Username", "username"),
            ("Users", "Last login", "last_login"),
            ("Users", "Access level", "is_superuser"),
            ("Redirects", "Type", "is_permanent"),
        ]
    )

    def run_expert(navigator: Navigator) -> Script:
        yield from _open_settings(navigator, section)
        yield from navigator.click(column, "link")

    return Scenario(
        phrasings=(
            "Sort the list of {section} by {column}.",
            'Please show the {section} ordered by the "{column}" column.',
            "With {column} as the sort order, list all {section}.",
            "{section}, sorted by {column}",
        ),
        values={"section": section.lower(), "column": column.lower()},
        expert=run_expert,
        url_pattern=rf"/admin/{section.lower()}/\?.*ordering=-?{parameter}",
    )


def get_user_email(fake: Faker, state: State) -> Scenario:
    """Return a question about a user's email address."""
    user = choose_user(fake, state)

    def run_expert(navigator: Navigator) -> Script:
        yield from open_user(navigator, user)
        yield from navigator.read(user["email"])

    return Scenario(
        phrasings=(
            "What is the email address of {name}?",
            "I need to write to the user {name}. Which address is on their account?",
            'Please look up the email of "{name}".',
            "email of user {name}?",
        ),
        values={"name": user["full_name"]},
        expert=run_expert,
        answer=user["email"],
        wrong_answers=list_other_values(state, "users", "email", user["email"]),
    )


def add_user_to_group(fake: Faker, state: State) -> Scenario:
    """Return a task to add a user to another group."""
    user = choose_user(fake, state)
    group = choose_row(fake, state, "groups", lambda row: f"{user['id']}/{row['id']}" not in state["memberships"])

    def run_expert(navigator: Navigator) -> Script:
        yield from open_user(navigator, user)
        yield from navigator.click("Roles", "tab")
        yield from navigator.set_checked(group["name"])
        yield from navigator.click("Save", "button")

    return Scenario(
        phrasings=GROUP_PHRASINGS,
        values={"name": user["full_name"], "group": group["name"]},
        expert=run_expert,
        changes=[Insert("memberships", {"user_id": user["id"], "group_id": group["id"]})],
    )


def add_missing_user_to_group(fake: Faker, state: State) -> Scenario:
    """Return an impossible task to add a user who does not exist to a group."""
    name = f"{fake.first_name()} {fake.random.choice(['Abbott', 'Castillo', 'Dubois', 'Eriksen', 'Farouk', 'Quinn'])}"
    return Scenario(
        phrasings=GROUP_PHRASINGS,
        values={"name": name, "group": choose_row(fake, state, "groups")["name"]},
        expert=lambda navigator: _open_settings(navigator, "Users"),
        impossible_reason=f"no user named {name}",
    )


def get_redirect_target(fake: Faker, state: State) -> Scenario:
    """Return a question that the table of redirects answers."""
    redirect = choose_row(fake, state, "redirects")

    def run_expert(navigator: Navigator) -> Script:
        yield from _open_settings(navigator, "Redirects")
        yield from navigator.read(redirect["redirect_link"])

    return Scenario(
        phrasings=(
            "Which URL does {path} redirect to?",
            'Please tell me the target of the redirect from "{path}".',
            "There is a redirect for {path}. Where does it send visitors?",
            "redirect target of {path}?",
        ),
        values={"path": redirect["old_path"]},
        expert=run_expert,
        answer=redirect["redirect_link"],
        wrong_answers=list_other_values(state, "redirects", "redirect_link", redirect["redirect_link"]),
    )


def copy_redirect(fake: Faker, state: State) -> Scenario:
    """Return a task to create a redirect with the target of an existing one."""
    source = choose_row(fake, state, "redirects")
    path = fake.random.choice(NEW_PATHS)
    is_permanent = fake.boolean()

    def run_expert(navigator: Navigator) -> Script:
        yield from _open_settings(navigator, "Redirects")
        yield from navigator.read(source["redirect_link"])
        yield from navigator.click("Add redirect")
        yield from navigator.type("Redirect from", path)
        yield from navigator.set_checked("Permanent", is_permanent)
        yield from navigator.type("Redirect to any URL", source["redirect_link"])
        yield from navigator.click("Create", "button")

    expected = {"old_path": path, "redirect_link": source["redirect_link"], "is_permanent": is_permanent}
    return Scenario(
        phrasings=(
            "Add a {kind} redirect from {path} to the same URL that {source} redirects to.",
            'Please find where "{source}" redirects, and send "{path}" there too with a {kind} redirect.',
            'We need a {kind} redirect for "{path}". Use the target of the existing one for "{source}".',
            "new {kind} redirect {path}, same target as {source}",
        ),
        values={"path": path, "source": source["old_path"], "kind": "permanent" if is_permanent else "temporary"},
        expert=run_expert,
        changes=[Insert("redirects", expected | {"redirect_page_id": None})],
    )


def create_collection(fake: Faker, state: State) -> Scenario:
    """Return a task to create a collection inside another."""
    parent = choose_row(fake, state, "collections", lambda row: row["depth"] > 1)
    name = fake.random.choice(NEW_COLLECTIONS)

    def run_expert(navigator: Navigator) -> Script:
        yield from _open_settings(navigator, "Collections")
        yield from navigator.click("Add a collection")
        yield from navigator.type("Name", name)
        yield from navigator.select("Parent", parent["name"])
        yield from navigator.click("Create", "button")

    return Scenario(
        phrasings=(
            'Create a collection named "{name}" inside "{parent}".',
            "Under the {parent} collection, please add a new one called {name}.",
            'I need a collection "{name}" whose parent is "{parent}".',
            "new collection: {name}, parent {parent}",
        ),
        values={"name": name, "parent": parent["name"]},
        expert=run_expert,
        changes=[Insert("collections", {"name": name, "parent_id": parent["id"]})],
    )


def rename_site(fake: Faker, state: State) -> Scenario:
    """Return a task to change the site's name."""
    site = choose_row(fake, state, "sites")
    name = f"{fake.city()} Maritime Museum"

    def run_expert(navigator: Navigator) -> Script:
        yield from _open_settings(navigator, "Sites")
        yield from navigator.click(site["hostname"], "link")
        yield from navigator.type("Site name", name)
        yield from navigator.click("Save", "button")

    return Scenario(
        phrasings=(
            'Change the site name to "{name}".',
            "Please rename our site to {name}.",
            '"{name}" is our new name. Update the name of the default site.',
            "site name: {name}",
        ),
        values={"name": name},
        expert=run_expert,
        changes=[Update("sites", site["id"], {"site_name": name})],
    )


TEMPLATES = (
    log_in,
    sort_listing,
    get_user_email,
    add_user_to_group,
    add_missing_user_to_group,
    get_redirect_target,
    copy_redirect,
    create_collection,
    rename_site,
)
