"""Tasks in Oscar's dashboard on orders and customers."""

import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.oscar.navigation import open_section
from memonaut.envs.apps.django_project import (
    choose_row,
    list_other_values,
    match_text,
)
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Insert, Row, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker
NEXT_STATUSES = {"Pending": ("Being processed", "Cancelled"), "Being processed": ("Complete", "Cancelled")}


def _open_order(navigator: Navigator, order: Row) -> Script:
    yield from open_section(navigator, "Fulfilment", "Orders")
    yield from navigator.click(order["number"], "link")


def get_order_total(fake: Faker, state: State) -> Scenario:
    """Return a question that the table of orders answers."""
    order = choose_row(fake, state, "orders")

    def run_expert(navigator: Navigator) -> Script:
        yield from open_section(navigator, "Fulfilment", "Orders")
        yield from navigator.read(order["total"])

    return Scenario(
        phrasings=(
            "What is the total of order {number}?",
            "Please check how much order #{number} came to.",
            'A customer quotes the order number "{number}". What amount was it for?',
            "order {number} total?",
        ),
        values={"number": order["number"]},
        expert=run_expert,
        answer=order["total"],
        wrong_answers=list_other_values(state, "orders", "total", order["total"]),
    )


def change_order_status(fake: Faker, state: State) -> Scenario:
    """Return a task to advance or cancel an order."""
    order = choose_row(fake, state, "orders", lambda row: row["status"] in NEXT_STATUSES)
    status = fake.random.choice(NEXT_STATUSES[order["status"]])

    def run_expert(navigator: Navigator) -> Script:
        yield from _open_order(navigator, order)
        yield from navigator.select("New order status", status)
        yield from navigator.click("Change status", "button")

    return Scenario(
        phrasings=(
            'Change the status of order {number} to "{status}".',
            "Please mark order #{number} as {status}.",
            '"{status}" is the new status for order {number}. Record that.',
            "order {number} -> {status}",
        ),
        values={"number": order["number"], "status": status},
        expert=run_expert,
        changes=[Update("orders", order["id"], {"status": status})],
    )


def copy_upc_to_order(fake: Faker, state: State) -> Scenario:
    """Return a task to add a product's UPC to an order's notes."""
    product = choose_row(fake, state, "products")
    order = choose_row(fake, state, "orders")

    def run_expert(navigator: Navigator) -> Script:
        yield from open_section(navigator, "Catalogue", "Products")
        yield from navigator.type("Product title", product["title"])
        yield from navigator.click("Search", "button")
        yield from navigator.read(product["upc"])
        yield from _open_order(navigator, order)
        yield from navigator.click("Notes")
        yield from navigator.type("Message", product["upc"])
        yield from navigator.click("Save note")

    return Scenario(
        phrasings=(
            'Look up the UPC of "{title}", and add a note with only that number to order {number}.',
            "Please add a note to order #{number} whose whole text is the UPC of the {title}.",
            'Order {number} gets a "{title}" as a replacement. Record just its UPC as an order note.',
            "note on order {number}: UPC of {title} (digits only)",
        ),
        values={"title": product["title"], "number": order["number"]},
        expert=run_expert,
        changes=[Insert("order_notes", {"order_id": order["id"], "message": match_text(product["upc"])})],
        max_steps=22,
    )


def deactivate_customer(fake: Faker, state: State) -> Scenario:
    """Return a task to make a customer's account inactive."""
    customer = choose_row(fake, state, "users", lambda row: not row["is_staff"])

    def run_expert(navigator: Navigator) -> Script:
        yield from open_section(navigator, "Customers", "Customers")
        yield from navigator.type("Name", customer["full_name"])
        yield from navigator.click("Search", "button")
        yield from navigator.set_checked("Make inactive")
        yield from navigator.set_checked(re.compile("selected user"), near=customer["full_name"])
        yield from navigator.click("Go!", "button")

    return Scenario(
        phrasings=(
            "Deactivate the customer {name}.",
            'Please make the account of "{name}" inactive.',
            "{name} asked us to disable their customer account. Do that.",
            "set customer inactive: {name}",
        ),
        values={"name": customer["full_name"]},
        expert=run_expert,
        changes=[Update("users", customer["id"], {"is_active": 0})],
    )


TEMPLATES = (get_order_total, change_order_status, copy_upc_to_order, deactivate_customer)
