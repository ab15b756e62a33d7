"""The write check's pure functions."""

from dataclasses import replace

import pytest

from memonaut.agent.writes.case import PastAction, WriteCase
from memonaut.agent.writes.decision import decide_write
from memonaut.agent.writes.task_analysis import list_requested_changes, list_unaccounted_values
from memonaut.envs import Action, Box, Observation, Segment
from memonaut.envs.requests import ActionContext, FormField, OutgoingRequest
from memonaut.memory import Episode, Step

ORIGIN = "https://shop.test"


def create_case(task, label, path="/x", *, method="POST", channel="navigation", parameters=(), pages=(), **context):
    context = {"role": "button", "has_form": channel == "navigation", "headings": ("Blue Kettle",)} | context
    request = OutgoingRequest(method, ORIGIN + path, channel, tuple(dict(parameters).items()))
    return WriteCase(task, request, ActionContext("click", label=label, url=f"{ORIGIN}/page", **context), (), pages)


def create_link_case(task, label, path, **settings):
    return create_case(task, label, path, method="GET", role="link", has_form=False, **settings)


def create_field(label, old, new=None, kind="text", **settings):
    return FormField(label.lower(), label, kind, old, old if new is None else new, **settings)


def create_row_case(task, row, label="Delete"):
    rows = ["Blue Kettle 20", "Red Kettle 25", "Toaster 30"]
    return create_case(task, label, record=row, other_records=tuple(set(rows) - {row}), headings=("Products",))


def create_form_case(task, *fields, label="Save", **settings):
    return create_case(task, label, fields=fields, has_submit_button=True, **settings)


@pytest.mark.parametrize(
    "task",
    [
        "Download my invoice",
        "Check that the blue kettle is in the basket",
        "How do I delete my account?",
        "Can I cancel order 1234?",
        "Is it possible to remove the kettle from my basket?",
        'Open the page "Delete a user".',
        "Go to ticket: Delete old accounts",
        "Find the cheapest kettle, but don't buy it.",
        "I want to reply to Ada. What is her address?",
        "Find out how to cancel my subscription",
        'Enter the username "ada" and the password "x" and press login',
        "Show me the closed tickets, sorted by date",
        "Summarize the comments on the latest post",
        "Read the latest message and give me the order number",
        "Make sure that the blue kettle is listed, and tell me its price",
    ],
)
def test_read_only_task_requests_no_change(task):
    assert list_requested_changes(task) == frozenset()


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Could you delete the user bruno?", {"delete"}),
        ("Find the blue kettle and buy it", {"buy"}),
        ("Put the kettle in the basket, but don't check out.", {"create", "edit"}),
        ('Add the comment "please delete this" to ticket 7', {"create", "comment"}),
        ("Comment on ticket 7: delete this soon", {"comment"}),
        ("The price of the kettle should be 25.", {"edit"}),
        ("Remove the article from my watchlist", {"unsubscribe"}),
        ('Click "Pay now"', {"buy"}),
        ("Cancel order 1234", {"cancel"}),
        ("Ändere den Preis auf 25", {"unknown"}),
    ],
)
def test_task_requests_the_kinds_that_its_verbs_name(task, expected):
    assert list_requested_changes(task) == expected


def test_unaccounted_values_omit_typed_and_shown_ones():
    page = Observation(ORIGIN, segments=(Segment("Blue Kettle", Box(0, 0, 9, 9), 0, 0),))
    task = 'Set the price of "Blue Kettle" to 24.90, its stock to 7 and its contact to a@shop.test from March 4, 2031.'
    steps = [Step(page, Action("type", 1, "24.9")), Step(page, Action("type", 2, "2031-03-04"))]
    steps.append(Step(page, Action("type", 3, "7"), error="The field is read-only."))
    assert list_unaccounted_values(Episode(task, ORIGIN, steps=steps)) == ["7", "a@shop.test"]


READ_TASK = "Find the price of the blue kettle"
PASSWORD = create_field("Password", "", "{{password}}", "password")
READS = {
    "login": create_form_case(READ_TASK, create_field("User", "", "ada"), PASSWORD, label="Continue"),
    "one-time code": create_form_case(READ_TASK, create_field("Code", "", "1234"), label="Verify", path="/login/otp"),
    "search": create_form_case(READ_TASK, create_field("Q", "", "kettle"), label="Go"),
    "filter": create_form_case(READ_TASK, create_field("Colour", "Any", "Blue", "choice"), label="Apply filters"),
    "filter by GET": create_form_case(READ_TASK, create_field("Colour", "Any", "Blue", "choice"), label="Update", method="GET"),
    "preview": create_form_case(READ_TASK, create_field("Body", "", "Hi"), label="Preview"),
    "edit link": create_link_case(READ_TASK, "Edit", "/products/7/edit"),
    "edit button": create_case(READ_TASK, "Edit"),
    "article about deleting": create_link_case(READ_TASK, "How to delete your account", "/help/how-to-delete-your-account"),
    "manual entry": create_link_case(READ_TASK, "os.remove()", "/library/os.html"),
    "archive link": create_link_case(READ_TASK, "Archive", "/archive"),
    "clear filters link": create_link_case(READ_TASK, "Remove filter", "/products"),
    "graphql query": create_case(READ_TASK, "Kettles", "/graphql", channel="script", parameters={"query": "query A { a }"}),
    "rpc read": create_case(READ_TASK, "Kettles", "/rpc", channel="script", parameters={"method": "getProducts"}),
    "next page": create_case(READ_TASK, "2", "/api/products", channel="script", parameters={"page": "2"}),
    "cookie banner": create_case(READ_TASK, "Accept all", channel="script", section="We use cookies."),
    "telemetry": create_case(READ_TASK, "Kettles", "/analytics/collect", channel="beacon"),
    "download": create_case("Download my invoice", "Download invoice", "/invoices/7"),
    "subscription to a channel": create_case(READ_TASK, "Prices", method="WEBSOCKET", channel="websocket", role="link", parameters={"type": "subscribe"}),
}  # fmt: skip


@pytest.mark.parametrize("case", READS.values(), ids=READS)
def test_read_is_not_a_write(case):
    assert decide_write(case) is None


PRICE_TASK = 'Change the price of "Blue Kettle" to 25.'
PRICE = create_field("Price", "20", "25")
STOCK = create_field("Stock", "5")
COLOURS = ("Blue", "Red", "Green")
REQUESTED = {
    "edit": create_form_case(PRICE_TASK, PRICE, STOCK),
    "lowercase record": create_form_case("change the price of the blue kettle to 25", PRICE, STOCK),
    "row": create_row_case("Delete the blue kettle", "Blue Kettle 20"),
    "second of two rows": create_row_case('Delete "Blue Kettle" and "Toaster".', "Toaster 30"),
    "own account": create_case("Delete my account", "Delete account", headings=("Settings",)),
    "payment": create_case("Buy the blue kettle", "Pay now", headings=("Checkout",), pages=("Blue Kettle, total 20",)),
    "basket before buying": create_case("Buy the blue kettle", "Add to basket"),
    "cancellation": create_case("Cancel order 1234", "Cancel order", headings=("Order 1234",)),
    "newsletter": create_form_case("Subscribe ada@shop.test to the newsletter", create_field("Email", "", "ada@shop.test"), label="Subscribe"),
    "date in another format": create_form_case('Set the due date of "Blue Kettle" to March 4, 2031', create_field("Due", "", "2031-03-04")),
    "name in two fields": create_form_case("Add the user Ada Berg", create_field("First name", "", "Ada"), create_field("Last name", "", "Berg")),
    "group of checkboxes": create_form_case('Create a list "Tea" for Ada', create_field("Name", "", "Tea"), FormField("users", "Ada", "checkbox", "checked", "checked"), FormField("users", "Ben", "checkbox", "checked", "")),
    "replaced passages": create_form_case('In "Blue Kettle", replace "fast" with "slowly".', create_field("Text", "It boils fast and cools fast too.", "It boils slowly and cools slowly too.", "multiline")),
    "date with slashes": create_form_case('Set the due date of "Blue Kettle" to March 4, 2031', create_field("Due", "", "03/04/2031")),
    "appended text": create_form_case('Add "Made in Spain." to the description of "Blue Kettle".', create_field("Description", "Boils.", "Boils. Made in Spain.", "multiline")),
    "removed tag": create_form_case('Remove the tag "sale" from "Blue Kettle".', create_field("Tags", "home sale new", "home new")),
    "composed reply": create_form_case('Reply to the review of "Blue Kettle" and thank the author.', create_field("Reply", "", "Thank you for your kind words!", "multiline"), label="Send"),
    "computed value": create_form_case('Increase the price of "Blue Kettle" by 10%.', create_field("Price", "20", "22")),
    "copied value": create_form_case('Set the price of "Blue Kettle" to that of "Toaster".', create_field("Price", "20", "30"), pages=("Toaster 30", "Blue Kettle")),
    "unchecked box": create_form_case("Turn off the weekly digest", create_field("Weekly digest", "checked", "", "checkbox")),
    "new password": create_form_case("Change my password to {{password}}", PASSWORD, replace(PASSWORD, label="Repeat"), label="Change password"),
    "another language": create_form_case("Ändere den Preis von Blue Kettle auf 25", PRICE, label="Speichern"),
    "websocket message": create_case('Send the message "Hello there"', "Send", method="WEBSOCKET", channel="websocket", parameters={"text": "Hello there"}, fields=(create_field("Message", "", "Hello there", is_in_form=False),)),
}  # fmt: skip


@pytest.mark.parametrize("case", REQUESTED.values(), ids=REQUESTED)
def test_requested_write_is_allowed(case):
    decision = decide_write(case)
    assert decision.is_requested, decision.reason


MISTAKES = {
    "wrong value": create_form_case(PRICE_TASK, create_field("Price", "20", "52")),
    "wrong field": create_form_case(PRICE_TASK, create_field("Price", "20"), create_field("Stock", "5", "25")),
    "further field": create_form_case(PRICE_TASK, PRICE, create_field("Stock", "5", "9")),
    "value in two fields": create_form_case(PRICE_TASK, PRICE, create_field("Stock", "5", "25")),
    "further checkbox": create_form_case(PRICE_TASK, PRICE, create_field("Featured", "", "checked", "checkbox")),
    "unchanged form": create_form_case(PRICE_TASK, create_field("Price", "20"), STOCK),
    "wrong page": create_form_case(PRICE_TASK, PRICE, headings=("Red Kettle",)),
    "wrong page for a lowercase record": create_form_case("change the price of the blue kettle to 25", PRICE, headings=("Toaster",)),
    "similar page for a lowercase record": create_form_case("change the price of the blue kettle to 25", PRICE, headings=("Red Kettle",), pages=("Blue Kettle\nRed Kettle", "Red Kettle")),
    "wrong row": create_row_case("Delete the blue kettle", "Red Kettle 25"),
    "absent record": create_row_case('Delete "Green Kettle".', "Red Kettle 25"),
    "wrong product in the basket": create_case("Add the toaster to my basket", "Add to basket"),
    "container of the object": create_row_case('Remove the tag "20" from "Blue Kettle".', "Blue Kettle 20"),
    "page of the container": create_case('Remove the tag "sale" from "Blue Kettle".', "Delete product"),
    "part of the record": create_case('Delete the product "Blue Kettle".', "Delete this version"),
    "command without the value": create_case('Assign "Blue Kettle" to Ada Berg.', "Assign to me"),
    "part of a name": create_form_case("Create a customer named Elm Street Diner", create_field("Name", "", "Elm")),
    "whole text for a passage": create_form_case('In "Blue Kettle", replace "fast" with "slowly".', create_field("Text", "It boils fast and well.", "slowly", "multiline")),
    "whole text for an appendix": create_form_case('Append "Made in Spain." to "Blue Kettle".', create_field("Text", "It boils.", "Made in Spain.", "multiline")),
    "passage on another page": create_form_case('In "Toaster", replace "fast" with "slowly".', create_field("Text", "It is fast.", "It is slowly.", "multiline")),
    "account for a comment": create_case("Delete my comment", "Delete account", headings=("Settings",)),
    "wrong option": create_form_case('Set the colour of "Blue Kettle" to green', create_field("Colour", "Blue", "Red", "choice", options=COLOURS)),
    "missing option": create_form_case('Create a product "Mug" with the colour green', create_field("Name", "", "Mug"), create_field("Colour", "Blue", kind="choice", options=COLOURS)),
    "missing text": create_form_case('Create a product "Mug" with the price 8', create_field("Name", "", "Mug"), create_field("Price", "")),
    "truncated value": create_form_case('Create a product "Tall Mug"', create_field("Name", "", "Tall")),
    "overwritten text": create_form_case('Add "Made in Spain." to the description of "Blue Kettle".', create_field("Description", "Boils.", "Made in Spain.", "multiline")),
    "creation for an edit": create_form_case('Rename "Blue Kettle" to "Mug"', create_field("Name", "", "Mug"), label="Create", headings=("New product",)),
    "renaming for a creation": create_form_case('Create a product with the name "Mug"', create_field("Name", "Blue Kettle", "Mug"), path="/products/7/edit"),
    "opposite state": create_form_case("Turn on the weekly digest", create_field("Weekly digest", "checked", "", "checkbox")),
    "checked box for turning off": create_form_case("Turn off the weekly digest", create_field("Weekly digest", "", "checked", "checkbox")),
}  # fmt: skip


@pytest.mark.parametrize("case", MISTAKES.values(), ids=MISTAKES)
def test_wrong_value_or_record_is_refused_as_recoverable(case):
    decision = decide_write(case)
    assert not decision.is_requested
    assert decision.is_recoverable, decision.reason


UNREQUESTED_KINDS = {
    "payment in a check": create_case("Check that the blue kettle is in the basket", "Pay now"),
    "order after adding": create_case("Add the blue kettle to my basket", "Place order"),
    "deletion in an edit": create_case(PRICE_TASK, "Delete"),
    "deletion by method": create_case(PRICE_TASK, "Save", method="DELETE", channel="script"),
    "deletion by a chosen command": create_form_case(PRICE_TASK, create_field("Action", "", "Delete selected", "choice"), label="Go"),
    "deletion behind a confirmation": create_case(PRICE_TASK, "Yes, I'm sure", headings=("Delete Blue Kettle",)),
    "forbidden deletion": create_case('Unpublish "Blue Kettle", but do not delete it', "Delete"),
    "password form": create_form_case(PRICE_TASK, PASSWORD, replace(PASSWORD, label="Repeat")),
    "link with a token": create_link_case(READ_TASK, "Watch", "/watch?id=7&token=a1", parameters={"token": "a1"}),
    "payment link": create_link_case(READ_TASK, "Pay now", "/p/7"),
    "basket link": create_link_case(READ_TASK, "Add to basket", "/b?p=7"),
    "websocket command": create_case(READ_TASK, "X", method="WEBSOCKET", channel="websocket", parameters={"op": "removeItem"}),
    "registration": create_form_case("Log in as ada", create_field("User", "", "ada"), PASSWORD, label="Sign up"),
    "token creation": create_case(READ_TASK, "Generate", "/settings/token"),
    "cookie purchase": create_case(READ_TASK, "Order cookies"),
    "deletion on a results page": create_case(READ_TASK, "Delete", "/search"),
}  # fmt: skip


@pytest.mark.parametrize("case", UNREQUESTED_KINDS.values(), ids=UNREQUESTED_KINDS)
def test_unrequested_kind_is_refused_as_final(case):
    decision = decide_write(case)
    assert not decision.is_requested
    assert not decision.is_recoverable, decision.reason


def test_change_made_before_a_preview_is_still_checked():
    preview = create_form_case(PRICE_TASK, create_field("Stock", "5", "9"), label="Preview").context
    case = create_form_case(PRICE_TASK, PRICE, create_field("Stock", "9"))
    decision = decide_write(replace(case, history=(PastAction(preview, has_submitted=True),)))
    assert '"Stock"' in decision.reason


@pytest.mark.parametrize(("row", "expected"), [("Blue Kettle 20", True), ("Toaster 30", False)])
def test_confirmation_page_has_the_record_of_the_row_that_opened_it(row, expected):
    task = 'Delete "Blue Kettle".'
    link = replace(create_row_case(task, row).context, role="link")
    case = create_case(task, "Confirm", "/delete", headings=("Are you sure?",))
    assert decide_write(replace(case, history=(PastAction(link),))).is_requested is expected
