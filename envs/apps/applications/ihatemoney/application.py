"""I Hate Money on SQLite: installation and state."""

import json
from pathlib import Path
from typing import override

from memonaut.envs.apps.application import Application, ServerCommand
from memonaut.envs.apps.applications.ihatemoney.seed import FLAT, MEMBERS, TRIP
from memonaut.envs.apps.applications.ihatemoney.steps import submit_login
from memonaut.envs.apps.applications.ihatemoney.templates import TEMPLATES
from memonaut.envs.apps.installation import get_python, install_python_packages, run_command
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.apps.state import State, query_state
from memonaut.envs.tasks import Script

PACKAGE_DIRECTORY = Path(__file__).parent
HOSTED_SCRIPT = PACKAGE_DIRECTORY / "hosted_application.py"
QUERIES = {
    "projects": "SELECT id, name, password, contact_email, logging_preference, default_currency FROM project",
    "members": "SELECT id, project_id, name, weight, activated FROM person",
    "bills": """
        SELECT bill.id, payer.project_id, date, what AS title, payer.name AS payer, round(amount, 2) AS amount,
            bill_type, coalesce(external_link, '') AS external_link,
            (SELECT group_concat(name) FROM billowers JOIN person ON person.id = person_id
                WHERE bill_id = bill.id) AS owers
        FROM bill LEFT JOIN person AS payer ON payer.id = payer_id""",
}


class IHateMoneyApplication(Application):
    """I Hate Money, licensed under a BSD-style licence. The default session has access to both projects."""

    name = "ihatemoney"
    version = "7.2.1"
    home_path = f"/{FLAT.identifier}/"
    templates = TEMPLATES

    @override
    def install(self, software_directory: Path) -> None:
        install_python_packages(software_directory, PACKAGE_DIRECTORY / "requirements.txt")

    @override
    def create_data(self, software_directory: Path, data_directory: Path) -> None:
        seed = json.dumps({"members": MEMBERS, "projects": [FLAT, TRIP]})
        run_command([get_python(software_directory), HOSTED_SCRIPT, "seed"], data_directory, standard_input=seed)

    @override
    def build_command(self, software_directory: Path, data_directory: Path, port: int) -> ServerCommand:
        return ServerCommand([get_python(software_directory), HOSTED_SCRIPT, "serve", str(port)])

    @override
    def read_state(self, software_directory: Path, data_directory: Path) -> State:
        state = query_state(data_directory / "budget.db", QUERIES)
        for bill in state["bills"].values():
            bill["owers"] = set(bill["owers"].split(",")) if bill["owers"] else set()
        return state

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from submit_login(navigator, FLAT)
        yield from navigator.click("#! money?", "link")
        yield from submit_login(navigator, TRIP)
