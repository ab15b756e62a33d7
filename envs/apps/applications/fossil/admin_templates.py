"""Fossil tasks on users and settings."""

import hashlib
import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.fossil import routes
from memonaut.envs.apps.applications.fossil.seed import list_members
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Delete, Insert, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

CAPABILITIES = {"Reader": "u", "Developer": "v", "Admin": "a"}
DELETION_PHRASINGS = (
    "Delete the user {login}.",
    'Please remove the account "{login}" from this repository.',
    "Remove user: {login}",
    "{login} has left the project. Delete that user.",
)


def _generate_login(fake: Faker) -> str:
    return f"{fake.first_name()[0]}{fake.last_name()}".lower()


def create_user(fake: Faker, state: State) -> Scenario:
    """Return a task to add a user with a password and one capability."""
    login = _generate_login(fake)
    contact = f"{login}@lantern.example"
    password = fake.password(10, special_chars=False)
    role = fake.random.choice(list(CAPABILITIES))
    project_code = state["settings"]["project-code"]["value"]
    password_hash = hashlib.sha1(f"{project_code}/{login}/{password}".encode()).hexdigest()
    row = {"login": login, "contact": contact, "capabilities": CAPABILITIES[role], "password_hash": password_hash}

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_user_list(navigator)
        yield from navigator.click("Add", "link")
        yield from navigator.type("Login", login)
        yield from navigator.type("Contact Info", contact)
        yield from navigator.set_checked(role)
        yield from navigator.type("Password", password)
        yield from navigator.click("Apply Changes", "button")

    return Scenario(
        phrasings=[
            "Add a user {login} with contact info {contact}, the {role} capability and the password {password}.",
            'Please create the account "{login}" with password "{password}". Role: {role}. Contact: {contact}.',
            "New user: {login}; capability: {role}; contact: {contact}; password: {password}",
            '{contact} needs {role} access. Set up the login "{login}" with that contact and password "{password}".',
        ],
        values={"login": login, "contact": contact, "role": role, "password": password},
        expert=run_expert,
        changes=[Insert("users", row)],
        max_steps=18,
    )


def delete_user(fake: Faker, state: State) -> Scenario:
    """Return a task to delete a user."""
    user = fake.random.choice(list_members(state))

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_user_list(navigator)
        yield from navigator.click(user["login"], "link")
        yield from navigator.click("Delete User", "button")
        yield from navigator.set_checked(re.compile("(?i)delete|verify"))
        yield from navigator.click("Delete User", "button")

    return Scenario(
        phrasings=DELETION_PHRASINGS,
        values={"login": user["login"]},
        expert=run_expert,
        changes=[Delete("users", user["uid"])],
    )


def delete_missing_user(fake: Faker, state: State) -> Scenario:
    """Return an impossible task to delete a user who does not exist."""
    logins = {user["login"] for user in state["users"].values()}
    candidates = {fake.unique.first_name().lower() for _ in range(len(logins) + 1)}
    login = fake.random.choice(sorted(candidates - logins))
    return Scenario(
        phrasings=DELETION_PHRASINGS,
        values={"login": login},
        expert=routes.open_user_list,
        impossible_reason=f"no user named {login}",
    )


def edit_project_description(fake: Faker, state: State) -> Scenario:
    """Return a task to change a setting of the repository."""
    adjective = fake.random.choice(["fast", "private", "portable", "friendly", "lightweight"])
    audience = fake.random.choice(["families", "studios", "archives", "travellers", "schools"])
    description = f"A {adjective} photo manager for {audience}"

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Admin", "link")
        yield from navigator.click("Configuration", "link")
        yield from navigator.type("Project Description", description)
        yield from navigator.click("Apply Changes", "button")

    return Scenario(
        phrasings=[
            'Change the project description to "{description}".',
            'In the configuration, please describe the project as "{description}".',
            "Set project description: {description}",
            '"{description}" should replace the current description of the project.',
        ],
        values={"description": description},
        expert=run_expert,
        changes=[
            Update("settings", "project-description", {"value": description}),
            # The form also stores the default menu, because the browser changes its line endings.
            Insert("settings", {"name": "mainmenu", "value": lambda menu: menu.startswith("Home ")}),
        ],
    )
