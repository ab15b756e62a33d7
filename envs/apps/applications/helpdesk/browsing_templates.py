"""Helpdesk tasks that change no data: the login, the ticket list and the knowledge base."""

import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.django_project import (
    ADMIN_PASSWORD,
    ADMIN_USERNAME,
    choose_row,
    list_other_values,
)
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Row, State
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

PRIORITIES = {1: "Critical", 2: "High", 3: "Normal", 4: "Low", 5: "Very Low"}
MISSING_TITLES = (
    "Projector lamp broken",
    "Keyboard keys sticking",
    "Shared drive full",
    "Desk phone silent",
    "Scanner not detected",
    "Webcam image frozen",
    "Lift button stuck",
    "Browser update blocked",
)
SUBMITTER_PHRASINGS = (
    'Which email address submitted the ticket "{title}"?',
    'Please tell me the email of the person who reported "{title}".',
    'I want to reply to whoever opened "{title}". What is their address?',
    "submitter email of ticket {title}?",
)


def submit_login(navigator: Navigator) -> Script:
    """Yield the actions that submit the login form."""
    yield from navigator.type("Username", ADMIN_USERNAME)
    yield from navigator.type("Password", ADMIN_PASSWORD)
    yield from navigator.click("Log in", "button")


def search_for(navigator: Navigator, query: str) -> Script:
    """Yield the actions that search the tickets for `query`."""
    yield from navigator.type("Search", query)
    yield from navigator.click("Go", "button")


def open_ticket_page(navigator: Navigator, ticket: Row) -> Script:
    """Yield the actions that open `ticket`, by way of the ticket list unless the current page links to it."""
    link_name = f"{ticket['id']}. {ticket['title']}"
    if not navigator.find_element(link_name, "link"):
        yield from navigator.click("All Tickets", "link")
    yield from navigator.click(link_name, "link")


def log_in(fake: Faker, state: State) -> Scenario:
    """Return a task to log in."""
    return Scenario(
        phrasings=(
            'Log in as "{username}" with the password "{password}".',
            "Please sign in to the helpdesk. The username is {username} and the password is {password}",
            'With the password "{password}", get me into the "{username}" account.',
            "sign in: {username} / {password}",
        ),
        values={"username": ADMIN_USERNAME, "password": ADMIN_PASSWORD},
        expert=submit_login,
        page_text="All Tickets",
        logged_in=False,
    )


def search_tickets(fake: Faker, state: State) -> Scenario:
    """Return a task to search the tickets for a word."""
    word = choose_row(fake, state, "tickets")["title"].split()[0].lower()
    return Scenario(
        phrasings=(
            'Use the helpdesk search in the top bar to find tickets about "{word}".',
            "Please run a keyword search for {word}.",
            'Show the results of a helpdesk-wide search for "{word}".',
            "keyword search: {word}",
        ),
        values={"word": word},
        expert=lambda navigator: search_for(navigator, word),
        url_pattern=rf"(?i)/tickets/\?(.*&)?q={word}(&|$)",
    )


def filter_tickets(fake: Faker, state: State) -> Scenario:
    """Return a task to filter the ticket list by priority."""
    priority = fake.random.choice([1, 2, 3, 4, 5])

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("All Tickets", "link")
        yield from navigator.click("Filters", "button")
        yield from navigator.click("Status", "button")
        yield from navigator.click("Priority", "button")
        yield from navigator.set_checked(f"{priority}. {PRIORITIES[priority]}")
        yield from navigator.click("Apply Filters")

    return Scenario(
        phrasings=(
            "Filter the ticket list to {priority} priority.",
            'Please list only the tickets whose priority is "{priority}".',
            "I only want to see {priority} priority tickets. Apply that filter.",
            "tickets, filter: priority {priority}",
        ),
        values={"priority": PRIORITIES[priority]},
        expert=run_expert,
        url_pattern=rf"/tickets/\?(?!.*priority=(?!{priority}))(?!.*(queue|assigned_to)=|.*\bq=[^&]).*priority={priority}",
    )


def get_ticket_queue(fake: Faker, state: State) -> Scenario:
    """Return a question that a ticket's page answers."""
    ticket = choose_row(fake, state, "tickets")
    queue = state["queues"][ticket["queue_id"]]["title"]

    def run_expert(navigator: Navigator) -> Script:
        yield from open_ticket_page(navigator, ticket)
        yield from navigator.read(queue)

    return Scenario(
        phrasings=(
            'Which queue is the ticket "{title}" in?',
            'Please check "{title}" and tell me its queue.',
            'Someone reported "{title}". Under which queue was it filed?',
            "queue of ticket {title}?",
        ),
        values={"title": ticket["title"]},
        expert=run_expert,
        answer=queue,
        wrong_answers=list_other_values(state, "queues", "title", queue),
    )


def get_submitter(fake: Faker, state: State) -> Scenario:
    """Return a question that the table of tickets answers."""
    ticket = choose_row(fake, state, "tickets")

    def run_expert(navigator: Navigator) -> Script:
        yield from search_for(navigator, ticket["title"])
        yield from navigator.read(ticket["submitter_email"])

    return Scenario(
        phrasings=SUBMITTER_PHRASINGS,
        values={"title": ticket["title"]},
        expert=run_expert,
        answer=ticket["submitter_email"],
        wrong_answers=list_other_values(state, "tickets", "submitter_email", ticket["submitter_email"]),
    )


def get_missing_submitter(fake: Faker, state: State) -> Scenario:
    """Return an impossible question about a ticket that does not exist."""
    title = fake.random.choice(MISSING_TITLES)
    return Scenario(
        phrasings=SUBMITTER_PHRASINGS,
        values={"title": title},
        expert=lambda navigator: search_for(navigator, title),
        impossible_reason=f"no ticket named {title}",
    )


def _extract_number(article: Row) -> str:
    return re.findall(r"\d+", article["answer"])[0]


def read_article(fake: Faker, state: State) -> Scenario:
    """Return a question that a knowledge base article answers."""
    article = choose_row(fake, state, "articles")
    category = state["categories"][article["category_id"]]["title"]

    def run_expert(navigator: Navigator) -> Script:
        yield from navigator.click("Knowledge Base", "link")
        category_index = sorted(row["title"] for row in state["categories"].values()).index(category)
        yield from navigator.click("View articles", index=category_index)
        yield from navigator.click(article["title"], "button")
        yield from navigator.read(article["answer"])

    return Scenario(
        phrasings=(
            "{question} See the knowledge base under {category}.",
            'Please check the "{title}" article in the {category} knowledge base category. {question}',
            "Answer from the {category} articles in the knowledge base: {question}",
            "Knowledge base, {category}, {title}. {question}",
        ),
        values={"question": article["question"], "category": category, "title": article["title"]},
        expert=run_expert,
        answer=_extract_number(article),
        wrong_answers=[_extract_number(row) for row in state["articles"].values() if row != article],
    )


TEMPLATES = (
    log_in,
    search_tickets,
    filter_tickets,
    get_ticket_queue,
    get_submitter,
    get_missing_submitter,
    read_article,
)
