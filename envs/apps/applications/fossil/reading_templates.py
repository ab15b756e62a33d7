"""Fossil tasks that change nothing: logging in, navigation and questions."""

from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.fossil import routes
from memonaut.envs.apps.applications.fossil.seed import PASSWORD, USER_NAME, list_members, list_tickets
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Row, State
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker


def log_in(fake: Faker, state: State) -> Scenario:
    """Return a task to log in with given credentials."""
    return Scenario(
        phrasings=[
            "Log in to the repository as {user}, password {password}.",
            'Could you sign me in? My user ID is "{user}" and my password is "{password}".',
            "Login {user}, password {password}",
            'With "{password}" as the password, authenticate as "{user}".',
        ],
        values={"user": USER_NAME, "password": PASSWORD},
        expert=routes.submit_login,
        page_text=USER_NAME,
        start_path=fake.random.choice(["/login", "/timeline", "/forum"]),
        logged_in=False,
    )


def open_wiki_page(fake: Faker, state: State) -> Scenario:
    """Return a task to open a wiki page by its name."""
    name = fake.random.choice(["Build Instructions", "Code of Conduct", "Meeting Notes", "Plugin Guide", "Releases"])

    def run_expert(navigator: Navigator) -> Script:
        if not navigator.find_element(name, "link"):
            yield from navigator.click("Wiki", "link")
            yield from navigator.click("List", "link")
        yield from navigator.click(name, "link")

    return Scenario(
        phrasings=[
            'Open the wiki page "{name}".',
            "Please take me to the {name} page of the wiki.",
            "Wiki page: {name}",
            'I would like to read "{name}" in the wiki. Bring it up.',
        ],
        values={"name": name},
        expert=run_expert,
        url_pattern=rf"/wiki(/|\?name=){name}(&|$)",
    )


def search_section(fake: Faker, state: State) -> Scenario:
    """Return a task to search the tickets, the forum or the wiki."""
    queries = {
        "Tickets": ["import", "export", "albums", "installer", "crash"],
        "Forum": ["colour", "slides", "translation", "meetup"],
        "Wiki": ["plugin", "compiler", "release"],
    }
    section = fake.random.choice(list(queries))
    query = fake.random.choice(queries[section])
    paths = {"Tickets": "ticket|tktsrch", "Forum": "forum|forummain", "Wiki": "wiki|wikisrch"}
    return Scenario(
        phrasings=[
            'Search the {section} for "{query}".',
            "Please look for {query} in the {section} and show me the results.",
            "Search {section}: {query}",
            'Where does "{query}" come up in the {section}? Run a search.',
        ],
        values={"section": section.lower(), "query": query},
        expert=lambda navigator: routes.submit_search(navigator, section, query),
        url_pattern=rf"(?i)/({paths[section]}|search(?=.*y={section[0]}))\?(.*&)?s={query}(&|$)",
    )


def sort_report(fake: Faker, state: State) -> Scenario:
    """Return a task to open a filtered report and sort it by title."""
    filters = {"Open Tickets": ("status", "Open"), "Feature Requests": ("type", "Feature_Request")}
    report = fake.random.choice(list(filters))
    direction = fake.random.choice(["ascending", "descending"])
    column, value = filters[report]
    tickets = [ticket for ticket in list_tickets(state) if ticket[column] == value]
    if direction == "descending":
        tickets.reverse()

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_report(navigator, report)
        yield from navigator.click("title")
        if direction == "descending":
            yield from navigator.click("title")

    return Scenario(
        phrasings=[
            'Show the report "{report}" sorted by title, {direction}.',
            "Please open the {report} report and put its titles in {direction} order.",
            "{report} report, by title, {direction}",
            'In {direction} order of title, list the tickets of the report "{report}".',
        ],
        values={"report": report, "direction": direction},
        expert=run_expert,
        page_text="\n".join(map(_format_report_row, tickets)),  # the browser sorts, so the URL does not change
    )


def _format_report_row(ticket: Row) -> str:
    cells = [ticket[column] for column in ("type", "status", "severity", "priority", "title")]
    return "\t".join([ticket["id"][:10], *cells, "edit"])


def get_ticket_field(fake: Faker, state: State) -> Scenario:
    """Return a question about one field of a ticket."""
    tickets = list_tickets(state)
    ticket = fake.random.choice(tickets)
    labels = {"severity": "severity", "priority": "priority", "foundin": "affected version"}
    column = fake.random.choice(list(labels))

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_ticket(navigator, ticket["title"])
        yield from navigator.read(ticket[column])

    return Scenario(
        phrasings=[
            'What is the {field} of the ticket "{title}"?',
            'Please check the ticket "{title}" and tell me its {field}.',
            '"{title}": {field}?',
            'Tell me which {field} is recorded for "{title}".',
        ],
        values={"field": labels[column], "title": ticket["title"]},
        expert=run_expert,
        answer=ticket[column],
        wrong_answers=sorted({other[column] for other in tickets} - {ticket[column]}),
    )


def get_user_contact(fake: Faker, state: State) -> Scenario:
    """Return a question about a cell of the user table."""
    members = list_members(state)
    user = fake.random.choice(members)

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_user_list(navigator)
        yield from navigator.read(user["contact"])

    return Scenario(
        phrasings=[
            "What is the email address of the user {login}?",
            'Please find the contact info of the account "{login}".',
            "Email of user {login}?",
            "I need to write to {login}. Which address does the user list have?",
        ],
        values={"login": user["login"]},
        expert=run_expert,
        answer=user["contact"],
        wrong_answers=[other["contact"] for other in members if other != user],
    )
