"""Twenty tasks on a real site that works offline: Python's documentation, from Debian's python3-doc.

They are model-written, have no experts, and are never trained on.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from memonaut.core.errors import InputError
from memonaut.envs.http_server import serve_directory
from memonaut.envs.task_metadata import PYDOCS, format_task_id
from memonaut.envs.tasks import LivePage, Suite, Task

DEBIAN_DOCS = Path("/usr/share/doc/python3/html")
# By name: the instruction, the start page, and a pattern for the final URL or the whole answer.
NAVIGATION_TASKS = {
    "open-tutorial": ("Open the tutorial.", "index", r"/tutorial/index\.html"),
    "open-glossary": ("Go to the glossary", "index", r"/glossary\.html"),
    "open-library": ("Take me to the Library Reference.", "index", r"/library/index\.html"),
    "open-modules": ("Show the list of all modules.", "index", r"/py-modindex\.html"),
    "open-faq": ("Open the FAQs, then the Programming FAQ.", "index", r"/faq/programming\.html"),
    "open-howto": ("Find the HOWTO on sorting.", "index", r"/howto/sorting\.html"),
    "open-next": ("Go to the next chapter.", "tutorial/appetite", r"/tutorial/interpreter\.html"),
    "open-functions": ("Open the page on built-in functions.", "library/index", r"/library/functions\.html"),
    "search-word": ("Search for itertools", "index", r"/search\.html\?q=itertools(&|$)"),
    "search-phrase": ('Search the docs for "context manager".', "index", r"/search\.html\?q=context\+manager(&|$)"),
    "search-from-page": ("Use the search box to look for deque.", "library/heapq", r"/search\.html\?q=deque(&|$)"),
    "search-and-open": ("Search for shutil and open that module's page.", "index", r"/library/shutil\.html"),
}
ANSWER_TASKS = {
    "read-version": ("In which version was the tomllib module new?", "library/tomllib", r"3\.11"),
    "read-source": ("Which file holds the source code of this module?", "library/colorsys", r"Lib/colorsys\.py"),
    "read-rfc": ("Which RFC specifies UUIDs?", "library/uuid", r"(RFC )?4122"),
    "read-pep": ("Which PEP originally specified zoneinfo?", "library/zoneinfo", r"(PEP )?615"),
    "read-module": ("Which module provides the data compression for gzip?", "library/gzip", r"zlib( module)?"),
    "read-alias": ("What is the heap queue algorithm also known as?", "library/heapq", r"priority queue( algorithm)?"),
    "find-version": ("In which version of Python was the secrets module added?", "index", r"3\.6"),
    "find-class": (
        "Which class does the graphlib module have for sorting?",
        "index",
        r"(graphlib\.)?TopologicalSorter",
    ),
}


@dataclass
class DocsTask(Task):
    """Succeeds if `expected_pattern` matches the final URL or, for a question, the whole answer."""

    expected_pattern: str = ""

    scored = True
    confined = True

    def check(self, page: LivePage, answer: str | None) -> bool | None:
        """Return whether the final URL or `answer` matches, or None before the agent answers."""
        if answer is None:
            return None
        if self.group in NAVIGATION_TASKS:
            return bool(re.search(self.expected_pattern, page.evaluate("() => location.href")))
        return bool(re.fullmatch(rf"\W*(the |python |version )?{self.expected_pattern}\W*", answer, re.IGNORECASE))


@contextmanager
def open_pydocs() -> Iterator[Suite]:
    """Serve Python's HTML documentation and yield the suite. Raises `InputError` if it is not installed."""
    if not (DEBIAN_DOCS / "index.html").exists():
        raise InputError(f"Python's HTML docs are not in {DEBIAN_DOCS}. Install the package python3-doc.")
    definitions = NAVIGATION_TASKS | ANSWER_TASKS
    with serve_directory(DEBIAN_DOCS) as origin:

        def create_task(name: str, seed: int) -> Task:
            instruction, start_page, expected_pattern = definitions[name]
            url = f"{origin}/{start_page}.html"
            return DocsTask(format_task_id(PYDOCS, name), instruction, url, name, expected_pattern)

        yield Suite(list(definitions), list(definitions), create_task, is_seeded=False)
