"""Initialise the tracker in the working directory with the seed data, given as JSON on standard input."""

import json
import sys
from pathlib import Path

from roundup import instance
from roundup.date import Date, Interval
from roundup.password import Password

FIRST_ISSUE_DATE = Date("2026-02-02.09:30")


def create_issue(database, issue, date):
    """Create `issue` and its first message, dated `date`."""
    database.setCurrentUser(issue["creator"])
    content = f"{issue['description']}\nReported against build {issue['build']} in support case {issue['support_case']}"
    message_id = database.msg.create(content=content, author=database.getuid(), date=date)
    issue_id = database.issue.create(
        title=issue["title"],
        priority=issue["priority"],
        status=issue["status"],
        assignedto=issue["assignee"] and database.user.lookup(issue["assignee"]),
        keyword=[issue["keyword"]],
        messages=[message_id],
    )
    timestamp = date.serialise()
    database.sql("UPDATE _issue SET _creation = ?, _activity = ? WHERE id = ?", (timestamp, timestamp, issue_id))
    database.sql("UPDATE issue__journal SET date = ? WHERE nodeid = ?", (timestamp, issue_id))


def create_tracker(seed):
    """Create the database, and the users, keywords and issues in `seed`."""
    tracker = instance.open(str(Path.cwd()))
    administrator = seed["administrator"]
    tracker.init(Password(administrator.pop("password"), config=tracker.config))
    database = tracker.open("admin")
    database.user.set("1", **administrator)
    for user in seed["users"]:
        password = Password(user.pop("password"), config=tracker.config)
        database.user.create(**user, password=password, address=f"{user['username']}@example.com", roles="User")
    for keyword in sorted({issue["keyword"] for issue in seed["issues"]}):
        database.keyword.create(name=keyword)
    for index, issue in enumerate(seed["issues"]):
        create_issue(database, issue, FIRST_ISSUE_DATE + Interval(f"{3 * index}d"))
    database.commit()
    database.close()


create_tracker(json.load(sys.stdin))
