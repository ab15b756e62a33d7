"""Runs the `python` examples of the README and the docs, with a stand-in for their site and a store with an episode."""

import ast
import inspect
import re
import runpy
from pathlib import Path

import pytest

from memonaut.envs import Action, Box, Observation, Segment
from memonaut.memory import Episode, Source, Step, Store
from memonaut.memory.episodes import AttendedWord

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{path.name}-{index}": code
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL))
}
EXPECTED_OUTPUTS = {
    "facts.md-0": "stated My phone number is 555-0142",
    "forgetting.md-0": "['Check the card']",
    "memory.md-0": "Card 4419 0021",
    "storage.md-0": "Check the card answered ['back', 'answer']",
}


@pytest.fixture
def stored_episode():
    """An episode in the home store, whose last step attended to a line of its first."""
    observation = Observation(
        "https://bank.test/", "Bank", segments=(Segment("Card 4419 0021", Box(0, 0, 9, 9), 0, 0),)
    )
    source = Source("card", 0, 0, "working", 0.9, attention=(AttendedWord(step=0, line=0, word=1, share=1.0),))
    steps = [Step(observation, Action("back")), Step(observation, Action("answer", value="done"), recalled=(source,))]
    with Store() as store:
        store.save(Episode("Check the card", observation.url, "card", status="answered", steps=steps))


def list_looped_print_lines(code):
    """Return the line numbers of the `print` calls in `code` that are inside a `for` statement."""
    loops = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.For)]
    calls = [node for loop in loops for node in ast.walk(loop) if isinstance(node, ast.Call)]
    return {call.lineno for call in calls if ast.unparse(call.func) == "print"}


@pytest.mark.parametrize("name", EXAMPLES | EXPECTED_OUTPUTS)
def test_example_runs_and_enters_its_loops(name, site, stored_episode, tmp_path, capsys):
    site.add_page("<title>Docs</title><form action=/search><input name=q aria-label='Quick search'></form>")
    site.add_page("<title>Search</title>Found 3 pages.", "/search")
    code = EXAMPLES[name].replace("http://127.0.0.1:8000", site.origin)
    (tmp_path / "example.py").write_text(code)
    executed_lines = set()

    def record_print(*values, **options):
        executed_lines.add(inspect.currentframe().f_back.f_lineno)
        print(*values, **options)

    runpy.run_path(str(tmp_path / "example.py"), init_globals={"print": record_print})
    assert list_looped_print_lines(code) <= executed_lines
    assert EXPECTED_OUTPUTS.get(name, "") in capsys.readouterr().out
    assert (("127.0.0.1", "/search?q=zipfile") in site.requests) == ("zipfile" in code)
