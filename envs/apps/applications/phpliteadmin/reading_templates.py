"""phpLiteAdmin tasks that change nothing: logging in, navigation and questions."""

from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.phpliteadmin import routes
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import State
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

LOOKUP_PHRASINGS = (
    'What is the {column} of "{name}" in the {table} table?',
    "Please look in {table} and tell me the {column} of {name}.",
    "{table}: {column} of {name}?",
    'Find the row "{name}" in the table "{table}". Which {column} does it have?',
)


def log_in(fake: Faker, state: State) -> Scenario:
    """Return a task to log in with a given password."""
    return Scenario(
        phrasings=[
            "Log in with the password {password}.",
            'Please sign in to phpLiteAdmin. The password is "{password}".',
            "Sign in, password: {password}",
            '"{password}" unlocks the database manager. Get me in.',
        ],
        values={"password": routes.PASSWORD},
        expert=routes.submit_login,
        page_text="Change Database",
        logged_in=False,
    )


def open_table_structure(fake: Faker, state: State) -> Scenario:
    """Return a task to open the list of a table's columns."""
    table = fake.random.choice(sorted(state["schema"]))
    return Scenario(
        phrasings=[
            "Open the structure of the {table} table.",
            'Please show me the page with the columns of "{table}" and their types.',
            "Structure view: {table}",
            "I want to see how the table {table} is defined. Go to its structure.",
        ],
        values={"table": table},
        expert=lambda navigator: routes.open_table_tab(navigator, table, "Structure"),
        url_pattern=rf"(?=.*table={table})(?=.*action=column_view)",
    )


def filter_rows(fake: Faker, state: State) -> Scenario:
    """Return a task to list the rows that have a value."""
    table, column = fake.random.choice([("customers", "city"), ("employees", "department")])
    value = fake.random.choice(list(state[table].values()))[column]
    lines = ["\t".join(map(str, row.values())) for row in state[table].values() if row[column] == value]
    return Scenario(
        phrasings=[
            "Search the {table} table for rows whose {column} is {value}.",
            'Please list only the {table} with the {column} "{value}".',
            "Filter {table}: {column} = {value}",
            'With "{value}" as the {column}, run a search on {table} and leave the results open.',
        ],
        values={"table": table, "column": column, "value": value},
        expert=lambda navigator: routes.submit_search(navigator, table, column, value),
        page_text="\n\tEdit\tDelete\t".join(lines),  # these rows are not adjacent in the whole table
    )


def sort_rows(fake: Faker, state: State) -> Scenario:
    """Return a task to sort a table by a column."""
    table = fake.random.choice(sorted(state["schema"]))
    first_row = next(iter(state[table].values()))
    column = fake.random.choice([name for name in first_row if name != "id"])
    direction, keyword = fake.random.choice([("ascending", "ASC"), ("descending", "DESC")])

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_table(navigator, table)
        yield from navigator.click(column, "link")
        if direction == "descending":
            yield from navigator.click(column, "link")

    return Scenario(
        phrasings=[
            "Sort the {table} table by {column}, {direction}.",
            'Please browse "{table}" in {direction} order of the column "{column}".',
            "{table} by {column}, {direction}",
            "With {column} as the {direction} sort key, show me the rows of {table}.",
        ],
        values={"table": table, "column": column, "direction": direction},
        expert=run_expert,
        page_text=f'FROM "{table}" ORDER BY "{column}" {keyword}',
    )


def open_second_page(fake: Faker, state: State) -> Scenario:
    """Return a task to page through a table."""
    table = fake.random.choice([name for name in sorted(state["schema"]) if len(state[name]) > routes.PAGE_SIZE])

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.open_table(navigator, table)
        yield from navigator.click("→", "button")

    return Scenario(
        phrasings=[
            "Show the second page of rows of the {table} table.",
            'Please browse "{table}" and move on to its next page of rows.',
            "{table}, page 2",
            "I have seen the first page of {table}. Open the one after it.",
        ],
        values={"table": table},
        expert=run_expert,
        page_text=f'FROM "{table}" LIMIT {routes.PAGE_SIZE},',
    )


def get_cell_value(fake: Faker, state: State) -> Scenario:
    """Return a question about one cell of a named row."""
    table = fake.random.choice(["customers", "employees", "products", "suppliers"])
    row = fake.random.choice(list(state[table].values()))
    column = fake.random.choice([name for name in row if name not in ("id", "name", "category")])
    answer = str(row[column])
    return Scenario(
        phrasings=LOOKUP_PHRASINGS,
        values={"table": table, "column": column, "name": row["name"]},
        expert=lambda navigator: routes.find_row(navigator, table, row["name"]),
        answer=answer,
        wrong_answers=sorted({str(other[column]) for other in state[table].values()} - {answer}),
    )


def get_missing_cell_value(fake: Faker, state: State) -> Scenario:
    """Return an impossible question about a column that the table does not have."""
    table = fake.random.choice(["employees", "suppliers"])
    row = fake.random.choice(list(state[table].values()))
    column = fake.random.choice(["email", "postcode", "tax number", "bank account"])
    return Scenario(
        phrasings=LOOKUP_PHRASINGS,
        values={"table": table, "column": column, "name": row["name"]},
        expert=lambda navigator: routes.find_row(navigator, table, row["name"]),
        impossible_reason=f"no {column} column in {table}",
    )


def get_order_value(fake: Faker, state: State) -> Scenario:
    """Return a question about the order with a given id."""
    order = fake.random.choice(list(state["orders"].values()))
    column = fake.random.choice(["sku", "quantity"])
    answer = str(order[column])

    def run_expert(navigator: Navigator) -> Script:
        yield from routes.find_row(navigator, "orders", str(order["id"]))
        yield from navigator.read(answer)

    return Scenario(
        phrasings=[
            "What is the {column} of order {id}?",
            "Please find the order with the id {id} and tell me its {column}.",
            "Order {id}: {column}?",
            'Which {column} does the "orders" table have for id {id}?',
        ],
        values={"id": order["id"], "column": column},
        expert=run_expert,
        answer=answer,
        wrong_answers=sorted({str(other[column]) for other in state["orders"].values()} - {answer}),
    )


def count_rows(fake: Faker, state: State) -> Scenario:
    """Return a question about the number of rows in a table."""
    row_counts = {table: str(len(state[table])) for table in sorted(state["schema"])}
    table = fake.random.choice(list(row_counts))
    return Scenario(
        phrasings=[
            "How many records does the {table} table have?",
            'Please tell me the number of rows in "{table}".',
            "Row count of {table}?",
            "Find out how many {table} are in the database.",
        ],
        values={"table": table},
        expert=lambda navigator: navigator.read(row_counts[table]),
        answer=row_counts[table],
        wrong_answers=[count for count in row_counts.values() if count != row_counts[table]],
    )
