"""Helpdesk tasks that change tickets and the user's settings."""

import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.helpdesk.browsing_templates import (
    MISSING_TITLES,
    PRIORITIES,
    open_ticket_page,
    search_for,
)
from memonaut.envs.apps.django_project import (
    ADMIN_EMAIL,
    ADMIN_USERNAME,
    choose_row,
    match_text,
)
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Delete, Insert, Row, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

OPEN_STATUS = 1
STATUSES = {"Resolved": 3, "Closed": 4, "Duplicate": 5}
DEFAULT_PRIORITY = 3
COMMENTS = (
    "A technician will visit tomorrow",
    "Waiting for the supplier",
    "I could reproduce this",
    "Escalated to second level",
    "Replacement has been ordered",
    "Asked the user for details",
)
DESCRIPTIONS = (
    "It started this morning",
    "Several people are affected",
    "A restart did not help",
    "This blocks our work",
)
DELETE_PHRASINGS = (
    'Delete the ticket "{title}".',
    'Please remove "{title}" from the helpdesk permanently.',
    'The ticket "{title}" was filed by mistake. Delete it.',
    "delete ticket: {title}",
)


def _list_creation_changes(title: str, description: str, queue: Row, fields: Row) -> list[Insert]:
    expected = {"title": title, "description": match_text(description), "queue_id": queue["id"]}
    defaults = {"status": OPEN_STATUS, "priority": DEFAULT_PRIORITY, "assigned_to_id": None, "due_date": None}
    return [Insert("tickets", expected | defaults | fields), Insert("opening_comments")]


def _start_ticket(navigator: Navigator, title: str, description: str, queue: Row) -> Script:
    yield from navigator.click("New Ticket", "link")
    yield from navigator.select("Queue", queue["title"])
    yield from navigator.type("Summary of the problem", title)
    yield from navigator.type("Description of your issue", description)


def create_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to create a ticket."""
    title = fake.random.choice(MISSING_TITLES)
    description = fake.random.choice(DESCRIPTIONS)
    queue = choose_row(fake, state, "queues")
    priority = fake.random.choice(list(PRIORITIES))

    def run_expert(navigator: Navigator) -> Script:
        yield from _start_ticket(navigator, title, description, queue)
        yield from navigator.select("Priority", f"{priority}. {PRIORITIES[priority]}")
        yield from navigator.click("Submit Ticket", "button")

    return Scenario(
        phrasings=(
            'Create a ticket "{title}" in the {queue} queue with {priority} priority '
            'and the description "{description}".',
            'Please report "{title}" to {queue}. Describe it as "{description}" and set the priority to {priority}.',
            'I need a {priority} priority ticket in {queue}, with the description "{description}" '
            'and the summary "{title}".',
            "new ticket; queue: {queue}; summary: {title}; description: {description}; priority: {priority}",
        ),
        values={"title": title, "description": description, "queue": queue["title"], "priority": PRIORITIES[priority]},
        expert=run_expert,
        changes=_list_creation_changes(
            title, description, queue, {"priority": priority, "submitter_email": ADMIN_EMAIL}
        ),
    )


def create_related_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to create a ticket with the queue and the submitter of another."""
    source = choose_row(fake, state, "tickets")
    queue = state["queues"][source["queue_id"]]
    title = fake.random.choice(MISSING_TITLES)
    description = fake.random.choice(DESCRIPTIONS)

    def run_expert(navigator: Navigator) -> Script:
        yield from search_for(navigator, source["title"])
        yield from open_ticket_page(navigator, source)
        yield from navigator.read(source["submitter_email"])
        yield from navigator.read(queue["title"])
        yield from _start_ticket(navigator, title, description, queue)
        yield from navigator.type(re.compile("^Submitter E-Mail"), source["submitter_email"])
        yield from navigator.click("Submit Ticket", "button")

    return Scenario(
        phrasings=(
            'Create a ticket "{title}" described as "{description}", '
            'with the same queue and submitter email as "{source}".',
            'The person who reported "{source}" has another problem. Please file "{title}" '
            'with their email as the submitter, in the same queue, with the description "{description}".',
            'Look up the queue and the submitter of "{source}", and use both for a new ticket '
            'with the summary "{title}" and the description "{description}".',
            'new ticket "{title}", description "{description}"; copy queue and submitter from "{source}"',
        ),
        values={"title": title, "description": description, "source": source["title"]},
        expert=run_expert,
        changes=_list_creation_changes(title, description, queue, {"submitter_email": source["submitter_email"]}),
        max_steps=22,
    )


def copy_submitter_to_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to add one ticket's submitter to the CC list of another."""
    source = choose_row(fake, state, "tickets")
    ticket = choose_row(fake, state, "tickets", lambda row: row != source)

    def run_expert(navigator: Navigator) -> Script:
        yield from search_for(navigator, source["title"])
        yield from navigator.read(source["submitter_email"])
        yield from search_for(navigator, ticket["title"])
        yield from open_ticket_page(navigator, ticket)
        yield from navigator.click(re.compile("add / remove people"), "link")
        yield from navigator.click("Add an Email or Helpdesk User")
        yield from navigator.type("E-Mail Address", source["submitter_email"])
        yield from navigator.click("Save Ticket CC")

    expected = {"ticket_id": ticket["id"], "email": source["submitter_email"], "can_view": 0, "can_update": 0}
    return Scenario(
        phrasings=(
            'Add the submitter of "{source}" to the CC list of the ticket "{title}".',
            'Please CC the email address that reported "{source}" on "{title}".',
            'Updates to "{title}" should be copied to whoever submitted "{source}". Add their address as a CC.',
            'ticket "{title}": cc the submitter of "{source}"',
        ),
        values={"title": ticket["title"], "source": source["title"]},
        expert=run_expert,
        changes=[Insert("copies", expected)],
        max_steps=22,
    )


def add_comment(fake: Faker, state: State) -> Scenario:
    """Return a task to add a public or a private follow-up."""
    ticket = choose_row(fake, state, "tickets")
    comment = fake.random.choice(COMMENTS)
    is_public = fake.boolean()

    def run_expert(navigator: Navigator) -> Script:
        yield from open_ticket_page(navigator, ticket)
        yield from navigator.click("Respond", "tab")
        yield from navigator.type("Comment / Resolution", comment)
        yield from navigator.set_checked(re.compile("^Is this update public"), is_public)
        yield from navigator.click("Save", "button")

    expected = {"ticket_id": ticket["id"], "comment": match_text(comment), "public": is_public, "time_spent": 0}
    return Scenario(
        phrasings=(
            'Add the {visibility} comment "{comment}" to the ticket "{title}".',
            'On "{title}", please post a {visibility} follow-up that says "{comment}".',
            'Respond to "{title}" with "{comment}", as a {visibility} update.',
            "{visibility} comment on {title}: {comment}",
        ),
        values={"title": ticket["title"], "comment": comment, "visibility": "public" if is_public else "private"},
        expert=run_expert,
        changes=[Insert("comments", expected)],
    )


def change_status(fake: Faker, state: State) -> Scenario:
    """Return a task to change a ticket's status."""
    ticket = choose_row(fake, state, "tickets")
    status = fake.random.choice(list(STATUSES))

    def run_expert(navigator: Navigator) -> Script:
        yield from open_ticket_page(navigator, ticket)
        yield from navigator.click("Respond", "tab")
        yield from navigator.set_checked(status)
        yield from navigator.click("Save", "button")

    return Scenario(
        phrasings=(
            'Set the status of the ticket "{title}" to {status}.',
            'Please mark "{title}" as {status}, without a comment.',
            '"{status}" is the right status for "{title}". Update the ticket.',
            "ticket {title}: status {status}",
        ),
        values={"title": ticket["title"], "status": status},
        expert=run_expert,
        changes=[Update("tickets", ticket["id"], {"status": STATUSES[status]})],
    )


def assign_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to assign a ticket to another user."""
    ticket = choose_row(fake, state, "tickets")
    user = choose_row(fake, state, "users", lambda row: row["id"] != ticket["assigned_to_id"])

    def run_expert(navigator: Navigator) -> Script:
        yield from open_ticket_page(navigator, ticket)
        yield from navigator.select("Assigned to", user["full_name"])
        yield from navigator.click("Save ticket assignment")

    return Scenario(
        phrasings=(
            'Assign the ticket "{title}" to {name}.',
            'Please make {name} the owner of "{title}".',
            '{name} will handle "{title}" from now on. Update the assignment.',
            "assign {title} -> {name}",
        ),
        values={"title": ticket["title"], "name": user["full_name"]},
        expert=run_expert,
        changes=[Update("tickets", ticket["id"], {"assigned_to_id": user["id"]})],
    )


def delete_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to delete a ticket."""
    ticket = choose_row(fake, state, "tickets")
    comments = [row for row in state["opening_comments"].values() if row["ticket_id"] == ticket["id"]]

    def run_expert(navigator: Navigator) -> Script:
        yield from open_ticket_page(navigator, ticket)
        yield from navigator.click("Actions", "button")
        yield from navigator.click("Delete", "link")
        yield from navigator.click(re.compile("^Yes I Understand"), "button")

    return Scenario(
        phrasings=DELETE_PHRASINGS,
        values={"title": ticket["title"]},
        expert=run_expert,
        changes=[Delete("tickets", ticket["id"]), *(Delete("opening_comments", row["id"]) for row in comments)],
    )


def delete_missing_ticket(fake: Faker, state: State) -> Scenario:
    """Return an impossible task to delete a ticket that does not exist."""
    title = fake.random.choice(MISSING_TITLES)
    return Scenario(
        phrasings=DELETE_PHRASINGS,
        values={"title": title},
        expert=lambda navigator: search_for(navigator, title),
        impossible_reason=f"no ticket named {title}",
    )


def change_user_settings(fake: Faker, state: State) -> Scenario:
    """Return a task to change the page size and to turn a notification off."""
    user = choose_row(fake, state, "users", lambda row: row["username"] == ADMIN_USERNAME)
    page_size = fake.random.choice([10, 50, 100])
    column, label, event = fake.random.choice(
        [
            ("email_on_ticket_change", "E-mail me on ticket change?", "ticket changes"),
            ("email_on_ticket_assign", "E-mail me when assigned a ticket?", "ticket assignments"),
        ]
    )

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click(user["first_name"], "button")
        yield from navigator.click("User Settings", "link")
        yield from navigator.set_checked(label, False)
        yield from navigator.select("Number of tickets to show per page", str(page_size))
        yield from navigator.click("Save Changes")

    return Scenario(
        phrasings=(
            "In my user settings, turn off emails about {event} and show {page_size} tickets per page.",
            "Please make {page_size} tickets per page my default, and stop emailing me about {event}.",
            "I don't want emails for {event} any more, and I prefer {page_size} tickets on a page. Save both settings.",
            "my settings: {page_size} tickets per page, no email on {event}",
        ),
        values={"page_size": page_size, "event": event},
        expert=run_expert,
        changes=[Update("preferences", user["id"], {column: 0, "tickets_per_page": page_size})],
    )


TEMPLATES = (
    create_ticket,
    create_related_ticket,
    copy_submitter_to_ticket,
    add_comment,
    change_status,
    assign_ticket,
    delete_ticket,
    delete_missing_ticket,
    change_user_settings,
)
