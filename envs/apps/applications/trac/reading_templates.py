"""Trac tasks that change nothing: logging in, navigation and questions."""

import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.trac import routes
from memonaut.envs.apps.applications.trac.seed import ENVIRONMENTS, PASSWORD, USER_NAME, list_active_tickets
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import State
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker


def log_in(fake: Faker, state: State) -> Scenario:
    """Return a task to log in with given credentials."""
    return Scenario(
        phrasings=[
            "Log in as {user} with the password {password}.",
            'Please sign in to Trac. The username is "{user}" and the password is "{password}".',
            "Sign in: {user} / {password}",
            'Use the password "{password}" to get into the account "{user}".',
        ],
        values={"user": USER_NAME, "password": PASSWORD},
        expert=routes.submit_login,
        page_text="logged in as",
        start_path=fake.random.choice(["/", "/roadmap", "/report", "/wiki/Onboarding"]),
        logged_in=False,
    )


def open_ticket(fake: Faker, state: State) -> Scenario:
    """Return a task to open a ticket by its summary."""
    ticket = fake.random.choice(list_active_tickets(state))
    return Scenario(
        phrasings=[
            'Open the ticket "{summary}".',
            'Could you show me the page of the ticket titled "{summary}"?',
            "Go to ticket: {summary}",
            'I want to read "{summary}". Bring that ticket up.',
        ],
        values={"summary": ticket["summary"]},
        expert=lambda navigator: routes.open_ticket_page(navigator, ticket["summary"]),
        url_pattern=rf"/ticket/{ticket['id']}(?!\d)",
    )


def search_project(fake: Faker, state: State) -> Scenario:
    """Return a task to search for a term."""
    query = fake.random.choice(
        ["invoice", "export", "refund", "reminders", "certificate", "footer", "bookings", "password reset", "release"]
    )
    return Scenario(
        phrasings=[
            'Search the project for "{query}".',
            "Please run a search for {query} and leave the results open.",
            "Search: {query}",
            'What mentions "{query}" in this Trac? Show me the search results.',
        ],
        values={"query": query},
        expert=lambda navigator: routes.submit_search(navigator, query),
        url_pattern=rf"(?i)/search\?(.*&)?q=\"?{query}\"?(&|$)",
    )


def filter_milestone_tickets(fake: Faker, state: State) -> Scenario:
    """Return a task to list the active or the closed tickets of a milestone."""
    ticket = fake.random.choice(list(state["tickets"].values()))
    milestone = ticket["milestone"]
    if ticket["status"] == "closed":
        group = "closed"
        status_pattern = r"(?=.*status=closed)(?!.*status=assigned)"
    else:
        group = "active"
        status_pattern = r"(?=.*status=(assigned|!closed))(?!.*status=closed)"

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_milestone(navigator, milestone)
        yield from navigator.click(re.compile(rf"^{group}: \d+"), "link")

    return Scenario(
        phrasings=[
            "List only the {group} tickets of the milestone {milestone}.",
            'Please show me the tickets in milestone "{milestone}" that are {group}, and no others.',
            "Filter tickets: milestone {milestone}, {group} only",
            "I need a list of just the {group} tickets for the {milestone} milestone.",
        ],
        values={"group": group, "milestone": milestone},
        expert=run_expert,
        url_pattern=rf"/query\?(?=.*milestone={milestone})(?!.*milestone=(?!{milestone}))(?!.*owner=\w){status_pattern}",
    )


def sort_active_tickets(fake: Faker, state: State) -> Scenario:
    """Return a task to sort a report by a column."""
    column = fake.random.choice(["Summary", "Component", "Version", "Milestone", "Type", "Owner"])

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_active_tickets(navigator)
        yield from navigator.click(column, "link")

    return Scenario(
        phrasings=[
            "Sort the Active Tickets report by {column}, ascending.",
            'Please open the report "Active Tickets" and order it by the {column} column in ascending order.',
            "Active Tickets report, ascending by {column}",
            'With {column} as the ascending sort key, show me the report named "Active Tickets".',
        ],
        values={"column": column.lower()},
        expert=run_expert,
        url_pattern=rf"/report/1\?(?=.*sort={column.lower()})(?!.*asc=0)",
    )


def get_ticket_field(fake: Faker, state: State) -> Scenario:
    """Return a question about one field of a ticket."""
    tickets = list_active_tickets(state)
    ticket = fake.random.choice(tickets)
    field = fake.random.choice(["priority", "milestone", "component", "version"])

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_ticket_page(navigator, ticket["summary"])
        yield from navigator.read(ticket[field])

    return Scenario(
        phrasings=[
            'What is the {field} of the ticket "{summary}"?',
            'Please look up "{summary}" and tell me its {field}.',
            'Ticket "{summary}": which {field}?',
            'Find out which {field} is set on the ticket titled "{summary}".',
        ],
        values={"field": field, "summary": ticket["summary"]},
        expert=run_expert,
        answer=ticket[field],
        wrong_answers=sorted({other[field] for other in tickets} - {ticket[field]}),
    )


def get_environment_detail(fake: Faker, state: State) -> Scenario:
    """Return a question about a cell of a table in the wiki."""
    name = fake.random.choice(list(ENVIRONMENTS))
    column = fake.random.choice(["host", "build", "contact"])
    answer = ENVIRONMENTS[name][column]

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Environments", "link")
        yield from navigator.read(answer)

    return Scenario(
        phrasings=[
            "According to the wiki, what is the {column} of the {name} environment?",
            "Please check the Environments page and tell me the {column} for {name}.",
            "{name} environment: {column}?",
            'Which {column} does the table of environments list for "{name}"?',
        ],
        values={"name": name, "column": column},
        expert=run_expert,
        answer=answer,
        wrong_answers=[row[column] for row in ENVIRONMENTS.values() if row[column] != answer],
    )
