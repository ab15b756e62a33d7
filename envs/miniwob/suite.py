"""MiniWoB++ pages as tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from memonaut.envs.http_server import serve_directory
from memonaut.envs.miniwob.experts import clicking, forms, inbox
from memonaut.envs.task_metadata import MINIWOB, format_task_id
from memonaut.envs.tasks import LivePage, Observe, Script, Suite, Task

# Importing the package would load Selenium.
HTML_DIRECTORY = Path(str(distribution("miniwob").locate_file("miniwob/html")))
START_SCRIPT = (files(__package__) / "start.js").read_text("utf-8")
EXPERTS = clicking.EXPERTS | forms.EXPERTS | inbox.EXPERTS
# The shipped policy's checkpoint is chosen on these. They have experts, and training leaves them out.
VALIDATION = (
    "click-checkboxes-transfer", "click-collapsible-2", "click-widget", "email-inbox-noscroll", "login-user-popup",
)  # fmt: skip
# Named before training, and used for neither training nor validation. They have no experts.
HELD_OUT_GROUPS = (
    "click-checkboxes-large", "click-menu-2", "click-tab-2-hard", "click-test-2", "copy-paste-2",
    "email-inbox-forward-nl-turk", "enter-text-dynamic", "multi-layouts", "navigate-tree", "read-table-2",
    "sign-agreement", "unicode-test",
)  # fmt: skip


@dataclass
class MiniwobTask(Task):
    """The episode of `seed` in the task type `group`. The page generates the instruction."""

    seed: int = 0

    scored = True
    confined = True
    viewport = (160, 210)

    def prepare_page(self, page: LivePage) -> str:
        """Start the seeded episode in `page`, and return its instruction."""
        self.instruction = page.evaluate(START_SCRIPT, self.seed)
        return self.instruction

    def check(self, page: LivePage, answer: str | None) -> bool | None:
        """Return whether `page` gave the full reward, as in MiniWoB++'s binary score, or None before it gives any."""
        reward = page.evaluate("() => window.WOB_DONE_GLOBAL ? WOB_RAW_REWARD_GLOBAL : null")
        return None if reward is None else reward == 1

    def expert(self, observe: Observe) -> Script:
        """Return the task type's script, which reads each page from `observe`. Raises `InputError` if it has none."""
        if self.group not in EXPERTS:
            return super().expert(observe)
        return EXPERTS[self.group](self.instruction, observe)


@contextmanager
def open_miniwob() -> Iterator[Suite]:
    """Serve the MiniWoB++ pages and yield the suite, whose groups are the task types."""
    with serve_directory(HTML_DIRECTORY) as origin:

        def create_task(group: str, seed: int) -> Task:
            return MiniwobTask(format_task_id(MINIWOB, group, seed), "", f"{origin}/miniwob/{group}.html", group, seed)

        groups = sorted(page.stem for page in HTML_DIRECTORY.glob("miniwob/*.html"))
        training_groups = sorted(EXPERTS.keys() - VALIDATION)
        yield Suite(
            groups, training_groups, create_task, {"all": groups, "validation": VALIDATION, "held-out": HELD_OUT_GROUPS}
        )
