from itertools import count

import pytest

from memonaut.agent.workflows.selection import select_match
from memonaut.agent.workflows.substitution import Substitution
from memonaut.envs import Action
from memonaut.envs.observation import Box, Element, Observation
from memonaut.memory.episodes import Episode, Step

URL = "http://tracker.test/"
CREATE_TASK = 'Create a ticket "Printer jams" with priority high.'
CLOSE_TASK = "Close ticket 12."
RENAME_TASK = 'Rename the page "Budget" to "Forecast".'
SEARCH_TASK = "Search for zebra."
PRIORITIES = ("low", "normal", "high")


def build_episode(task, controls, *moves):
    """Return a verified episode of `moves` on one page that has `controls`, each a (role, name, options)."""
    ids = count()
    elements = {
        name: Element(number := next(ids), role, name, Box(0, 30 * number, 100, 20), number, options=options)
        for role, name, options in controls
    }
    page = Observation(URL, "Tracker", tuple(elements.values()))
    steps = [Step(page, Action(kind, elements[name].id, value)) for kind, name, value in moves]
    return Episode(task, URL, success=True, steps=[*steps, Step(page, Action("answer", value="done"))])


EPISODES = [
    build_episode(
        CREATE_TASK,
        [
            ("textbox", "Summary", ()),
            ("textbox", "Keywords", ()),
            ("combobox", "Priority", PRIORITIES),
            ("combobox", "Severity", ("trivial", "blocker", "high")),
            ("button", "Create", ()),
        ],
        ("type", "Summary", "Printer jams"),
        ("select", "Priority", "high"),
        ("click", "Create", None),
    ),
    build_episode(
        CLOSE_TASK,
        [("link", "#12", ()), ("link", "#13", ()), ("button", "Close", ()), ("button", "Delete", ())],
        ("click", "#12", None),
        ("click", "Close", None),
    ),
    build_episode(
        RENAME_TASK,
        [("link", "Budget", ()), ("link", "Travel", ()), ("textbox", "New name", ()), ("textbox", "Text", ())],
        ("click", "Budget", None),
        ("type", "New name", "Forecast"),
    ),
    build_episode(SEARCH_TASK, [("searchbox", "Search", ())], ("type", "Search", "zebra")),
]


@pytest.mark.parametrize(
    "task, expected",
    [
        ('Create a ticket "Do not delete" with priority low.', {"Printer jams": "Do not delete", "high": "low"}),
        ("Please file a low priority issue titled 'VPN is down'.", {"Printer jams": "VPN is down", "high": "low"}),
        ("New ticket. Priority: normal; summary: Disk is full", {"Printer jams": "Disk is full", "high": "normal"}),
        ("Could you resolve issue #13?", {"12": "13"}),
        ("Ticket 99 should be closed", {"12": "99"}),
        ('Use "Trips" as the new name of the page "Travel".', {"Budget": "Travel", "Forecast": "Trips"}),
        ("Search for red pandas.", {"zebra": "red pandas"}),
        ("Run a search for okapi", {"zebra": "okapi"}),
    ],
)
def test_rewording_binds_each_value(task, expected):
    assert select_match(task, URL, EPISODES).substitution.values == expected


@pytest.mark.parametrize(
    "task",
    [
        "Delete ticket 13.",
        "Reopen ticket 13.",
        "Do not close ticket 13.",
        "Don't close ticket 13.",
        "Open ticket 13.",
        "Who closed ticket 13?",
        "Close tickets 12 and 13.",
        "Close ticket 13 and assign it to Ada.",
        "Close ticket 13, then log out.",
        "Close ticket 13 if it is a duplicate.",
        "Close all tickets.",
        "Close milestone 13.",
        'Create a ticket "VPN is down".',
        'Create a ticket "VPN is down" with severity high.',
        'Create a ticket "VPN is down" with priority low and severity blocker.',
        'Create a ticket "VPN is down" with priority low and the keyword network.',
        'Change the priority of the ticket "VPN is down" to low.',
        'Copy the page "Travel" to "Trips".',
        'Set the text of the page "Travel" to "Trips".',
        "Search for okapi and delete the results.",
        "Search for okapi and open the first result.",
    ],
)
def test_task_with_another_intent_gets_no_workflow(task):
    assert select_match(task, URL, EPISODES) is None


def test_workflow_of_another_site_is_not_used():
    assert select_match(CLOSE_TASK, "http://other.test/", EPISODES) is None


@pytest.mark.parametrize(
    "values, text, expected",
    [
        ({"5": "7"}, "#5 costs 5.50 or 15", "#7 costs 5.50 or 15"),
        ({"a": "b", "b": "a"}, "a b", "b a"),
        ({"Oak table": "Wool rug"}, "/wiki/Oak_table/oak-table", "/wiki/Wool_rug/wool-rug"),
        ({"March 5, 2027": "1 April 2028"}, "2027-03-05", "2028-04-01"),
    ],
)
def test_substitution_replaces_whole_values_in_their_spelling(values, text, expected):
    assert Substitution(values).apply(text) == expected
