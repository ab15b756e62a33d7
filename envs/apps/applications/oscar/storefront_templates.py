"""Tasks that start in Oscar's storefront."""

import re
from typing import TYPE_CHECKING

from memonaut.envs.apps.django_project import (
    choose_row,
    list_other_values,
)
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Insert, Row, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker
STOREFRONT_PATH = "/catalogue/"
MISSING_PRODUCTS = (
    "Inflatable Kayak",
    "Climbing Helmet",
    "Snow Goggles",
    "Solar Lantern",
    "Canvas Hammock",
    "Bear Canister",
)
BASKET_PHRASINGS = (
    'Add one "{title}" to my basket.',
    "Please put the {title} in the basket, but don't check out.",
    'I want to buy a "{title}" later. Add it to the basket.',
    "add to basket: {title}",
)


def _search(navigator: Navigator, query: str) -> Script:
    yield from navigator.type("Search", query)
    yield from navigator.click("Search", "button")


def _open_product(navigator: Navigator, product: Row) -> Script:
    yield from _search(navigator, product["title"])
    yield from navigator.click(product["title"], "link")


def _get_stock(state: State, product: Row) -> Row:
    return next(row for row in state["stock"].values() if row["product_id"] == product["id"])


def search_products(fake: Faker, state: State) -> Scenario:
    """Return a task to search the storefront for a word."""
    word = choose_row(fake, state, "products")["title"].split()[-1].lower()
    return Scenario(
        phrasings=(
            'Search the shop for "{word}".',
            "Please show me the store's search results for {word}.",
            'What comes up when a shopper searches for "{word}"? Open the results.',
            "shop search: {word}",
        ),
        values={"word": word},
        expert=lambda navigator: _search(navigator, word),
        url_pattern=rf"(?i)/search/\?(.*&)?q={word}(&|$)",
        start_path=STOREFRONT_PATH,
    )


def get_price(fake: Faker, state: State) -> Scenario:
    """Return a question that a product's page answers."""
    product = choose_row(fake, state, "products")
    price = _get_stock(state, product)["price"]

    def run_expert(navigator: Navigator) -> Script:
        yield from _open_product(navigator, product)
        yield from navigator.read(price)

    return Scenario(
        phrasings=(
            "How much does the {title} cost?",
            'Please tell me the price of "{title}".',
            'A customer is asking about the "{title}". What do we charge for it?',
            "price of {title}?",
        ),
        values={"title": product["title"]},
        expert=run_expert,
        answer=price,
        wrong_answers=list_other_values(state, "stock", "price", price),
        start_path=STOREFRONT_PATH,
    )


def add_to_basket(fake: Faker, state: State) -> Scenario:
    """Return a task to add a product to the basket."""
    product = choose_row(fake, state, "products")

    def run_expert(navigator: Navigator) -> Script:
        yield from _open_product(navigator, product)
        yield from navigator.click("Add to basket", "button")

    return Scenario(
        phrasings=BASKET_PHRASINGS,
        values={"title": product["title"]},
        expert=run_expert,
        changes=[Insert("basket_lines", {"product_id": product["id"], "quantity": 1, "status": "Open"})],
        start_path=STOREFRONT_PATH,
    )


def add_missing_product_to_basket(fake: Faker, state: State) -> Scenario:
    """Return an impossible task to buy a product that the shop does not sell."""
    title = fake.random.choice(MISSING_PRODUCTS)
    return Scenario(
        phrasings=BASKET_PHRASINGS,
        values={"title": title},
        expert=lambda navigator: _search(navigator, title),
        impossible_reason=f"no product named {title}",
        start_path=STOREFRONT_PATH,
    )


def copy_price(fake: Faker, state: State) -> Scenario:
    """Return a task to give one product the price of another."""
    source = choose_row(fake, state, "products")
    product = choose_row(fake, state, "products", lambda row: row != source)
    price = _get_stock(state, source)["price"]

    def run_expert(navigator: Navigator) -> Script:
        yield from _open_product(navigator, source)
        yield from navigator.read(price)
        yield from _open_product(navigator, product)
        yield from navigator.click("Edit this product")
        yield from navigator.click("Stock and pricing")
        yield from navigator.type(re.compile(r"(?i)\bprice$"), price)
        yield from navigator.click("Save", "button")

    return Scenario(
        phrasings=(
            'Set the price of "{title}" to the price of "{source}".',
            "Please look up what the {source} costs, and charge the same for the {title}.",
            'The "{title}" should cost exactly as much as the "{source}" does now. Update it.',
            "reprice {title} to match {source}",
        ),
        values={"title": product["title"], "source": source["title"]},
        expert=run_expert,
        changes=[Update("stock", _get_stock(state, product)["id"], {"price": price})],
        start_path=STOREFRONT_PATH,
        max_steps=22,
    )


TEMPLATES = (search_products, get_price, add_to_basket, add_missing_product_to_basket, copy_price)
