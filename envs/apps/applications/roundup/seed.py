"""The users and issues of an online shop's tracker."""

from typing import NamedTuple


class User(NamedTuple):
    """An account. The field names are those of Roundup's `user` class."""

    username: str
    realname: str
    organisation: str
    phone: str
    password: str


class Issue(NamedTuple):
    """An issue. Its first message is `description`, followed by a sentence with `build` and `support_case`."""

    title: str
    priority: str
    status: str
    creator: str
    assignee: str | None
    keyword: str
    build: str
    support_case: str
    description: str


ADMINISTRATOR = User("admin", "Dana Whitfield", "Operations", "555-0100", "granite-Otter-58")
USERS = (
    User("amara", "Amara Okafor", "Payments", "555-0142", "velvet-Comet-31"),
    User("bruno", "Bruno Keller", "Storefront", "555-0117", "copper-Finch-74"),
    User("chloe", "Chloe Martin", "Storefront", "555-0163", "willow-Tango-29"),
    User("deepak", "Deepak Rao", "Platform", "555-0128", "marble-Raven-66"),
    User("elena", "Elena Petrova", "Platform", "555-0185", "saffron-Lynx-47"),
    User("farid", "Farid Haddad", "Support", "555-0139", "timber-Heron-83"),
    User("greta", "Greta Lindqvist", "Support", "555-0171", "indigo-Maple-12"),
    User("hugo", "Hugo Martin", "Logistics", "555-0154", "pebble-Orbit-95"),
)
ISSUES = (
    Issue("Checkout fails with saved cards", "critical", "in-progress", "farid", "amara", "payments", "4.12.3",
          "SC-48213", "The payment step shows a blank page when a stored card is selected."),
    Issue("Checkout fails with gift cards", "urgent", "chatting", "greta", "amara", "payments", "4.11.8",
          "SC-47902", "A gift card with a partial balance is rejected."),
    Issue("Invoice PDF shows the wrong tax rate", "bug", "unread", "farid", "deepak", "billing", "4.10.2",
          "SC-46177", "Orders to Ireland use the rate of the previous year."),
    Issue("Password reset email never arrives", "urgent", "in-progress", "greta", "elena", "accounts", "4.12.1",
          "SC-48056", "Addresses with a plus sign receive nothing."),
    Issue("Product images load slowly on mobile", "bug", "chatting", "hugo", "bruno", "performance", "4.9.6",
          "SC-45381", "The gallery downloads full-size photos over cellular connections."),
    Issue("Add a dark theme", "wish", "deferred", "chloe", None, "design", "4.8.4",
          "SC-44019", "Several customers asked for a darker colour scheme."),
    Issue("Export orders as CSV", "feature", "unread", "hugo", "deepak", "reports", "4.11.2",
          "SC-47265", "The warehouse needs a daily file of open orders."),
    Issue("Export customers as CSV", "feature", "deferred", "greta", "elena", "reports", "4.10.7",
          "SC-46740", "Marketing copies the customer list by hand."),
    Issue("Coupon can be applied twice", "critical", "testing", "amara", "chloe", "payments", "4.12.5",
          "SC-48394", "Reloading the cart subtracts the discount again."),
    Issue("Shipping estimate ignores holidays", "bug", "need-eg", "farid", "hugo", "delivery", "4.9.1",
          "SC-45108", "Delivery is promised on days when the carrier is closed."),
    Issue("Shipping label prints sideways", "bug", "unread", "hugo", None, "delivery", "4.11.5",
          "SC-47533", "The thermal printer cuts off the barcode."),
    Issue("Wishlist loses items after logout", "bug", "in-progress", "greta", "chloe", "accounts", "4.10.9",
          "SC-46951", "Items that were added as a guest disappear."),
    Issue("Support two-factor authentication", "feature", "chatting", "elena", "deepak", "accounts", "4.8.7",
          "SC-44362", "Business customers require one-time codes."),
    Issue("Refund email has a broken link", "bug", "testing", "farid", "bruno", "billing", "4.12.2",
          "SC-48127", "The link to the order returns an error page."),
    Issue("Nightly backup times out", "urgent", "unread", "deepak", "elena", "performance", "4.11.9",
          "SC-47988", "The job stops after two hours."),
    Issue("Show stock levels on mobile", "wish", "unread", "bruno", None, "design", "4.9.3",
          "SC-45246", "Only the desktop layout says how many items are left."),
    Issue("Invoice numbers skip a value", "bug", "resolved", "amara", "deepak", "billing", "4.7.5",
          "SC-43420", "A cancelled order still consumes a number."),
    Issue("Coupon field is hidden on tablets", "bug", "resolved", "farid", "bruno", "design", "4.7.2",
          "SC-43075", "The summary panel covers the field."),
)  # fmt: skip
