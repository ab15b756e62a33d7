"""Trac tasks that create and change tickets."""

from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.trac import routes
from memonaut.envs.apps.applications.trac.seed import ENVIRONMENTS, USER_NAME, list_active_tickets
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Insert, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

PRIORITIES = ("blocker", "critical", "major", "minor", "trivial")
FEATURES = ("Waiting list", "Gift card page", "Staff roster", "Receipt email", "Room picker", "Map view", "Tax report")
SYMPTOMS = ("loads slowly", "shows stale data", "is cut off on tablets", "ignores the time zone", "fails to save")
CLOSING_PHRASINGS = (
    'Close the ticket "{summary}" as {resolution}.',
    'Please resolve "{summary}" with the resolution {resolution}.',
    "Resolve as {resolution}: {summary}",
    'The outcome of the ticket "{summary}" is "{resolution}". Close it accordingly.',
)
NEW_TICKET_DEFAULTS = {
    "type": "defect",
    "priority": "major",
    "component": "Billing",
    "milestone": "",
    "version": "",
    "description": "",
    "keywords": "",
    "cc": "",
    "reporter": USER_NAME,
    "status": "new",
}


def _generate_summary(fake: Faker) -> str:
    return f"{fake.random.choice(FEATURES)} {fake.random.choice(SYMPTOMS)}"


def create_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to create a ticket with a priority and a component."""
    values = {
        "summary": _generate_summary(fake),
        "priority": fake.random.choice(PRIORITIES),
        "component": fake.random.choice(list(state["components"])),
    }

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("New Ticket", "link")
        yield from navigator.type("Summary", values["summary"])
        yield from navigator.select("Priority", values["priority"])
        yield from navigator.select("Component", values["component"])
        yield from navigator.click("Create ticket", "button")

    return Scenario(
        phrasings=[
            'Create a ticket "{summary}" with priority {priority} in the component {component}.',
            'Please file a {priority} ticket against {component}, with the summary "{summary}".',
            "New ticket. Summary: {summary}; component: {component}; priority: {priority}",
            'In the {component} component, report "{summary}" and give it the priority "{priority}".',
        ],
        values=values,
        expert=run_expert,
        changes=[Insert("tickets", NEW_TICKET_DEFAULTS | values)],
    )


def comment_on_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to comment on a ticket."""
    ticket = fake.random.choice(list_active_tickets(state))
    opening = fake.random.choice(["Discussed this with", "Waiting for feedback from", "Also requested by"])
    comment = f"{opening} {fake.name()}"

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_ticket_page(navigator, ticket["summary"])
        yield from routes.submit_comment(navigator, comment)

    return Scenario(
        phrasings=[
            'Add the comment "{comment}" to the ticket "{summary}".',
            'On the ticket "{summary}", please leave this comment: "{comment}"',
            'Comment on "{summary}": {comment}',
            '"{comment}" should be posted as a comment under the ticket titled "{summary}".',
        ],
        values={"summary": ticket["summary"], "comment": comment},
        expert=run_expert,
        changes=[Insert("comments", {"ticket": ticket["id"], "text": comment})],
    )


def edit_ticket_field(fake: Faker, state: State) -> Scenario:
    """Return a task to change one property of a ticket."""
    ticket = fake.random.choice(list_active_tickets(state))
    options = {"priority": PRIORITIES, "milestone": tuple(state["milestones"]), "component": tuple(state["components"])}
    field = fake.random.choice(list(options))
    value = fake.random.choice([option for option in options[field] if option != ticket[field]])

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_ticket_page(navigator, ticket["summary"])
        yield from navigator.click("Modify", "link")
        yield from navigator.select(field, value)
        yield from navigator.click("Submit changes", "button")

    return Scenario(
        phrasings=[
            'Change the {field} of the ticket "{summary}" to {value}.',
            'Please set "{value}" as the {field} on "{summary}".',
            'Ticket "{summary}": {field} = {value}',
            'The ticket "{summary}" has the wrong {field}. It should be {value}.',
        ],
        values={"summary": ticket["summary"], "field": field, "value": value},
        expert=run_expert,
        changes=[Update("tickets", ticket["id"], {field: value})],
    )


def close_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to close a ticket with a resolution."""
    ticket = fake.random.choice(list_active_tickets(state))
    resolution = fake.random.choice(["fixed", "invalid", "wontfix", "duplicate", "worksforme"])

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_ticket_page(navigator, ticket["summary"])
        yield from navigator.click("Modify", "link")
        yield from navigator.set_checked("resolve")
        yield from navigator.select("resolve as", resolution)
        yield from navigator.click("Submit changes", "button")

    return Scenario(
        phrasings=CLOSING_PHRASINGS,
        values={"summary": ticket["summary"], "resolution": resolution},
        expert=run_expert,
        changes=[Update("tickets", ticket["id"], {"status": "closed", "resolution": resolution})],
        max_steps=18,
    )


def close_missing_ticket(fake: Faker, state: State) -> Scenario:
    """Return an impossible task to close a ticket that does not exist."""
    summary = _generate_summary(fake)
    return Scenario(
        phrasings=CLOSING_PHRASINGS,
        values={"summary": summary, "resolution": fake.random.choice(["fixed", "invalid", "wontfix"])},
        expert=lambda navigator: routes.submit_search(navigator, summary),
        impossible_reason=f"no ticket named {summary}",
    )


def create_follow_up_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to create a ticket from a value in the wiki and a value on another ticket."""
    source = fake.random.choice(list_active_tickets(state))
    environment = fake.random.choice(list(ENVIRONMENTS))
    host = ENVIRONMENTS[environment]["host"]
    summary = _generate_summary(fake)
    copied_values = {"priority": source["priority"], "milestone": source["milestone"], "keywords": host}

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Environments", "link")
        yield from navigator.read(host)
        yield from routes.open_ticket_page(navigator, source["summary"])
        yield from navigator.read(source["priority"])
        yield from navigator.read(source["milestone"])
        yield from navigator.click("New Ticket", "link")
        yield from navigator.type("Summary", summary)
        yield from navigator.select("Priority", source["priority"])
        yield from navigator.select("Milestone", source["milestone"])
        yield from navigator.type("Keywords", host)
        yield from navigator.click("Create ticket", "button")

    return Scenario(
        phrasings=[
            "Look up the host of the {environment} environment in the wiki. Then create a ticket "
            '"{summary}" with that host as its keyword and the same priority and milestone as "{source}".',
            'Please file "{summary}". Its keyword is the {environment} host from the Environments page, '
            'and its priority and milestone are those of the ticket "{source}".',
            'New ticket "{summary}"; keywords: host of {environment} (see wiki); priority and milestone: as "{source}"',
            'Using the priority and milestone of "{source}", open a new ticket titled "{summary}", '
            "and put the host name that the wiki lists for {environment} in its keywords.",
        ],
        values={"summary": summary, "source": source["summary"], "environment": environment},
        expert=run_expert,
        changes=[Insert("tickets", NEW_TICKET_DEFAULTS | copied_values | {"summary": summary})],
        max_steps=25,
    )


def comment_with_build(fake: Faker, state: State) -> Scenario:
    """Return a task to copy a build number from the wiki into a comment."""
    ticket = fake.random.choice(list_active_tickets(state))
    environment = fake.random.choice(list(ENVIRONMENTS))
    build = ENVIRONMENTS[environment]["build"]

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Environments", "link")
        yield from navigator.read(build)
        yield from routes.open_ticket_page(navigator, ticket["summary"])
        yield from routes.submit_comment(navigator, build)

    return Scenario(
        phrasings=[
            'Find the {environment} build in the wiki, and post just that as a comment on "{summary}".',
            'Please comment on the ticket "{summary}" with only the build that the wiki lists for {environment}.',
            'Copy the {environment} build from the Environments page into a comment on "{summary}". No other text.',
            'The ticket "{summary}" needs a comment that is nothing but the build of the {environment} environment.',
        ],
        values={"summary": ticket["summary"], "environment": environment},
        expert=run_expert,
        changes=[Insert("comments", {"ticket": ticket["id"], "text": build})],
        max_steps=20,
    )
