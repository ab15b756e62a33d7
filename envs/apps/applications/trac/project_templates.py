"""Trac tasks on components, milestones and wiki pages."""

from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.trac import routes
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Delete, Insert, State
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

DELETION_PHRASINGS = (
    "Delete the {kind} {name}.",
    'Please remove the {kind} "{name}" from the project.',
    "Remove {kind}: {name}",
    'We no longer need "{name}". Get rid of that {kind}.',
)


def create_component(fake: Faker, state: State) -> Scenario:
    """Return a task to add a ticket component with an owner."""
    name = fake.random.choice(["Analytics", "Imports", "Kiosk", "Messaging", "Payroll", "Public API", "Vouchers"])
    owner = fake.random.choice(sorted({component["owner"] for component in state["components"].values()}))

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_admin_panel(navigator, "Components")
        yield from navigator.type("Name", name)
        yield from navigator.type("Owner", owner)
        yield from navigator.click("Add", "button")

    return Scenario(
        phrasings=[
            'Add a ticket component named "{name}" that is owned by {owner}.',
            'Please create the component {name} and make "{owner}" its owner.',
            "New component: {name}, owner {owner}",
            'The user {owner} will own a new component, "{name}". Set it up.',
        ],
        values={"name": name, "owner": owner},
        expert=run_expert,
        changes=[Insert("components", {"name": name, "owner": owner, "description": ""})],
    )


def delete_record(fake: Faker, state: State) -> Scenario:
    """Return a task to delete a wiki page or a milestone without tickets."""
    page_links = {"ReleaseChecklist": "Release checklist", "CodingStyle": "Coding style", "Onboarding": "Onboarding"}
    name = fake.random.choice([*page_links, "Driftwood", "Evergreen"])

    def delete_page(navigator: Navigator) -> Script:
        yield from navigator.click(page_links[name], "link")
        yield from navigator.click("Delete page", "button")
        yield from navigator.click("Delete page", "button")

    def delete_milestone(navigator: Navigator) -> Script:
        yield from routes.open_milestone(navigator, name)
        yield from navigator.click("Delete milestone", "button")
        yield from navigator.click("Delete milestone", "button")

    is_page = name in page_links
    return Scenario(
        phrasings=DELETION_PHRASINGS,
        values={"kind": "wiki page" if is_page else "milestone", "name": name},
        expert=delete_page if is_page else delete_milestone,
        changes=[Delete("wiki" if is_page else "milestones", name)],
    )


def delete_missing_milestone(fake: Faker, state: State) -> Scenario:
    """Return an impossible task to delete a milestone that does not exist."""
    name = fake.random.choice(["Fjord", "Glacier", "Horizon", "Ironwood", "Juniper", "Keystone", "Lighthouse"])
    return Scenario(
        phrasings=DELETION_PHRASINGS,
        values={"kind": "milestone", "name": name},
        expert=lambda navigator: routes.open_admin_panel(navigator, "Milestones"),
        impossible_reason=f"no milestone named {name}",
    )
