"""MediaWiki tasks on logins, users, preferences and the watchlist."""

import base64
import hashlib
import re
from functools import partial
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.mediawiki import steps
from memonaut.envs.apps.applications.mediawiki.queries import ARTICLE_NAMESPACE, USER_NAMESPACE
from memonaut.envs.apps.applications.mediawiki.seed import PASSWORD, USERNAME, load_records
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Change, Delete, Insert, State
from memonaut.envs.experts import ExpertLookupError
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

EDITING_PREFERENCES = {
    "Mark all edits minor by default": "minordefault",
    "Edit pages on double click": "editondblclick",
    "Show preview when starting to edit": "previewonfirst",
    "Show preview without reloading the page": "uselivepreview",
    "Enable section editing by right clicking on section titles": "editsectiononrightclick",
}


def _verify_password(password: str, password_hash: str) -> bool:
    """Return whether `password` matches `password_hash`, which is `:pbkdf2:algorithm:cost:length:salt:digest`."""
    algorithm, cost, length, salt, digest = password_hash.split(":")[2:]
    actual = hashlib.pbkdf2_hmac(algorithm, password.encode(), base64.b64decode(salt), int(cost), int(length))
    return actual == base64.b64decode(digest)


def log_in(fake: Faker, state: State) -> Scenario:
    """Return a task to log in."""
    return Scenario(
        phrasings=(
            'Log in as "{username}" with the password "{password}".',
            "Please sign in to the wiki. The username is {username} and the password is {password}",
            "Login: {username} / {password}",
            'Using the password "{password}", sign in to the account "{username}".',
        ),
        values={"username": USERNAME, "password": PASSWORD},
        expert=steps.submit_login,
        page_text="Log out",
        logged_in=False,
    )


def change_watchlist(fake: Faker, state: State) -> Scenario:
    """Return a task to start or stop watching a page."""
    watched_keys = {row["title"]: key for key, row in state["watchlist"].items()}
    change: Change
    if fake.boolean(chance_of_getting_true=30):
        title = fake.random.choice(sorted(watched_keys))
        change = Delete("watchlist", watched_keys[title])
        values = {"link": "Unwatch", "verb": "remove", "preposition": "from", "phase": "Stop"}
    else:
        titles = [article["title"] for article in load_records()["articles"]]
        title = fake.random.choice([title for title in titles if title not in watched_keys])
        change = Insert("watchlist", {"namespace": ARTICLE_NAMESPACE, "title": title})
        values = {"link": "Watch", "verb": "add", "preposition": "to", "phase": "Start"}

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_page(navigator, title)
        yield from navigator.click(values["link"], ("link", "button"))

    return Scenario(
        phrasings=(
            '{phase} watching the page "{title}".',
            "Please {verb} the article {title} {preposition} my watchlist.",
            "{link} {title}",
            'Update my watchlist: {verb} "{title}".',
        ),
        values={**values, "title": title},
        expert=run_expert,
        changes=[change],
    )


def enable_preference(fake: Faker, state: State) -> Scenario:
    """Return a task to turn on an editing preference."""
    label = fake.random.choice(list(EDITING_PREFERENCES))

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Preferences", "link")
        try:
            yield from navigator.click("Editing", "tab")
        except ExpertLookupError:  # a deferred script replaces the tabs, sometimes after the page was observed
            yield from navigator.click("Editing", "tab")
        yield from navigator.set_checked(label)
        yield from navigator.click("Save", "button")

    return Scenario(
        phrasings=(
            'In my editing preferences, turn on "{label}".',
            'Could you enable the editing option "{label}" for my account?',
            "Editing preference to enable: {label}",
            '"{label}" should be switched on in my preferences for editing.',
        ),
        values={"label": label},
        expert=run_expert,
        changes=[Insert("preferences", {"name": EDITING_PREFERENCES[label], "value": "1"})],
    )


def create_user(fake: Faker, state: State) -> Scenario:
    """Return a task to create an account for another person."""
    first_name = fake.first_name()
    username = f"{first_name}{fake.random_int(10, 99)}"
    real_name = f"{first_name} {fake.last_name()}"
    password = fake.password(length=12, special_chars=False)

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Special pages", "link")
        yield from navigator.click("Create account", "link")
        yield from navigator.type("Username", username)
        yield from navigator.type("Password", password)
        yield from navigator.type("Confirm password", password)
        yield from navigator.type(re.compile("^Real name"), real_name)
        yield from navigator.click("Create account", "button")

    expected = {"name": username, "real_name": real_name, "password_hash": partial(_verify_password, password)}
    return Scenario(
        phrasings=(
            'Create the account "{username}" with the password "{password}" and the real name "{real_name}".',
            "Please register {real_name} (real name) as the user {username}, with the password {password}",
            "New user: {username}, password {password}, real name {real_name}",
            'With "{password}" as the password and "{real_name}" as the real name, add a user called "{username}".',
        ),
        values={"username": username, "password": password, "real_name": real_name},
        expert=run_expert,
        changes=[
            Insert("users", expected),
            Insert("watchlist", {"namespace": USER_NAMESPACE, "title": username}),  # a new user watches their own page
        ],
        max_steps=18,
    )


TEMPLATES = (log_in, change_watchlist, enable_preference, create_user)
