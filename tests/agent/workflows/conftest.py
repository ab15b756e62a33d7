import html
from urllib.parse import parse_qs, urlsplit

import pytest

from memonaut.agent import Agent
from memonaut.envs.http_server import QuietHandler, serve_handler
from memonaut.memory import Store

PRODUCTS = {
    "Oak table": {"price": "120.50", "code": "OT-4471", "notes": "Solid wood."},
    "Desk lamp": {"price": "18.00", "code": "DL-9022", "notes": "Bulb included."},
    "Desk lamp shade": {"price": "7.25", "code": "DS-1308", "notes": ""},
    "Wool rug": {"price": "64.99", "code": "WR-5530", "notes": "Hand wash."},
}


class Shop:
    """A small application. `writes` has the fields of each submitted form."""

    def __init__(self):
        self.writes = []

    def render(self, path, query):
        name = query.get("name", "")
        if path == "/save":
            if query.get("customer") == "Blocked Person":
                return "<title>Saved</title><p>Error: this customer cannot order."
            self.writes.append(query)
            return "<title>Saved</title><p>Thank you."
        if path == "/search":
            links = [f"<p><a href='/product?name={product}'>{product}</a>" for product in PRODUCTS if name in product]
            return "<title>Results</title>" + ("".join(links) or "<p>No products were found.")
        if path == "/product":
            product = PRODUCTS[name]
            return (
                f"<title>{name}</title><h1>{name}</h1><p><b>Code:</b> <span>{product['code']}</span>"
                f"<form action=/save><input type=hidden name=name value='{name}'>"
                f"<p><label>Notes <textarea name=notes>{html.escape(product['notes'])}</textarea></label>"
                "<p><button>Save</button></form><p><a href=/order>New order</a>"
            )
        if path == "/order":
            return (
                "<title>Order</title><form action=/save><p><label>Customer <input name=customer></label>"
                "<p><label>Reference <input name=reference></label>"
                "<p><label>Shipping <select name=shipping><option>standard<option>express<option>freight</select></label>"
                "<p><button>Save</button></form>"
            )
        if path == "/login":
            return (
                "<title>Login</title><form action=/save><p><label>Username <input name=user></label>"
                "<p><label>Password <input name=password type=password></label><p><button>Enter</button></form>"
            )
        rows = "".join(
            f"<tr><td>{name}<td>{product['price']}<td>{product['code']}<td><a href='/product?name={name}'>Edit</a>"
            f"<td><a href='/save?deleted={name}'>Delete</a>"
            for name, product in PRODUCTS.items()
        )
        return (
            "<title>Shop</title><p><a href=/order>New order</a> <a href=/login>Login</a>"
            "<form action=/search><input name=name aria-label=Search></form>"
            f"<table><tr><th>Product<th>Price<th>Code<th><th>{rows}</table>"
        )


@pytest.fixture
def shop():
    shop = Shop()

    class Handler(QuietHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            query = {name: values[0] for name, values in parse_qs(url.query).items()}
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"<!doctype html>{shop.render(url.path, query)}".encode())

    with serve_handler(Handler) as origin:
        shop.url = f"{origin}/"
        yield shop


@pytest.fixture
def demonstrate(shop, shared_env):
    """Records the moves (kind, element name, value, duplicate index) as a verified episode."""
    from memonaut.agent import Decision
    from memonaut.envs import Action
    from memonaut.envs.tasks import Task

    def record(task, *moves):
        class Demonstrator:
            name = "demonstrator"

            def decide(self, situation, latents):
                kind, name, value, duplicate_index = (*moves[len(situation.history)], 0)[:4]
                ids = [element.id for element in situation.observation.elements if element.name == name]
                return Decision(Action(kind, ids[duplicate_index] if name else None, value))

        with Agent(Demonstrator(), "none", allow_invented=True).session(browser=shared_env) as loop:
            episode = loop.run(Task("", task, shop.url))
        with Store() as store:
            store.mark(episode.id, True)
        episode.success = True
        shop.writes.clear()
        return episode

    return record


@pytest.fixture
def order_episode(demonstrate):
    return demonstrate(
        'Create an order for the customer "Ada Byron" with express shipping.',
        ("click", "New order", None),
        ("type", "Customer", "Ada Byron"),
        ("select", "Shipping", "express"),
        ("click", "Save", None),
        ("answer", None, "done"),
    )
