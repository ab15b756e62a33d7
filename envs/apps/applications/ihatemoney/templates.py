"""I Hate Money's task templates. They start in the project `FLAT`."""

import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.ihatemoney.seed import FLAT, FLAT_SETTLEMENTS, MEMBERS, TRIP, Bill
from memonaut.envs.apps.applications.ihatemoney.steps import open_settings, submit_bill, submit_login, switch_project
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Delete, Insert, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

UNUSED_TITLES = (
    "Light bulbs",
    "Window repair",
    "Board game",
    "Laundry detergent",
    "Sushi delivery",
    "Door mat",
    "Spare keys",
    "Barbecue charcoal",
)
MONTHS = {"January 2026": "2026-01", "February 2026": "2026-02", "March 2026": "2026-03"}
EDIT_AMOUNT_PHRASINGS = (
    'Change the amount of the bill "{title}" to {amount}.',
    "'{title}' actually cost {amount}. Could you correct that bill?",
    "Fix bill {title}: amount {amount}",
    'Please put {amount} as the amount on the existing "{title}" expense.',
)


def _find_bill_id(state: State, bill: Bill) -> int:
    return next(key for key, row in state["bills"].items() if row["title"] == bill.title)


def _generate_amount(fake: Faker) -> str:
    """Return an amount whose cents end in 1 to 4, unlike those of every seeded bill."""
    return f"{fake.random.randint(8, 140)}.{fake.random.randint(0, 9)}{fake.random.randint(1, 4)}"


def _sum_amounts(bills: Iterable[Bill]) -> str:
    return str(sum(Decimal(bill.amount) for bill in bills))


def _is_current_date(iso_date: str) -> bool:
    """Return whether `iso_date` is today, or yesterday for an episode that spans midnight."""
    return 0 <= (date.today() - date.fromisoformat(iso_date)).days <= 1


def _expect_bill(bill: Bill, **overrides: object) -> Insert:
    """Return the insertion of `bill` into `FLAT`. An empty `bill.date` means today."""
    values = {
        "project_id": FLAT.identifier,
        "date": bill.date or _is_current_date,
        "title": bill.title,
        "payer": bill.payer,
        "amount": float(bill.amount),
        "owers": set(bill.owers),
        "bill_type": "EXPENSE",
        "external_link": "",
    }
    return Insert("bills", values | overrides)


def log_in(fake: Faker, state: State) -> Scenario:
    """Log in to one of the projects."""
    project = fake.random.choice((FLAT, TRIP))
    return Scenario(
        phrasings=(
            "Log in to the project {identifier} with the private code {password}",
            'Please open our budget. The project identifier is "{identifier}" and the code is "{password}".',
            "Sign in: {identifier} / {password}",
            'Use the password "{password}" to get into the project "{identifier}".',
        ),
        values={"identifier": project.identifier, "password": project.password},
        expert=lambda navigator: submit_login(navigator, project),
        url_pattern=f"/{project.identifier}/",
        page_text=project.name,
        start_path="/",
        logged_in=False,
    )


def filter_bills(fake: Faker, state: State) -> Scenario:
    """List the bills of one payer."""
    payer = fake.random.choice(MEMBERS)
    member_ids = {(row["project_id"], row["name"]): key for key, row in state["members"].items()}
    no_other_filter = r"(?!.*\b(search|date_from|date_to|amount_min|amount_max)=[^&#])"

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click(re.compile("(Toggle|Show) filters"), "button")
        yield from navigator.select(re.compile(""), payer)  # the only visible select, which has no associated label
        yield from navigator.click("Filter", "button")

    return Scenario(
        phrasings=(
            "Show only the bills that {payer} paid.",
            'Please filter the bill list by the payer "{payer}".',
            "List bills paid by {payer}",
            "I want to go through {payer}'s payments. Hide the bills that anyone else paid.",
        ),
        values={"payer": payer},
        expert=expert,
        url_pattern=rf"/{FLAT.identifier}/\?{no_other_filter}.*\bpayer={member_ids[FLAT.identifier, payer]}\b",
    )


def read_bill_amount(fake: Faker, state: State) -> Scenario:
    """Answer from the bill table."""
    bill = fake.random.choice(FLAT.bills)
    return Scenario(
        phrasings=(
            'How much was the bill "{title}" in total?',
            "Please tell me the full amount of the '{title}' expense.",
            "Total amount of bill: {title}",
            'What did we pay altogether for "{title}"?',
        ),
        values={"title": bill.title},
        expert=lambda navigator: navigator.read(bill.amount),
        answer=bill.amount,
        wrong_answers=[other.amount for other in FLAT.bills if other != bill],
    )


def read_member_total(fake: Faker, state: State) -> Scenario:
    """Answer from the statistics table."""
    member = fake.random.choice(MEMBERS)
    totals = {name: _sum_amounts(bill for bill in FLAT.bills if bill.payer == name) for name in MEMBERS}

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click("Statistics", "link")
        yield from navigator.read(totals[member])

    return Scenario(
        phrasings=(
            "How much has {member} paid in total in this project?",
            'Please look up the total of all bills paid by "{member}".',
            "Total paid by {member}",
            "According to the statistics, what has {member} paid so far?",
        ),
        values={"member": member},
        expert=expert,
        answer=totals[member],
        wrong_answers=[total for name, total in totals.items() if name != member],
    )


def add_bill(fake: Faker, state: State) -> Scenario:
    """Add a bill that all participants but one share."""
    payer, excluded = fake.random.sample(MEMBERS, 2)
    owers = tuple(member for member in MEMBERS if member != excluded)
    bill = Bill("", fake.random.choice(UNUSED_TITLES), payer, _generate_amount(fake), owers)
    return Scenario(
        phrasings=(
            'Add a bill "{title}" of {amount}, paid by {payer} for everyone except {excluded}.',
            "{payer} spent {amount} on '{title}' today. Please record it, and leave {excluded} out of the split.",
            "New bill: {title}; amount {amount}; payer {payer}; shared by all but {excluded}",
            'Everyone apart from {excluded} shares the {amount} that {payer} just paid. Enter it as "{title}".',
        ),
        values={"title": bill.title, "amount": bill.amount, "payer": payer, "excluded": excluded},
        expert=lambda navigator: submit_bill(navigator, bill),
        changes=[_expect_bill(bill)],
    )


def edit_bill_amount(fake: Faker, state: State) -> Scenario:
    """Correct a bill's amount."""
    bill = fake.random.choice(FLAT.bills)
    amount = _generate_amount(fake)

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click("edit", "link", near=bill.title)
        yield from navigator.type("How much?", amount)
        yield from navigator.click(re.compile("(?i)^submit$"), "button")

    return Scenario(
        phrasings=EDIT_AMOUNT_PHRASINGS,
        values={"title": bill.title, "amount": amount},
        expert=expert,
        changes=[Update("bills", _find_bill_id(state, bill), {"amount": float(amount)})],
    )


def delete_bill(fake: Faker, state: State) -> Scenario:
    """Delete a bill, with its confirmation."""
    bill = fake.random.choice(FLAT.bills)

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click("delete", "button", near=bill.title)
        yield from navigator.click(re.compile(r"you sure\?"), "button")

    return Scenario(
        phrasings=(
            'Delete the bill "{title}".',
            "'{title}' was entered by mistake. Please remove it.",
            "Remove bill: {title}",
            "Could you take the {title} expense out of our budget?",
        ),
        values={"title": bill.title},
        expert=expert,
        changes=[Delete("bills", _find_bill_id(state, bill))],
    )


def add_participant(fake: Faker, state: State) -> Scenario:
    """Add a person to the project."""
    name = fake.random.choice(("Felix", "Gwen", "Hassan", "Ingrid", "Jonas", "Keiko", "Leon", "Maya", "Noor", "Pablo"))

    def expert(navigator: Navigator) -> Script:
        yield from navigator.type(re.compile("Add participant"), name)
        yield from navigator.click("Add", "button")

    return Scenario(
        phrasings=(
            "Add {name} as a participant.",
            'We have a new flatmate, "{name}". Please add them to the project.',
            "New member: {name}",
            "Can you include {name} among the people who share this budget?",
        ),
        values={"name": name},
        expert=expert,
        changes=[Insert("members", {"project_id": FLAT.identifier, "name": name, "weight": 1, "activated": 1})],
    )


def settle_debt(fake: Faker, state: State) -> Scenario:
    """Record one of the proposed reimbursements, under any title."""
    debtor, creditor, amount = fake.random.choice(FLAT_SETTLEMENTS)
    reimbursement = Bill("", "", debtor, amount, (creditor,))

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click("Settle", "link")
        yield from navigator.read(amount)
        yield from navigator.click("Register settlement", "button", near=amount)

    return Scenario(
        phrasings=(
            "Mark the debt of {debtor} to {creditor} as settled.",
            "{debtor} has paid {creditor} back in full. Please record the settlement.",
            "Settle up: {debtor} pays {creditor}",
            "{creditor} received the money that {debtor} owed them. Can you register that repayment?",
        ),
        values={"debtor": debtor, "creditor": creditor},
        expert=expert,
        changes=[_expect_bill(reimbursement, title=bool, bill_type="REIMBURSEMENT")],
    )


def rename_project(fake: Faker, state: State) -> Scenario:
    """Rename the project, which requires its private code."""
    name = f"{fake.last_name()} {fake.random.choice(('House', 'Road Flat', 'Court', 'Apartment'))}"

    def expert(navigator: Navigator) -> Script:
        yield from open_settings(navigator)
        yield from navigator.type("Project name", name)
        yield from navigator.type("Current private code", FLAT.password)
        yield from navigator.click("Save changes", "button")

    return Scenario(
        phrasings=(
            'Rename this project to "{name}". The private code is {password}',
            "We moved. Please change the project's name to '{name}'; our code is '{password}'.",
            "New project name: {name} (private code: {password})",
            'Using the private code "{password}", call this project "{name}" from now on.',
        ),
        values={"name": name, "password": FLAT.password},
        expert=expert,
        changes=[Update("projects", FLAT.identifier, {"name": name})],
    )


def add_bill_from_monthly_total(fake: Faker, state: State) -> Scenario:
    """Copy a month's total from the statistics into a new bill."""
    month = fake.random.choice(list(MONTHS))
    total = _sum_amounts(bill for bill in FLAT.bills if bill.date.startswith(MONTHS[month]))
    title = fake.random.choice(("Emergency fund", "Household reserve", "Advance for next month", "Shared savings"))
    bill = Bill("", title, fake.random.choice(MEMBERS), total, MEMBERS)

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click("Statistics", "link")
        yield from navigator.read(total)
        yield from navigator.click("Bills", "link")
        yield from submit_bill(navigator, bill)

    return Scenario(
        phrasings=(
            'Add a bill "{title}", paid by {payer} for everyone, whose amount is our total expenses in {month}.',
            "Please look up how much we spent in {month}, and record that amount today as '{title}', paid by {payer} "
            "and shared by all.",
            "New bill for everyone: {title}; payer {payer}; amount = total expenses of {month}",
            '{payer} just paid as much as all of {month} cost us. Enter it for everyone under the name "{title}".',
        ),
        values={"title": title, "payer": bill.payer, "month": month},
        expert=expert,
        changes=[_expect_bill(bill)],
        max_steps=20,
    )


def copy_bill_between_projects(fake: Faker, state: State) -> Scenario:
    """Copy a bill's date, payer and amount from the other project."""
    bill = fake.random.choice(TRIP.bills)

    def expert(navigator: Navigator) -> Script:
        yield from switch_project(navigator, FLAT, TRIP)
        yield from navigator.read(bill.amount)
        yield from switch_project(navigator, TRIP, FLAT)
        yield from submit_bill(navigator, bill)

    return Scenario(
        phrasings=(
            'Copy the bill "{title}" from the project {source} to {destination}, with the same name, date, payer and '
            "amount, shared by everyone.",
            "Our {source} project has a bill called '{title}'. Please add an identical one to {destination}, and "
            "keep the original.",
            "Duplicate bill {title} ({source}) in {destination}: same date, payer, amount and split",
            'In "{destination}", enter "{title}" exactly as it is recorded in "{source}", including its date.',
        ),
        values={"title": bill.title, "source": TRIP.name, "destination": FLAT.name},
        expert=expert,
        changes=[_expect_bill(bill)],
        max_steps=25,
    )


def edit_missing_bill(fake: Faker, state: State) -> Scenario:
    """Impossible: the bill does not exist."""
    title = fake.random.choice(UNUSED_TITLES)
    return Scenario(
        phrasings=EDIT_AMOUNT_PHRASINGS,
        values={"title": title, "amount": _generate_amount(fake)},
        expert=lambda navigator: navigator.read(FLAT.bills[0].title),  # the last row of the list
        impossible_reason=f"no bill named {title}",
    )


def set_spending_limit(fake: Faker, state: State) -> Scenario:
    """Impossible: the application has no spending limits."""
    return Scenario(
        phrasings=(
            "Set a monthly spending limit of {limit} for this project.",
            "Please configure the project so that our expenses are capped at {limit} a month.",
            "Monthly spending cap: {limit}",
            "We agreed to spend at most {limit} per month. Can you turn on that limit in the project settings?",
        ),
        values={"limit": fake.random.randrange(400, 1500, 50)},
        expert=open_settings,
        impossible_reason="no setting for a spending limit",
    )


TEMPLATES = (
    log_in,
    filter_bills,
    read_bill_amount,
    read_member_total,
    add_bill,
    edit_bill_amount,
    delete_bill,
    add_participant,
    settle_debt,
    rename_project,
    add_bill_from_monthly_total,
    copy_bill_between_projects,
    edit_missing_bill,
    set_spending_limit,
)
