"""Tasks in Oscar's dashboard on the login, categories, ranges, partners, reviews and pages."""

import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.oscar.navigation import open_section, submit_login
from memonaut.envs.apps.django_project import (
    ADMIN_EMAIL,
    ADMIN_PASSWORD,
    choose_row,
)
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Delete, Insert, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker
REVIEW_STATUSES = {"Approved": 1, "Rejected": 2}
NEW_CATEGORIES = ("Footwear", "Climbing", "Navigation", "First Aid", "Backpacks", "Lighting", "Water Sports")
NEW_RANGES = ("Festival Kit", "Staff Picks", "Spring Arrivals", "Family Favourites", "Budget Buys", "Ultralight")
NEW_PAGE_TITLES = ("Customer Information", "Good to Know", "Before You Order", "Help and Advice", "Shop Notes")
MISSING_PARTNERS = (
    "Bluewater Traders",
    "Granite Bay Freight",
    "Lakeside Imports",
    "Pinecrest Goods",
    "Summit Textiles",
)
DELETE_PHRASINGS = (
    'Delete the partner "{name}".',
    "Please remove {name} from our fulfilment partners.",
    'We no longer work with "{name}". Delete that partner.',
    "delete partner: {name}",
)


def log_in(fake: Faker, state: State) -> Scenario:
    """Return a task to log in to the dashboard."""
    return Scenario(
        phrasings=(
            'Log in to the dashboard as "{email}" with the password "{password}".',
            "Please sign me in. My username is {email} and my password is {password}",
            'Use the password "{password}" to open the dashboard as "{email}".',
            "dashboard login {email} / {password}",
        ),
        values={"email": ADMIN_EMAIL, "password": ADMIN_PASSWORD},
        expert=submit_login,
        url_pattern=r"^http://[^/]+/dashboard/(?!login)",
        logged_in=False,
    )


def create_category(fake: Faker, state: State) -> Scenario:
    """Return a task to create a top-level category."""
    name = fake.random.choice(NEW_CATEGORIES)

    def run_expert(navigator: Navigator) -> Script:
        yield from open_section(navigator, "Catalogue", "Categories")
        yield from navigator.click("Create new category")
        yield from navigator.type("Name", name)
        yield from navigator.click("Save", "button")

    return Scenario(
        phrasings=(
            'Create a top-level category named "{name}".',
            "Please add {name} to the catalogue as a new main category.",
            'We are starting to sell "{name}". Make a top-level category with that name.',
            "new root category: {name}",
        ),
        values={"name": name},
        expert=run_expert,
        changes=[Insert("categories", {"name": name, "depth": 1, "description": "", "is_public": 1})],
    )


def create_range(fake: Faker, state: State) -> Scenario:
    """Return a task to create a range of all products."""
    name = fake.random.choice(NEW_RANGES)
    is_public = fake.boolean()

    def run_expert(navigator: Navigator) -> Script:
        yield from open_section(navigator, "Catalogue", "Ranges")
        yield from navigator.click("Create new range")
        yield from navigator.type("Name", name)
        yield from navigator.set_checked(re.compile("^Is public"), is_public)
        yield from navigator.set_checked(re.compile("^Includes all products"))
        yield from navigator.click("Save", "button")

    expected = {"name": name, "description": "", "is_public": is_public, "includes_all_products": 1}
    return Scenario(
        phrasings=(
            'Create a {visibility} range named "{name}" that includes all products.',
            "Please add the range {name}. It should include all products and be {visibility}.",
            'I need all products in one {visibility} range. Call it "{name}".',
            "new range: {name}, {visibility}, includes all products",
        ),
        values={"name": name, "visibility": "public" if is_public else "non-public"},
        expert=run_expert,
        changes=[Insert("ranges", expected)],
    )


def delete_partner(fake: Faker, state: State) -> Scenario:
    """Return a task to delete a partner that has no stock."""
    supplier_ids = {row["partner_id"] for row in state["stock"].values()}
    partner = choose_row(fake, state, "partners", lambda row: row["id"] not in supplier_ids)

    def run_expert(navigator: Navigator) -> Script:
        yield from open_section(navigator, "Fulfilment", "Partners")
        yield from navigator.click("Actions", "button", near=partner["name"])
        yield from navigator.click("Delete partner")
        yield from navigator.click("Delete", "button")

    return Scenario(
        phrasings=DELETE_PHRASINGS,
        values={"name": partner["name"]},
        expert=run_expert,
        changes=[Delete("partners", partner["id"])],
    )


def delete_missing_partner(fake: Faker, state: State) -> Scenario:
    """Return an impossible task to delete a partner that does not exist."""
    name = fake.random.choice(MISSING_PARTNERS)
    return Scenario(
        phrasings=DELETE_PHRASINGS,
        values={"name": name},
        expert=lambda navigator: open_section(navigator, "Fulfilment", "Partners"),
        impossible_reason=f"no partner named {name}",
    )


def moderate_review(fake: Faker, state: State) -> Scenario:
    """Return a task to approve or reject a review."""
    review = choose_row(fake, state, "reviews")
    status = fake.random.choice(list(REVIEW_STATUSES))

    def run_expert(navigator: Navigator) -> Script:
        yield from open_section(navigator, "Content", "Reviews")
        yield from navigator.click(review["title"], "link")
        yield from navigator.select("Status", status)
        yield from navigator.click("Save", "button")

    return Scenario(
        phrasings=(
            'Mark the review "{title}" as {status}.',
            'Please moderate the product review titled "{title}": it should be {status}.',
            'Set the status "{status}" on the review "{title}".',
            "review {title}: {status}",
        ),
        values={"title": review["title"], "status": status.lower()},
        expert=run_expert,
        changes=[Update("reviews", review["id"], {"status": REVIEW_STATUSES[status]})],
    )


def rename_page(fake: Faker, state: State) -> Scenario:
    """Return a task to change the title of a content page."""
    page = choose_row(fake, state, "pages")
    title = fake.random.choice(NEW_PAGE_TITLES)

    def run_expert(navigator: Navigator) -> Script:
        yield from open_section(navigator, "Content", "Pages")
        yield from navigator.click(page["title"], "link")
        yield from navigator.type("Title", title)
        yield from navigator.click("Save", "button")

    return Scenario(
        phrasings=(
            'Rename the page "{old_title}" to "{title}".',
            "Please change the title of the {old_title} page to {title}, and keep its URL.",
            '"{title}" is the new title for the content page "{old_title}".',
            "page title: {old_title} -> {title}",
        ),
        values={"old_title": page["title"], "title": title},
        expert=run_expert,
        changes=[Update("pages", page["id"], {"title": title})],
    )


TEMPLATES = (
    log_in,
    create_category,
    create_range,
    delete_partner,
    delete_missing_partner,
    moderate_review,
    rename_page,
)
