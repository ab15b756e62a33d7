"""The users and pages of a small company's wiki."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple


class User(NamedTuple):
    """An account, whose email address is `login`@example.com."""

    login: str
    name: str
    password: str
    groups: str = "user"


class Project(NamedTuple):
    """The facts on one project's page."""

    name: str
    purpose: str
    lead: str
    cost_centre: str
    deadline: str


class Room(NamedTuple):
    """A row of the meeting room table."""

    name: str
    floor: str
    seat_count: str
    extension: str


class Page(NamedTuple):
    """A page, to which the index page of its namespace links with the text `title`."""

    identifier: str
    title: str
    body: str

    @property
    def source(self) -> str:
        """The page's wiki markup."""
        return f"====== {self.title} ======\n\n{self.body}"

    @property
    def section(self) -> str:
        """The title of the index page that links to this page."""
        return SECTIONS[self.identifier.partition(":")[0]]


ADMINISTRATOR = User("admin", "Morgan Ellis", "quartz-Badger-41", "admin,user")
USERS = (
    User("ibrahim", "Ibrahim Diallo", "meadow-Piano-73"),
    User("jsato", "Julia Sato", "cobalt-Walrus-26"),
    User("ksato", "Kenji Sato", "ember-Violin-59"),
    User("lucia", "Lucia Romero", "tundra-Peach-84"),
    User("nora", "Nora Brennan", "canyon-Moth-17"),
    User("oskar", "Oskar Nilsson", "ripple-Cedar-68"),
)
SECTIONS = {"handbook": "Handbook", "projects": "Projects", "office": "Office"}
PROJECTS = (
    Project("Atlas", "replaces the warehouse inventory system", "Julia Sato", "CC-4172", "14 May"),
    Project("Atlas Mobile", "brings inventory scanning to phones", "Kenji Sato", "CC-4189", "30 September"),
    Project("Beacon", "adds monitoring to the customer portal", "Nora Brennan", "CC-5306", "21 June"),
    Project("Cascade", "automates supplier invoices", "Ibrahim Diallo", "CC-2941", "18 August"),
    Project("Driftwood", "archives the paper contracts", "Oskar Nilsson", "CC-7658", "12 November"),
    Project("Evergreen", "reduces packaging waste in the warehouse", "Lucia Romero", "CC-3827", "27 October"),
)
ROOMS = (
    Room("Aurora", "Ground", "12", "2104"),
    Room("Birch", "First", "6", "2231"),
    Room("Coral", "First", "18", "2258"),
    Room("Delta", "Second", "4", "2317"),
    Room("Everest", "Second", "30", "2369"),
    Room("Fjord", "Third", "8", "2482"),
)
PROJECT_PAGES = {
    project: Page(
        f"projects:{project.name.lower().replace(' ', '_')}",
        project.name,
        f"This project {project.purpose}.\n\n"
        f"  * Lead: {project.lead}\n  * Cost centre: {project.cost_centre}\n  * Deadline: {project.deadline}",
    )
    for project in PROJECTS
}
ROOMS_PAGE = Page(
    "office:meeting_rooms",
    "Meeting Rooms",
    "^ Room ^ Floor ^ Seats ^ Phone extension ^\n" + "\n".join(f"| {' | '.join(room)} |" for room in ROOMS),
)
ARTICLES = (
    Page("handbook:onboarding", "Onboarding", "New employees collect a laptop and a badge at reception."),
    Page("handbook:offboarding", "Offboarding", "Return your laptop and badge on your last day."),
    Page("handbook:travel_policy", "Travel Policy", "Ask your manager before booking. Keep all receipts."),
    Page("handbook:expense_policy", "Expense Policy", "Submit receipts within thirty days."),
    Page("handbook:remote_work", "Remote Work", "Agree on your days at home with your manager."),
    Page("handbook:annual_leave", "Annual Leave", "Enter your leave in the team calendar two weeks ahead."),
    Page("office:parking", "Parking", "The garage opens with your badge. Visitors register at reception."),
    Page("office:printers", "Printers", "Each floor has a printer. Spare toner is in the storage room."),
    Page("office:kitchen", "Kitchen", "The fridge is emptied every Friday. See the calendar for cleaning duty."),
)
CONTENT_PAGES = (*ARTICLES, *PROJECT_PAGES.values(), ROOMS_PAGE)


def hash_password(password: str) -> str:
    """Return `password` as DokuWiki stores it with `passcrypt` set to sha1, which is fast and has no salt."""
    return hashlib.sha1(password.encode(), usedforsecurity=False).hexdigest()


def _format_links(pages: Iterable[Page]) -> str:
    return "\n".join(f"  * [[{page.identifier}|{page.title}]]" for page in pages)


INDEX_PAGES = tuple(
    Page(f"{namespace}:start", title, _format_links(page for page in CONTENT_PAGES if page.section == title))
    for namespace, title in SECTIONS.items()
)
START_PAGE = Page("start", "Company Wiki", f"Everything about how we work.\n\n{_format_links(INDEX_PAGES)}")
PAGES = (*CONTENT_PAGES, *INDEX_PAGES, START_PAGE)
