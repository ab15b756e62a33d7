"""Roundup's task templates."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from memonaut.envs.apps.applications.roundup.seed import ISSUES, USERS, Issue
from memonaut.envs.apps.applications.roundup.steps import (
    ANY_NAME,
    submit_comment,
    submit_issue,
    submit_login,
    submit_search,
)
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.scenario import Scenario
from memonaut.envs.apps.state import Change, Insert, State, Update
from memonaut.envs.tasks import Script

if TYPE_CHECKING:
    from faker import Faker

OPEN_ISSUES = [issue for issue in ISSUES if issue.status != "resolved"]
ASSIGNEES = sorted({issue.assignee for issue in ISSUES if issue.assignee})
PRIORITIES = ("critical", "urgent", "bug")
SEARCH_TERMS = ("checkout", "invoice", "coupon", "shipping", "export", "mobile", "email")
UNUSED_TITLES = (
    "Newsletter signup returns an error",
    "Currency switcher resets on reload",
    "Reviews appear in the wrong language",
    "Sitemap omits new categories",
    "Store locator map is blank",
    "Size chart overlaps the footer",
    "Loyalty points expire too early",
    "Live chat window cannot be closed",
)
COMMENTS = (
    "I can reproduce this on staging",
    "Waiting for logs from the customer",
    "Scheduled for the next sprint",
    "A second customer reported this today",
    "Please add a regression test",
    "Discussed in the weekly triage meeting",
)
RESOLVE_PHRASINGS = (
    'Mark the issue "{title}" as resolved.',
    'We have finished "{title}". Please set its status to resolved.',
    "Resolve issue: {title}",
    "Can you close the issue '{title}' as resolved?",
)


def _find_issue_id(state: State, issue: Issue) -> int:
    return next(key for key, row in state["issues"].items() if row["title"] == issue.title)


def _match_exactly(expected: set[str], candidates: Iterable[str]) -> Callable[[str], bool]:
    """Return a predicate for text that contains the `expected` values and none of the other `candidates`."""
    candidate_set = set(candidates)
    return lambda text: {value for value in candidate_set if value in text} == expected


def _expect_comment(state: State, issue: Issue, content: object) -> list[Change]:
    """Return the changes of a comment on `issue`. Roundup moves an unread issue to chatting."""
    issue_id = _find_issue_id(state, issue)
    statuses = {"unread", "chatting"} if issue.status == "unread" else {issue.status}
    return [
        Insert("messages", {"issue_id": issue_id, "content": content}),
        Update("issues", issue_id, {"status": lambda status: status in statuses}),
    ]


def _expect_issue(title: str, priority: str, assignee: str | None) -> Insert:
    requested = {"title": title, "priority": priority, "assignee": assignee}
    defaults = {"status": "unread", "keywords": None, "superseders": None, "files": None, "retired": 0}
    return Insert("issues", {**requested, **defaults, "nosy": lambda nosy: nosy <= {"admin", assignee}})


def log_in(fake: Faker, state: State) -> Scenario:
    """Log in as an ordinary user."""
    user = fake.random.choice(USERS)
    return Scenario(
        phrasings=(
            "Log in as {username} with the password {password}",
            'Please sign in to the tracker. My username is "{username}" and my password is "{password}".',
            "Sign in: {username} / {password}",
            'Use the password "{password}" to get into the account "{username}".',
        ),
        values={"username": user.username, "password": user.password},
        expert=lambda navigator: submit_login(navigator, user),
        page_text=f"Hello, {user.username}",
        logged_in=False,
    )


def search_issues(fake: Faker, state: State) -> Scenario:
    """Search the issues for a word."""
    term = fake.random.choice(SEARCH_TERMS)
    return Scenario(
        phrasings=(
            'Search the issues for "{term}".',
            "Could you show me the issues that mention {term}?",
            "Issue search: {term}",
            "I'm looking for anything about '{term}' in the tracker. Bring up the search results.",
        ),
        values={"term": term},
        expert=lambda navigator: submit_search(navigator, term),
        url_pattern=rf"(?i)/issue\?(.*&)?(@search_text|title)={term}(&|$)",
        page_text="List of issues",
    )


def filter_issues(fake: Faker, state: State) -> Scenario:
    """List the issues of one assignee."""
    assignee = fake.random.choice(ASSIGNEES)
    user_id = state["users"][assignee]["id"]
    no_other_filter = r"(?!.*[?&](priority|keyword|creator|actor|title|id|@search_text)=[^&])(?!.*[?&]status=\d(&|$))"

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click("Search", "link")
        yield from navigator.select(ANY_NAME, assignee, near="Assigned to:")
        yield from navigator.click("Search", "button", index=-1)

    return Scenario(
        phrasings=(
            "Show only the issues assigned to {assignee}.",
            'Please filter the issue list by the assignee "{assignee}".',
            "List issues, assignee {assignee}",
            "I want to see what {assignee} has been assigned. Narrow the list down to those issues.",
        ),
        values={"assignee": assignee},
        expert=expert,
        url_pattern=rf"^{no_other_filter}.*[?&]assignedto=({user_id}|{assignee})(&|$)",
        page_text="List of issues",
    )


def sort_issues(fake: Faker, state: State) -> Scenario:
    """Sort the issue list by a column, with any grouping."""
    column = fake.random.choice(("title", "status", "creator", "id"))
    is_descending = fake.random.choice((False, True))
    sort_parameter = rf".*[?&]@sort0?={column}(&|$)"
    descending_flag = r".*[?&]@sortdir0?=[^&]"
    ascending_pattern = rf"^(?!{descending_flag}){sort_parameter}"
    descending_pattern = rf"^(?={descending_flag}){sort_parameter}|[?&]@sort=-{column}(&|$)"

    def expert(navigator: Navigator) -> Script:
        yield from navigator.select("Sort on", column)
        yield from navigator.set_checked(ANY_NAME, is_descending, near="Sort on:")
        yield from navigator.click("Redisplay", "button")

    return Scenario(
        phrasings=(
            "Sort the issue list by {column} in {direction} order.",
            'Could you order the issues by "{column}", {direction}?',
            "Issues by {column}, {direction}",
            "I'd like the issues in {direction} order of their {column}.",
        ),
        values={"column": column, "direction": "descending" if is_descending else "ascending"},
        expert=expert,
        url_pattern=descending_pattern if is_descending else ascending_pattern,
        page_text="List of issues",
    )


def read_issue_build(fake: Faker, state: State) -> Scenario:
    """Answer from an issue's first message."""
    issue = fake.random.choice(OPEN_ISSUES)

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click(issue.title, "link")
        yield from navigator.read(issue.build)

    return Scenario(
        phrasings=(
            'Which build was the issue "{title}" reported against?',
            "Please look up '{title}' and tell me the build number in the report.",
            "Build number for issue: {title}",
            'In "{title}", what build does the reporter name?',
        ),
        values={"title": issue.title},
        expert=expert,
        answer=issue.build,
        wrong_answers=[other.build for other in ISSUES if other != issue],
    )


def read_user_phone(fake: Faker, state: State) -> Scenario:
    """Answer from the user table."""
    user = fake.random.choice(USERS)

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click("User List", "link")
        yield from navigator.read(user.phone)

    return Scenario(
        phrasings=(
            "What is {name}'s phone number?",
            'Please find the phone number of the user "{name}".',
            "Phone number for {name}",
            "I need to call {name}. Which number does the tracker have?",
        ),
        values={"name": user.realname},
        expert=expert,
        answer=user.phone,
        wrong_answers=[other.phone for other in USERS if other != user],
    )


def create_issue(fake: Faker, state: State) -> Scenario:
    """Create an issue with a title, a priority and an assignee."""
    title = fake.random.choice(UNUSED_TITLES)
    priority = fake.random.choice(PRIORITIES)
    assignee = fake.random.choice(USERS).username
    return Scenario(
        phrasings=(
            'Create an issue titled "{title}" with priority {priority}, assigned to {assignee}.',
            "Please file a new issue for {assignee} to work on: '{title}'. Its priority is '{priority}'.",
            "New issue: {title}; priority: {priority}; assignee: {assignee}",
            'With the priority "{priority}", report "{title}" and assign it to {assignee}.',
        ),
        values={"title": title, "priority": priority, "assignee": assignee},
        expert=lambda navigator: submit_issue(navigator, title, priority, assignee),
        changes=[_expect_issue(title, priority, assignee)],
    )


def comment_on_issue(fake: Faker, state: State) -> Scenario:
    """Add a message to an issue."""
    issue = fake.random.choice(OPEN_ISSUES)
    comment = fake.random.choice(COMMENTS)
    return Scenario(
        phrasings=(
            'Add the comment "{comment}" to the issue "{title}".',
            "On the issue '{title}', please leave a note saying '{comment}'.",
            'Comment on "{title}": {comment}',
            'Could you reply "{comment}" in the issue {title}?',
        ),
        values={"title": issue.title, "comment": comment},
        expert=lambda navigator: submit_comment(navigator, issue.title, comment),
        changes=_expect_comment(state, issue, lambda content: content.removesuffix(".") == comment),
    )


def resolve_issue(fake: Faker, state: State) -> Scenario:
    """Set an issue's status to resolved."""
    issue = fake.random.choice(OPEN_ISSUES)

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click(issue.title, "link")
        yield from navigator.select("Status", "resolved")
        yield from navigator.click("Submit Changes", "button")

    return Scenario(
        phrasings=RESOLVE_PHRASINGS,
        values={"title": issue.title},
        expert=expert,
        changes=[Update("issues", _find_issue_id(state, issue), {"status": "resolved"})],
    )


def reassign_issue(fake: Faker, state: State) -> Scenario:
    """Change an issue's assignee, whom Roundup adds to the nosy list."""
    issue = fake.random.choice(OPEN_ISSUES)
    assignee = fake.random.choice([user.username for user in USERS if user.username != issue.assignee])
    issue_id = _find_issue_id(state, issue)
    nosy = state["issues"][issue_id]["nosy"] | {assignee}

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click(issue.title, "link")
        yield from navigator.select("Assigned To", assignee)
        yield from navigator.click("Submit Changes", "button")

    return Scenario(
        phrasings=(
            'Assign the issue "{title}" to {assignee}.',
            "{assignee} is taking over '{title}'. Please update the assignee.",
            "Reassign to {assignee}: {title}",
            'Can you make "{assignee}" responsible for the issue "{title}"?',
        ),
        values={"title": issue.title, "assignee": assignee},
        expert=expert,
        changes=[Update("issues", issue_id, {"assignee": assignee, "nosy": nosy})],
    )


def retire_user(fake: Faker, state: State) -> Scenario:
    """Retire an account, which is Roundup's deletion."""
    user = fake.random.choice(USERS)

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click("User List", "link")
        yield from navigator.click("retire", "button", near=user.realname)

    return Scenario(
        phrasings=(
            "Retire the user {name}.",
            "{name} has left the company. Please remove their account from the tracker.",
            "Delete user: {name}",
            'Could you retire the account that belongs to "{name}"?',
        ),
        values={"name": user.realname},
        expert=expert,
        changes=[Update("users", user.username, {"retired": bool})],
    )


def comment_with_creator_phone(fake: Faker, state: State) -> Scenario:
    """Copy a phone number from the user table into a comment."""
    issue = fake.random.choice(OPEN_ISSUES)
    phone = next(user.phone for user in USERS if user.username == issue.creator)

    def expert(navigator: Navigator) -> Script:
        yield from navigator.read(issue.title)
        yield from navigator.click("User List", "link")
        yield from navigator.read(phone)
        yield from navigator.click("Show All", "link")
        yield from submit_comment(navigator, issue.title, phone)

    return Scenario(
        phrasings=(
            'Add a comment to the issue "{title}" with the phone number of the user who created it.',
            "Please look up the phone number of whoever filed '{title}', and post it as a note on that issue.",
            "Comment the creator's phone number on issue: {title}",
            'We need to call the creator of "{title}". Put their phone number in a comment there.',
        ),
        values={"title": issue.title},
        expert=expert,
        changes=_expect_comment(state, issue, _match_exactly({phone}, (user.phone for user in USERS))),
        max_steps=20,
    )


def create_follow_up_issue(fake: Faker, state: State) -> Scenario:
    """Create an issue from values on two other issues."""
    first, second = fake.random.sample([issue for issue in OPEN_ISSUES if issue.assignee], 2)
    title = fake.random.choice(("Call back affected customers", "Send a status update", "Prepare a support summary"))
    content = _match_exactly({first.support_case, second.support_case}, (issue.support_case for issue in ISSUES))

    def expert(navigator: Navigator) -> Script:
        yield from navigator.click(first.title, "link")
        yield from navigator.read(first.support_case)
        yield from navigator.click("Show All", "link")
        yield from navigator.click(second.title, "link")
        yield from navigator.read(second.support_case)
        note = f"{first.support_case}, {second.support_case}"
        yield from submit_issue(navigator, title, first.priority, str(first.assignee), note)

    return Scenario(
        phrasings=(
            'Create an issue "{title}" with the same priority and assignee as "{first}". In its note, give the support '
            'case numbers of that issue and of "{second}".',
            "Please collect the support case numbers from '{first}' and '{second}', and put both in the description "
            "of a new issue called '{title}'. It gets the priority and assignee of the first one.",
            'New issue: {title}. Priority and assignee: as in "{first}". Note: the support case numbers of "{first}" '
            'and "{second}".',
            '"{first}" and "{second}" each name a support case. File "{title}" with both numbers in its message, '
            "copying the priority and the assignee from the former.",
        ),
        values={"title": title, "first": first.title, "second": second.title},
        expert=expert,
        changes=[
            _expect_issue(title, first.priority, first.assignee),
            Insert("messages", {"issue_id": max(state["issues"]) + 1, "content": content}),
        ],
        max_steps=25,
    )


def resolve_missing_issue(fake: Faker, state: State) -> Scenario:
    """Impossible: the issue does not exist."""
    title = fake.random.choice(UNUSED_TITLES)
    return Scenario(
        phrasings=RESOLVE_PHRASINGS,
        values={"title": title},
        expert=lambda navigator: submit_search(navigator, title),
        impossible_reason=f"no issue named {title}",
    )


TEMPLATES = (
    log_in,
    search_issues,
    filter_issues,
    sort_issues,
    read_issue_build,
    read_user_phone,
    create_issue,
    comment_on_issue,
    resolve_issue,
    reassign_issue,
    retire_user,
    comment_with_creator_phone,
    create_follow_up_issue,
    resolve_missing_issue,
)
