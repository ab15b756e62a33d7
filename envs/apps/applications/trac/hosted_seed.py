"""Creates the Trac environment. Arguments: its directory, the seed file and the administrator's password."""

import secrets
import sys
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

from acct_mgr.pwhash import HtDigestHashMethod
from trac.env import Environment
from trac.perm import PermissionSystem
from trac.ticket.model import Component, Milestone, Ticket, Version
from trac.wiki.model import WikiPage

START_TIME = datetime(2025, 3, 3, 9, tzinfo=UTC)
TICKET_COLUMNS = ("summary", "type", "priority", "component", "milestone", "reporter", "owner", "resolution")
OPTIONS = [
    ("project", "name", "Harbor Booking"),
    ("project", "descr", "Scheduling for clinics and studios"),
    ("project", "footer", ""),
    ("header_logo", "src", "common/trac_banner.png"),
    ("header_logo", "alt", "Harbor Booking"),
    ("trac", "auto_preview_timeout", "0"),
    ("trac", "default_timezone", "UTC"),
    ("trac", "database", "sqlite:db/trac.db?journal_mode=DELETE&synchronous=OFF"),
    ("components", "trac.web.auth.loginmodule", "disabled"),
    ("components", "trac.admin.web_ui.pluginadminpanel", "disabled"),  # it executes uploaded code
    ("components", "trac.admin.web_ui.loggingadminpanel", "disabled"),  # it writes to any path
    ("components", "trac.versioncontrol.*", "disabled"),
    ("components", "tracopt.ticket.deleter.*", "enabled"),
    ("components", "acct_mgr.api.*", "enabled"),
    ("components", "acct_mgr.admin.useradminpanel", "enabled"),
    ("components", "acct_mgr.db.sessionstore", "enabled"),
    ("components", "acct_mgr.model.*", "enabled"),
    ("components", "acct_mgr.pwhash.htdigesthashmethod", "enabled"),
    ("components", "acct_mgr.web_ui.loginmodule", "enabled"),
    ("account-manager", "password_store", "SessionStore"),
    ("account-manager", "hash_method", "HtDigestHashMethod"),
    ("account-manager", "register_check", ""),
    ("account-manager", "cookie_refresh_pct", "0"),
    ("account-manager", "reset_password", "false"),
    ("account-manager", "verify_email", "false"),
]


def create_users(environment: Environment, users: list[list[str]], admin_password: str) -> None:
    """Register `users`, and give the administrator `admin_password`."""
    for user_name, full_name in users:
        password = admin_password if user_name == "admin" else secrets.token_hex()
        attributes = {
            "name": full_name,
            "email": f"{user_name}@harbor.example",
            "password": HtDigestHashMethod(environment).generate_hash(user_name, password),
        }
        environment.db_transaction("INSERT INTO session VALUES (%s, 1, 0)", (user_name,))
        for name, value in attributes.items():
            environment.db_transaction("INSERT INTO session_attribute VALUES (%s, 1, %s, %s)", (user_name, name, value))
    PermissionSystem(environment).grant_permission("admin", "TRAC_ADMIN")


def create_categories(environment: Environment, seed: dict) -> None:
    """Create the components, milestones and other ticket categories of `seed`."""
    for table in ("component", "milestone", "version"):
        environment.db_transaction(f"DELETE FROM {table}")
    for name, owner in seed["components"]:
        component = Component(environment)
        component.name = name
        component.owner = owner
        component.insert()
    for name, description in seed["milestones"]:
        milestone = Milestone(environment)
        milestone.name = name
        milestone.description = description
        milestone.insert()
    for name in seed["versions"]:
        version = Version(environment)
        version.name = name
        version.insert()


def create_tickets(environment: Environment, seed: dict) -> None:
    """Create the tickets of `seed`."""
    for index, (*values, description) in enumerate(seed["tickets"]):
        ticket = Ticket(environment)
        ticket.populate(dict(zip(TICKET_COLUMNS, values, strict=True)))
        ticket["description"] = description
        ticket["version"] = seed["versions"][index % len(seed["versions"])]
        ticket["status"] = "closed" if ticket["resolution"] else "assigned"
        ticket["keywords"] = ""
        ticket["cc"] = ""
        ticket.insert(START_TIME + timedelta(days=index))


def create_wiki(environment: Environment, seed: dict) -> None:
    """Create the wiki pages of `seed`."""
    lines = ["= Environments =", "||= Environment =||= Host =||= Build =||= Contact =||"]
    for name, row in seed["environments"].items():
        lines.append(f"|| {name} || {row['host']} || {row['build']} || {row['contact']} ||")
    for name, text in {**seed["wiki"], "Environments": "\n".join(lines)}.items():
        page = WikiPage(environment, name)
        page.text = text
        page.save("priya", "", START_TIME)


def main() -> None:
    """Fill the environment that the command line names with the seed data."""
    directory, seed_file, admin_password = sys.argv[1:]
    seed = tomllib.loads(Path(seed_file).read_text(encoding="utf-8"))
    environment = Environment(directory, create=True, options=OPTIONS)
    create_users(environment, seed["users"], admin_password)
    create_categories(environment, seed)
    create_tickets(environment, seed)
    create_wiki(environment, seed)
    environment.shutdown()


if __name__ == "__main__":
    main()
