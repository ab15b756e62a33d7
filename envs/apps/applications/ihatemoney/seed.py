"""Two projects of the same five people: a shared flat and a trip."""

from typing import NamedTuple


class Bill(NamedTuple):
    """An expense. `amount` has two decimals, and `owers` are the participants who share it."""

    date: str
    title: str
    payer: str
    amount: str
    owers: tuple[str, ...]


class Project(NamedTuple):
    """A project, whose participants are `MEMBERS`."""

    identifier: str
    name: str
    password: str
    bills: tuple[Bill, ...]


MEMBERS = ("Alice", "Ben", "Carmen", "Dmitri", "Emma")
FLAT = Project(
    "maple-street",
    "Maple Street Flat",
    "lantern-Plum-62",
    (
        Bill("2026-01-04", "Internet January", "Ben", "44.90", MEMBERS),
        Bill("2026-01-09", "Vacuum cleaner", "Alice", "189.99", MEMBERS),
        Bill("2026-01-15", "Electricity January", "Carmen", "131.45", MEMBERS),
        Bill("2026-01-18", "Pizza night", "Dmitri", "52.80", ("Ben", "Dmitri", "Emma")),
        Bill("2026-01-27", "Cleaning supplies", "Emma", "23.65", MEMBERS),
        Bill("2026-02-04", "Internet February", "Ben", "46.15", MEMBERS),
        Bill("2026-02-07", "Farmers market", "Alice", "38.25", ("Alice", "Carmen")),
        Bill("2026-02-12", "Plumber visit", "Carmen", "215.75", MEMBERS),
        Bill("2026-02-15", "Electricity February", "Carmen", "118.35", MEMBERS),
        Bill("2026-02-21", "Cinema tickets", "Emma", "41.55", ("Alice", "Ben", "Emma")),
        Bill("2026-03-02", "Water bill", "Alice", "87.45", MEMBERS),
        Bill("2026-03-08", "Coffee beans", "Dmitri", "19.95", ("Carmen", "Dmitri")),
        Bill("2026-03-14", "Balcony plants", "Emma", "64.35", MEMBERS),
        Bill("2026-03-22", "Birthday cake", "Ben", "32.85", ("Alice", "Ben", "Carmen", "Dmitri")),
    ),
)
TRIP = Project(
    "lisbon-trip",
    "Lisbon Trip",
    "harbour-Kite-37",
    (
        Bill("2026-04-10", "Airport taxi", "Dmitri", "36.45", MEMBERS),
        Bill("2026-04-10", "Guest house", "Alice", "612.55", MEMBERS),
        Bill("2026-04-11", "Tram passes", "Emma", "33.25", MEMBERS),
        Bill("2026-04-11", "Seafood dinner", "Ben", "148.65", MEMBERS),
        Bill("2026-04-12", "Museum entry", "Carmen", "57.75", MEMBERS),
        Bill("2026-04-13", "Surf lesson", "Dmitri", "124.95", MEMBERS),
    ),
)
FLAT_SETTLEMENTS = (  # debtor, creditor and amount, as the application derives them from FLAT's bills
    ("Emma", "Alice", "86.31"),
    ("Ben", "Alice", "3.79"),
    ("Ben", "Carmen", "96.38"),
    ("Dmitri", "Carmen", "147.45"),
)
