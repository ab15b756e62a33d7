"""Shaarli tasks that change bookmarks, tags or settings."""

import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.shaarli import steps
from memonaut.envs.apps.applications.shaarli.seed import list_bookmarks_with_facts
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Delete, Insert, Row, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

URL_FIELD = "URL or leave empty to post a note"
TITLE_FORMATS = ("Museums of {city}", "A weekend in {city}", "{city} farmers market", "Walking tours in {city}")
NEW_TAGS = ("weekend", "ideas", "later", "family", "outings", "archive", "favourites", "shared", "projects")
NOTE_TITLES = ("Codes to print", "Wallet card", "Numbers for the trip", "Quick lookup", "Fridge list", "Keep handy")
PRIVACY_SETTINGS = {"Private links by default": "default_private_links", "Hide public links": "hide_public_links"}


def _choose_bookmark(fake: Faker, state: State) -> Row:
    return fake.random.choice(list(state["bookmarks"].values()))


def create_bookmark(fake: Faker, state: State) -> Scenario:
    """Return a task to save a link with a title and a tag."""
    url = f"https://{fake.domain_word()}.example/{fake.word()}"
    title = fake.random.choice(TITLE_FORMATS).format(city=fake.city())
    tag = fake.random.choice(NEW_TAGS)
    is_private = fake.boolean()

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Shaare", "link")
        yield from navigator.type(URL_FIELD, url)
        yield from navigator.click("Add link", "button")
        yield from navigator.type("Title", title)
        yield from navigator.type("Tags", tag)
        yield from navigator.set_checked("Private", is_private)
        yield from navigator.click("Save", "button")

    expected = {"url": url, "title": title, "description": "", "tags": [tag], "private": is_private, "sticky": False}
    return Scenario(
        phrasings=(
            'Add a {visibility} bookmark for {url} with the title "{title}" and the tag "{tag}".',
            'Please save {url} as "{title}", tagged {tag}. It should be {visibility}.',
            'New {visibility} link: {url} titled "{title}", tag {tag}',
            'Under the tag "{tag}", create a {visibility} bookmark named "{title}" that points to "{url}".',
        ),
        values={"url": url, "title": title, "tag": tag, "visibility": "private" if is_private else "public"},
        expert=run_expert,
        changes=[Insert("bookmarks", expected)],
    )


def change_visibility(fake: Faker, state: State) -> Scenario:
    """Return a task to make a public bookmark private, or the reverse."""
    bookmark = _choose_bookmark(fake, state)
    is_private = not bookmark["private"]

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.click_bookmark_control(navigator, bookmark["title"], "Edit")
        yield from navigator.set_checked("Private", is_private)
        yield from navigator.click("Apply Changes", "button")

    return Scenario(
        phrasings=(
            'Make the bookmark "{title}" {visibility}.',
            'Could you change the link "{title}" so that it is {visibility}?',
            "Set to {visibility}: {title}",
            '"{title}" should be a {visibility} bookmark from now on.',
        ),
        values={"title": bookmark["title"], "visibility": "private" if is_private else "public"},
        expert=run_expert,
        changes=[Update("bookmarks", bookmark["id"], {"private": is_private})],
    )


def delete_bookmark(fake: Faker, state: State) -> Scenario:
    """Return a task to delete a bookmark."""
    bookmark = _choose_bookmark(fake, state)

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.click_bookmark_control(navigator, bookmark["title"], "Delete")
        yield from navigator.click("OK", "button")

    return Scenario(
        phrasings=(
            'Delete the bookmark "{title}".',
            'I no longer need the link "{title}". Please remove it.',
            "Remove bookmark: {title}",
            'Find "{title}" in my bookmarks and delete it.',
        ),
        values={"title": bookmark["title"]},
        expert=run_expert,
        changes=[Delete("bookmarks", bookmark["id"])],
    )


def rename_tag(fake: Faker, state: State) -> Scenario:
    """Return a task to rename a tag in all bookmarks."""
    old_tag = fake.random.choice(_choose_bookmark(fake, state)["tags"])
    new_tag = fake.random.choice(NEW_TAGS)
    changes = []
    for bookmark in state["bookmarks"].values():
        if old_tag in bookmark["tags"]:
            tags = sorted(new_tag if tag == old_tag else tag for tag in bookmark["tags"])
            changes.append(Update("bookmarks", bookmark["id"], {"tags": tags}))

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_tool(navigator, "Manage tags")
        yield from navigator.type("Tag", old_tag)
        yield from navigator.press("Escape")  # the suggestion list covers the next field
        yield from navigator.type("New name", new_tag)
        yield from navigator.click("Rename tag", "button")

    return Scenario(
        phrasings=(
            'Rename the tag "{old_tag}" to "{new_tag}".',
            "Please replace the tag {old_tag} with {new_tag} on all my bookmarks.",
            "Tag rename: {old_tag} to {new_tag}",
            'Use "{new_tag}" as the new name of the tag "{old_tag}".',
        ),
        values={"old_tag": old_tag, "new_tag": new_tag},
        expert=run_expert,
        changes=changes,
    )


def change_settings(fake: Faker, state: State) -> Scenario:
    """Return a task to change the site title and enable a privacy setting."""
    title = f"{fake.last_name()} {fake.random.choice(('family links', 'reading list', 'link archive'))}"
    setting = fake.random.choice(list(PRIVACY_SETTINGS))

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.open_tool(navigator, "Configure your Shaarli")
        yield from navigator.type("Shaarli title", title)
        yield from navigator.set_checked(re.compile(f"^{setting}"))
        yield from navigator.click("Save", "button")

    return Scenario(
        phrasings=(
            'Change the title of this Shaarli to "{title}" and turn on "{setting}".',
            'Please enable the setting "{setting}", and rename the site to "{title}".',
            'Settings: site title "{title}", {setting} on',
            'The site should be called "{title}" and have the option "{setting}" enabled.',
        ),
        values={"title": title, "setting": setting},
        expert=run_expert,
        changes=[
            Update("settings", "general", {"title": title}),
            Update("settings", "privacy", {PRIVACY_SETTINGS[setting]: True}),
        ],
    )


def copy_fact_to_description(fake: Faker, state: State) -> Scenario:
    """Return a task to copy a value from one bookmark's description into another bookmark."""
    source = fake.random.choice(list_bookmarks_with_facts())
    target = fake.random.choice([row for row in state["bookmarks"].values() if row["title"] != source["title"]])
    value = source["fact"]["value"]

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.read_fact(navigator, source)
        yield from steps.click_bookmark_control(navigator, target["title"], "Edit")
        yield from navigator.type("Description", value)
        yield from navigator.click("Apply Changes", "button")

    return Scenario(
        phrasings=(
            'Look up the {fact} in the bookmark "{source}", and make it the whole description of "{target}".',
            'Please replace the description of "{target}" with just the {fact} noted in "{source}".',
            'Overwrite the description of "{target}": only the {fact} from "{source}"',
            '"{source}" mentions a value for the {fact}. Set the description of "{target}" to that value alone.',
        ),
        values={"fact": source["fact"]["name"], "source": source["title"], "target": target["title"]},
        expert=run_expert,
        changes=[Update("bookmarks", target["id"], {"description": value})],
    )


def collect_facts_in_note(fake: Faker, state: State) -> Scenario:
    """Return a task to copy values from two bookmarks into a new private note."""
    bookmarks = list_bookmarks_with_facts()
    first, second = fake.random.sample(bookmarks, 2)
    copied_values = [first["fact"]["value"], second["fact"]["value"]]
    title = fake.random.choice(NOTE_TITLES)

    def has_copied_values(description: str) -> bool:
        words = set(re.findall(r"[\w-]+", description))
        return words & {bookmark["fact"]["value"] for bookmark in bookmarks} == set(copied_values)

    def run_expert(navigator: Navigator) -> Script:
        yield from steps.read_fact(navigator, first)
        yield from steps.read_fact(navigator, second)
        yield from navigator.click("Shaare", "link")
        yield from navigator.click("Add link", "button")
        yield from navigator.type("Title", title)
        yield from navigator.type("Description", ", ".join(copied_values))
        yield from navigator.set_checked("Private")
        yield from navigator.click("Save", "button")

    expected = {
        "url": lambda url: url.startswith("/shaare/"),
        "title": lambda actual: actual.removeprefix("Note: ") == title,  # the form suggests this prefix
        "description": has_copied_values,
        "tags": [],
        "private": True,
        "sticky": False,
    }
    return Scenario(
        phrasings=(
            'Create a private note titled "{title}" whose description has the {first_fact} from "{first}" '
            'and the {second_fact} from "{second}".',
            'Please look up the {first_fact} in "{first}" and the {second_fact} in "{second}", and save both in the '
            'description of a new private note called "{title}".',
            'New private note "{title}". Description: {first_fact} of "{first}", {second_fact} of "{second}"',
            'I need the {first_fact} from the bookmark "{first}" and the {second_fact} from "{second}" together. '
            'Put them in the text of a private note with the title "{title}".',
        ),
        values={
            "title": title,
            "first": first["title"],
            "first_fact": first["fact"]["name"],
            "second": second["title"],
            "second_fact": second["fact"]["name"],
        },
        expert=run_expert,
        changes=[Insert("bookmarks", expected)],
        max_steps=22,
    )


TEMPLATES = (
    create_bookmark,
    change_visibility,
    delete_bookmark,
    rename_tag,
    change_settings,
    copy_fact_to_description,
    collect_facts_in_note,
)
