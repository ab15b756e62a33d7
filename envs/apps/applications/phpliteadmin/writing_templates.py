"""phpLiteAdmin tasks that insert, edit and delete rows."""

from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.phpliteadmin import routes
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Delete, Insert, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

DELETION_PHRASINGS = (
    'Delete "{name}" from the {table} table.',
    'Please remove the row for {name} from "{table}".',
    "{table}: delete {name}",
    "In {table}, the entry {name} is obsolete. Get rid of it.",
)


def _generate_business_name(fake: Faker) -> str:
    return f"{fake.last_name()} {fake.random.choice(['Trading', 'Imports', 'Brothers', 'Provisions'])}"


def insert_customer(fake: Faker, state: State) -> Scenario:
    """Return a task to insert a row."""
    values = {"name": _generate_business_name(fake), "city": fake.city(), "phone": fake.numerify("555-02##")}
    return Scenario(
        phrasings=[
            'Add a customer named "{name}" in {city} with the phone number {phone}.',
            'Please insert a row into customers with phone "{phone}", city "{city}" and name "{name}".',
            "New customer: {name}; city: {city}; phone: {phone}",
            'We have a new customer in {city}, "{name}", reachable on {phone}. Put them in the database.',
        ],
        values=values,
        expert=lambda navigator: routes.submit_insert(navigator, "customers", values),
        changes=[Insert("customers", values)],
    )


def edit_row(fake: Faker, state: State) -> Scenario:
    """Return a task to change one cell of a named row."""
    new_values = {
        ("products", "stock"): fake.random_int(500, 900),
        ("products", "price"): fake.random_int(12, 60) + 0.15,
        ("customers", "phone"): fake.numerify("555-02##"),
        ("customers", "city"): fake.city(),
        ("employees", "extension"): fake.random_int(3000, 3999),
        ("suppliers", "name"): _generate_business_name(fake),
    }
    table, column = fake.random.choice(list(new_values))
    value = new_values[table, column]
    row = fake.random.choice(list(state[table].values()))
    return Scenario(
        phrasings=[
            'In the {table} table, change the {column} of "{name}" to {value}.',
            'Please set "{value}" as the {column} of {name} in {table}.',
            "Update {table}, row {name}: {column} = {value}",
            'The {column} of "{name}" is now {value}. Correct it in {table}.',
        ],
        values={"table": table, "column": column, "name": row["name"], "value": value},
        expert=lambda navigator: routes.submit_edit(navigator, table, row["name"], {column: value}),
        changes=[Update(table, row["id"], {column: value})],
    )


def delete_row(fake: Faker, state: State) -> Scenario:
    """Return a task to delete a named row."""
    table = fake.random.choice(["customers", "employees", "products", "suppliers"])
    row = fake.random.choice(list(state[table].values()))

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.find_row(navigator, table, row["name"])
        yield from navigator.click("Delete", "link", near=row["name"])
        yield from navigator.click("Confirm", "button")

    return Scenario(
        phrasings=DELETION_PHRASINGS,
        values={"table": table, "name": row["name"]},
        expert=run_expert,
        changes=[Delete(table, row["id"])],
    )


def delete_missing_row(fake: Faker, state: State) -> Scenario:
    """Return an impossible task to delete a row that does not exist."""
    table = fake.random.choice(["customers", "suppliers"])
    name = _generate_business_name(fake)

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_table(navigator, table)
        if navigator.find_element("→", "button"):
            yield from navigator.click("→", "button")

    return Scenario(
        phrasings=DELETION_PHRASINGS,
        values={"table": table, "name": name},
        expert=run_expert,
        impossible_reason=f"no row named {name} in {table}",
    )


def empty_table(fake: Faker, state: State) -> Scenario:
    """Return a task to delete all rows of a table."""
    table = fake.random.choice(sorted(state["schema"]))

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_table_tab(navigator, table, "Empty")
        yield from navigator.click("Confirm", "button")

    return Scenario(
        phrasings=[
            "Empty the {table} table.",
            'Please delete all rows of "{table}", but keep the table itself.',
            "Truncate {table}",
            "The data in {table} was only a test. Clear it out without dropping the table.",
        ],
        values={"table": table},
        expert=run_expert,
        changes=[Delete(table, key) for key in state[table]],
    )


def insert_order(fake: Faker, state: State) -> Scenario:
    """Return a task to insert an order with keys that two other tables hold."""
    customer = fake.random.choice(list(state["customers"].values()))
    product = fake.random.choice(list(state["products"].values()))
    quantity = fake.random_int(2, 80)
    values = {"customer_id": customer["id"], "sku": product["sku"], "quantity": quantity}

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.find_row(navigator, "customers", customer["name"])
        yield from routes.find_row(navigator, "products", product["name"])
        yield from navigator.read(product["sku"])
        yield from routes.submit_insert(navigator, "orders", values)

    return Scenario(
        phrasings=[
            'Look up the id of the customer "{customer}" and the sku of the product "{product}", '
            "then add an order with them for a quantity of {quantity}.",
            "Please record that {customer} ordered {quantity} units of {product}. "
            "The order needs the customer's id and the product's sku.",
            "New order: customer {customer} (by id), product {product} (by sku), quantity {quantity}",
            'Insert an order of {quantity} times "{product}" for "{customer}", with the sku and id from their tables.',
        ],
        values={"customer": customer["name"], "product": product["name"], "quantity": quantity},
        expert=run_expert,
        changes=[Insert("orders", values)],
        max_steps=22,
    )


def copy_supplier_phone(fake: Faker, state: State) -> Scenario:
    """Return a task to copy a value from one table into another."""
    supplier = fake.random.choice(list(state["suppliers"].values()))
    customer = fake.random.choice(list(state["customers"].values()))
    values = {"phone": supplier["phone"]}

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.find_row(navigator, "suppliers", supplier["name"])
        yield from navigator.read(supplier["phone"])
        yield from routes.submit_edit(navigator, "customers", customer["name"], values)

    return Scenario(
        phrasings=[
            'Copy the phone number of the supplier "{supplier}" to the customer "{customer}".',
            "Please give the customer {customer} the same phone number as the supplier {supplier}.",
            "Set phone of customer {customer} = phone of supplier {supplier}",
            'The supplier "{supplier}" now takes the calls of the customer "{customer}". '
            "Replace the customer's phone with the supplier's.",
        ],
        values={"supplier": supplier["name"], "customer": customer["name"]},
        expert=run_expert,
        changes=[Update("customers", customer["id"], values)],
        max_steps=18,
    )
