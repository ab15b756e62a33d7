"""Run I Hate Money on the database in the working directory.

`seed` creates the projects that standard input gives as JSON. `serve PORT` listens on that loopback port.
"""

import json
import sys
from datetime import date
from pathlib import Path

from ihatemoney.models import Bill, Person, Project, db
from ihatemoney.run import create_app
from ihatemoney.utils import generate_password_hash

CURRENCY = "XXX"  # no currency, so that exchange rates are never requested


class Settings:
    """The differences from the default configuration."""

    SQLALCHEMY_DATABASE_URI = f"sqlite:///{Path('budget.db').resolve()}"
    SECRET_KEY = "memonaut-apps-suite"
    SESSION_COOKIE_SECURE = False
    PASSWORD_HASH_METHOD = "pbkdf2:sha256:1000"
    ACTIVATE_DEMO_PROJECT = False
    MAIL_SUPPRESS_SEND = True
    RATELIMIT_ENABLED = False


def create_project(member_names, identifier, name, password, bills):
    """Create one project with its participants and `bills`."""
    project = Project(
        id=identifier,
        name=name,
        password=generate_password_hash(password),
        contact_email=f"{identifier}@example.com",
        default_currency=CURRENCY,
    )
    members = {member_name: Person(name=member_name, project=project) for member_name in member_names}
    db.session.add_all([project, *members.values()])
    db.session.commit()
    for iso_date, title, payer, amount, owers in bills:
        bill = Bill(
            amount=float(amount),
            date=date.fromisoformat(iso_date),
            original_currency=CURRENCY,
            payer_id=members[payer].id,
            owers=[members[ower] for ower in owers],
            project_default_currency=CURRENCY,
            what=title,
        )
        bill.creation_date = bill.date
        db.session.add(bill)
        db.session.commit()


application = create_app(Settings, instance_path=str(Path.cwd()))
if sys.argv[1] == "seed":
    seed = json.load(sys.stdin)
    with application.app_context():
        for project_fields in seed["projects"]:
            create_project(seed["members"], *project_fields)
else:
    application.run("127.0.0.1", int(sys.argv[2]), debug=False, load_dotenv=False)
