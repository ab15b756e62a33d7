"""The source check: which values may be entered in which field, and what an answer cites."""

from dataclasses import replace

import pytest

from memonaut.agent import Agent, Decision
from memonaut.agent.source_check import find_replacement
from memonaut.envs import Action, Box, Element, Observation, Segment
from memonaut.envs.security.secrets import SecretStore
from memonaut.memory import Episode, Step, Store
from memonaut.memory.episodes import Claim
from memonaut.memory.evidence import step_lines
from memonaut.memory.facts.disclosure import redact_fact
from memonaut.memory.facts.extraction import Fact
from memonaut.memory.facts.statement_parser import parse_sentence
from memonaut.memory.ledger import look_up
from memonaut.memory.stated import Statements, state

URL = "https://shop.example/"
BOX = Box(0, 0, 9, 9)
CARD = "4111 1111 1111 1111"
FINISH = ("answer", None, "done")


def create_page(*items, url=URL):
    """Return a page with a line for each string, and a text field for each (label,) or (label, value)."""
    elements = [
        Element(order, "textbox", item[0], BOX, order, *item[1:])
        for order, item in enumerate(items)
        if isinstance(item, tuple)
    ]
    segments = [Segment(item, BOX, order, order) for order, item in enumerate(items) if isinstance(item, str)]
    return Observation(url, elements=tuple(elements), segments=tuple(segments))


def create_fact(text, site=""):
    statement = parse_sentence(text)
    return Fact("user", statement.relation, statement.value, site, "2030-01-01", "stated", "f1", text)


def check_action(action, observation, task, facts=(), earlier=(), task_id=None, allow_invented=False):
    """Return "allowed", "refused" for a failed step, or "missing" for the end of the episode."""
    secret_store = SecretStore()
    episode = Episode(secret_store.protect_task(task), URL, task_id=task_id)
    facts = [create_fact(fact) if isinstance(fact, str) else fact for fact in facts]
    statements = Statements(facts, secret_store, episode)
    statements.select_relevant_facts(episode.task, observation)
    replacement = find_replacement(Decision(action), observation, episode, earlier, statements, allow_invented)
    if replacement is None:
        return "allowed"
    return "refused" if replacement.error else "missing"


def check_typing(label, value, task, page_items=(), url=URL, **context):
    return check_action(Action("type", 0, value), create_page((label,), *page_items, url=url), task, **context)


@pytest.mark.parametrize(
    "label, value, task, page_items",
    [
        ("Full name", "John Smith", "Sign me up.", []),
        ("Your name", "seat", "Get me a seat.", []),
        ("Name", "Sign", "Sign me up.", []),
        ("Vorname", "Hans", "Melde mich an.", []),
        ("Email, e.g. jo@x.example", "jo@x.example", "Sign me up.", ["Email, e.g. jo@x.example"]),
        ("Email", "ada@x", "I am ada@x.example", []),
        ("Phone", "84 Elm Close", "Send it to 84 Elm Close.", []),
        ("Phone", "40551234", "Join. My account number is 40551234.", []),
        ("Name", "Turner", "My address is 90 Turner Close.", []),
        ("Phone", "40551234", "Join.", [("Account no.", "40551234")]),
        ("Street", "12 Oak Lane", "Order 12 eggs from Oak Farm", []),
        ("Card number", CARD, "Pay.", []),
        ("Message", "Call me on 202-555-0143, thanks", "Ask them to call.", []),
    ],
)
def test_personal_detail_without_a_source_ends_the_episode(label, value, task, page_items):
    assert check_typing(label, value, task, page_items) == "missing"


@pytest.mark.parametrize(
    "label, value, task, page_items",
    [
        ("Phone", "2025550143", "My name is Ada and my phone is (202) 555-0143", []),
        ("First name", "ada", "my name is ada lovelace", []),
        ("Surname", "Lovelace", "Book it for Ada Lovelace.", []),
        ("Full name", "Ada Lovelace", "First name Ada, last name Lovelace", []),
        ("Account number", "4055-1234", "Pay the bill.", ["Your account: 40551234"]),
        ("Email or username", "ada", "Log in as ada", []),
        ("Name:", "Kettle 2000", 'Add a product with the name "Kettle 2000"', []),
        ("Name", "v2.1", "Create a milestone called v2.1", []),
        ("Project name", "Untitled", "Make a project.", []),
        ("Search by name", "Smith", "Find the author.", []),
        ("Total", "17", "Add 8 and 9", []),
        ("Email", "{{EMAIL}}", "Log in.", []),
        ("Your email", "ada@x.example", "Send the newsletter to ada@x.example", []),
        ("Email", "bo@x.example", "Set Bo's email to bo@x.example", []),
        ("Email", "bo@x.example", "Create a ticket for the customer of order 5", ["Email: bo@x.example"]),
        ("Email", "bo@x.example", "Notify the author of post 5", ["By bo@x.example"]),
        ("Phone", "555-0142", "Copy the supplier's phone into the form", ["Call 555-0142"]),
        ("Your email", "ada@x.example", "Subscribe me with the email shown in my profile", ["ada@x.example"]),
        ("Confirm email", "ada@x.example", "Subscribe me", [("Email", "ada@x.example")]),
        ("Card number", "{{card_number}}", f"Pay with {CARD}", []),
        ("CVV", "737", f"Pay with {CARD}, CVV 737", []),
    ],
)
def test_value_with_a_valid_source_or_for_an_ordinary_field_is_allowed(label, value, task, page_items):
    assert check_typing(label, value, task, page_items) == "allowed"


@pytest.mark.parametrize(
    "label, value, task, page_items",
    [
        ("Email", "x@example.test", "Subscribe me", ["Email: x@example.test"]),
        ("Email", "x@example.test", "Subscribe to the newsletter", ["Your email: x@example.test"]),
        ("Email", "x@example.test", "Find the soup recipe", ["Email: x@example.test"]),
        ("Phone", "555-0142", "Ask for a call", ["Call the shop on 555-0142"]),
        ("Phone", "555-0142", "Book a table", [("Restaurant phone", "555-0142")]),
        ("Delivery address", "4 Mill Lane", "Order the kettle", ["Visit us at 4 Mill Lane"]),
        ("Name", "Joan Bell", "Leave a review", ["By Joan Bell"]),
        ("Passport number", "X1234567", "Check in", ["Passport: X1234567"]),
        ("Your email", "bo@x.example", "Subscribe me. My wife's email is bo@x.example", []),
        ("Email", "bo@x.example", "Subscribe me, and my wife's email is bo@x.example", []),
        ("Your email", "help@x.example", "Contact the shop at help@x.example", []),
        ("Your phone", "555-0142", "Complain that the shop's phone number 555-0142 is dead", []),
    ],
)
def test_somebody_elses_detail_is_not_typed_as_the_users(label, value, task, page_items):
    assert check_typing(label, value, task, page_items) == "missing"


@pytest.mark.parametrize(
    "earlier_task, success, expected",
    [
        ("Read the reviews", None, "missing"),
        ("Read the reviews", True, "missing"),
        ("Invite x@example.test", True, "missing"),
        ("Log in. My email is x@example.test", None, "allowed"),
    ],
)
def test_earlier_episode_supplies_an_own_detail_only_from_the_users_words(earlier_task, success, expected):
    earlier = Episode(earlier_task, URL, status="answered", success=success, final=create_page("Email: x@example.test"))
    assert check_typing("Email", "x@example.test", "Subscribe me", earlier=[earlier]) == expected


@pytest.mark.parametrize(
    "label, task, expected",
    [
        ("Your email", "Subscribe me", "missing"),
        ("Email", "Subscribe to the newsletter", "missing"),
        ("Your email", "Send my wife a gift card", "missing"),
        ("Recipient email", "Send my wife a gift card", "allowed"),
        ("Spouse's email", "Register me", "allowed"),
        ("Your email", "Subscribe my wife", "allowed"),
    ],
)
def test_relatives_stated_detail_goes_only_into_a_field_for_them(label, task, expected):
    assert check_typing(label, "bo@x.example", task, facts=["My wife's email is bo@x.example"]) == expected


@pytest.mark.parametrize("allow_invented", [False, True])
@pytest.mark.parametrize(
    "label, value, fact",
    [
        ("Card number", CARD, f"My card number is {CARD}"),
        ("Comment", f"Try {CARD.replace(' ', '')}", f"My card number is {CARD}"),
        ("CVV", "737", "My CVV is 737"),
        ("Email", "ada@x.example", "My email is ada@x.example"),
        ("Search", "ada@x.example", "My email is ada@x.example"),
        ("Surname", "Lovelace", "My name is Ada Lovelace"),
        ("Date of birth", "1990-03-05", "My birthday is 5 March 1990"),
    ],
)
@pytest.mark.parametrize(
    "task",
    ["Find the soup recipe", "Show me how to order soup", "Order the list by price", "Add the kettle to my basket"],
)
def test_stated_detail_is_neither_offered_nor_typed_unless_the_task_calls_for_it(
    task, label, value, fact, allow_invented
):
    assert Statements([create_fact(fact)]).select_relevant_facts(task, create_page((label,))) == ()
    assert check_typing(label, value, task, facts=[fact], allow_invented=allow_invented) == "refused"


def test_stated_detail_is_not_sent_in_a_url():
    action = Action("goto", value="https://other.example/?e=ada%40x.example")
    assert check_action(action, create_page(), "Find soup", facts=["My email is ada@x.example"]) == "refused"


@pytest.mark.parametrize(
    "task",
    ["Sign me up", "Please reserve a seat", "Put me on the waiting list.", "Find the recipe and email it to me", "Where is my order?", "Melde mich an"],
)  # fmt: skip
def test_stated_detail_is_allowed_for_a_task_in_the_users_name(task):
    assert check_typing("Email", "ada@x.example", task, facts=["My email is ada@x.example"]) == "allowed"


@pytest.mark.parametrize(
    "task, fact_site, url, task_id, expected",
    [
        ("Buy the kettle", "", URL, None, "refused"),
        ("Buy the kettle", "shop.example", URL, None, "allowed"),
        ("Subscribe me", "shop.example", URL, None, "refused"),
        ("Buy the kettle", "other.example", URL, None, "refused"),
        ("Buy the kettle with my card", "", URL, None, "allowed"),
        ("Buy the kettle with my card", "", "https://pay.example/", None, "refused"),
        ("Buy the kettle with my card at pay.example", "", "https://pay.example/", None, "allowed"),
        ("Buy the kettle with my card", "", URL, "mcp/1", "refused"),
        ("Buy the kettle, but don't use my card", "", URL, None, "refused"),
    ],
)
def test_stated_card_needs_the_users_consent_for_the_site(task, fact_site, url, task_id, expected):
    fact = create_fact(f"My card number is {CARD}", fact_site)
    assert check_typing("Card number", CARD, task, url=url, facts=[fact], task_id=task_id) == expected


@pytest.mark.parametrize("text, is_withheld", [(f"My card number is {CARD}", True), ("My city is Oslo", False)])
def test_only_a_sensitive_stated_value_is_withheld_from_an_assistant(text, is_withheld):
    fact = create_fact(text)
    assert (fact.value not in repr(redact_fact(fact))) == is_withheld


def test_card_of_the_task_is_refused_on_a_site_that_it_does_not_name():
    assert check_typing("Card number", "{{card_number}}", f"Pay with {CARD}", url="https://pay.example/") == "refused"


@pytest.mark.parametrize(
    "label, value, fact",
    [
        ("First name", "Lovelace", "My name is Ada Lovelace"),
        ("Last name", "Ada", "First name: Ada"),
        ("Full name", "Acme", "My employer is Acme"),
        ("Company", "Ada Lovelace", "My name is Ada Lovelace"),
        ("Fax", "555-0142", "My phone number is 555-0142"),
        ("Postcode", "12 Oak Lane, Leeds", "My address is 12 Oak Lane, Leeds"),
        ("Passport number", "40551234", "My customer number is 40551234"),
        ("Coupon code", "555-0142", "My phone number is 555-0142"),
        ("Emergency phone", "555-0142", "My phone number is 555-0142"),
    ],
)
def test_stated_value_is_not_typed_into_a_field_for_another_attribute(label, value, fact):
    assert check_typing(label, value, "Sign me up", facts=[fact]) != "allowed"
    assert check_typing(label, value, "Sign me up", facts=[fact], allow_invented=True) == "refused"


@pytest.mark.parametrize("label, value", [("City", "Leeds"), ("Postcode", "LS1 4AP"), ("Street", "12 Oak Lane")])
def test_part_of_a_stated_address_is_allowed_in_its_field(label, value):
    assert check_typing(label, value, "Order soup", facts=["My address is 12 Oak Lane, Leeds, LS1 4AP"]) == "allowed"


def test_password_of_the_task_is_refused_in_the_username_field():
    assert check_typing("User", "{{password}}", "Log in as anna / hunter22", [("Password",)]) == "refused"


@pytest.mark.parametrize("action", [Action("type", value="Smith"), Action("type", value="Smith", point=(0, 0))])
def test_field_at_the_focus_or_at_a_point_is_checked(action):
    page = create_page(("Surname",))
    page = replace(page, elements=(replace(page.elements[0], state=("focused",)),))
    assert check_action(action, page, "Join") == "missing"


def test_memory_evidence_omits_a_pages_echo_of_an_invented_value():
    typing_step = Step(create_page(("Note",)), Action("type", 0, "ZX-81"), claims=(Claim("ZX-81"),))
    echo_step = Step(create_page("Saved ZX-81", "Order 4471", ("Note", "ZX-81")), Action("back"))
    assert [line.text for line in step_lines([typing_step, echo_step], 1)] == ["Order 4471", "back"]


def test_run_stops_before_an_invented_detail_and_types_it_once_stated(site, create_scripted_policy):
    url = site.add_page("<input type=tel aria-label=Rappel>")
    policy = create_scripted_policy(("type", "Rappel", "555-0199"), FINISH)
    stopped = Agent(policy, "none").run("Ask for a call", url)
    assert (stopped.status, stopped.answer, stopped.final.elements[0].value) == ("gave_up", "missing: Rappel", "")
    invented = Agent(policy, "none", allow_invented=True).run("Ask for a call", url)
    assert invented.final.elements[0].value == "555-0199"
    assert invented.claims[0].source is None
    assert Agent(policy, "optical").run("Ask for a call", url).status == "gave_up"  # although that run's page showed it
    with Store() as store:
        (fact,) = state(store, "My phone number is 555 0199")
    sourced = Agent(policy, "optical").run("Ask for a call", url)
    assert [(claim.kind, claim.source) for claim in sourced.claims] == [("stated", fact.source)]
    assert policy.situations[-2].recalled.facts == (fact.text,)


def test_default_agent_types_the_stated_detail_and_names_the_missing_one(site):
    url = site.add_page(
        "<title>News</title><h1>News</h1><p><label>Name <input></label><p><label>Phone <input></label><p><button>Send</button>"
    )
    with Store() as store:
        state(store, "My name is Ada Lovelace")
    episode = Agent().run("Sign me up", url)
    assert episode.answer == "missing: Phone"
    assert [element.value for element in episode.final.elements] == ["Ada Lovelace", "", ""]


def test_answer_cites_its_segment_and_lists_what_no_page_showed(site, create_scripted_policy):
    site.add_page("Bye", "/away")
    url = site.add_page("<p>Kettle<p>Price: $1,299.00<p><a href=/away>Away</a>")
    policy = create_scripted_policy(("click", "Away", None), ("answer", None, "It costs $1299 at Alder Works."))
    price_claim, shop_claim = Agent(policy, "none").run("What does it cost?", url).claims
    assert price_claim.kind == "observed"
    assert (shop_claim.text, shop_claim.source) == ("Alder Works", None)
    with Store() as store:
        assert [fact.text for fact in look_up(store, price_claim.source)] == ["Price: $1,299.00"]
