import json
import sys
from dataclasses import dataclass

import pytest

from memonaut.agent import Agent
from memonaut.cli.evaluate import format_summary
from memonaut.cli.main import main
from memonaut.envs import Action, InputError, Task
from memonaut.eval import evaluate
from memonaut.eval.execution import result_writer
from memonaut.eval.results.run_directory import read_results
from memonaut.memory import Store

PAGE = "<button>Next</button><button onclick=\"document.title = 'saved'\">Save</button>"
IMPORT = "from memonaut.envs import Task\n"
VALID_TASK = "Task('a', 'Look', 'http://127.0.0.1:8000/')"


class Save(Task):
    def check(self, page, answer):
        return answer is not None and page.evaluate("() => document.title") == "saved"


def test_task_list_is_scored_by_application_and_resumes(site, tmp_path, create_scripted_policy):
    policy = create_scripted_policy(("click", "Next", None), ("click", "Save", None), ("answer", None, "done"))
    broken_url = site.add_page("<button>Next</button><button>Save</button>", "/broken")
    tasks = [
        Save("works", "Save", site.add_page(PAGE), "shop.save"),
        Save("broken", "Save", broken_url, "shop.broken"),
        Save("limited", "Save", site.add_page(PAGE), "wiki.save"),
    ]
    tasks[2].max_steps = 1
    assert evaluate(tasks, tmp_path, Agent(policy, "none"), only=["shop"])["episodes"] == 2
    summary = evaluate(tasks, tmp_path, Agent(policy, "none"))
    outcomes = {name: (result.status, result.success) for name, result in read_results(tmp_path).items()}
    assert outcomes == {"works": ("answered", True), "broken": ("answered", False), "limited": ("max_steps", False)}
    assert len(policy.situations) == 7
    assert summary["false_answer_rate"] == 1 / 3
    assert summary["false_answer_ci95"] == [0.0615, 0.7923]
    assert {name: row["success_rate"] for name, row in summary["applications"].items()} == {"shop": 0.5, "wiki": 0}
    assert "answered but failed 50.0%" in next(
        line for line in format_summary(summary, "") if line.startswith("  shop")
    )
    assert "\nshop.*,none,2,1,1" in (tmp_path / "table.csv").read_text()
    assert "shop.*" in (tmp_path / "report.html").read_text()
    tasks[0].instruction = "Delete"
    with pytest.raises(InputError, match="other tasks or settings"):
        evaluate(tasks, tmp_path, Agent(policy, "none"))


@pytest.mark.parametrize(
    "attributes, expected", [({}, None), ({"scored": True}, False), ({"fails_early": True}, False)]
)
def test_false_before_the_last_step_is_final_only_if_the_task_fails_early(attributes, expected):
    task = type("Custom", (Task,), {"check": lambda *_: False, **attributes})("a", "Look", "about:blank")
    assert task.score_step(None, Action("click", 1)) is expected
    assert task.score_step(None, Action("answer", value="done")) is False


def test_exception_in_setup_or_check_is_the_tasks_error(site, tmp_path, create_scripted_policy):
    class BadSetup(Save):
        def setup(self):
            sys.exit("no database")

    class BadCheck(Task):
        def check(self, page, answer):
            raise KeyError("row")

    url = site.add_page(PAGE)
    tasks = [BadSetup("setup", "Save", url), BadCheck("check", "Save", url), Save("valid", "Save", url)]
    policy = create_scripted_policy(("click", "Save", None), ("answer", None, "done"))
    summary = evaluate(tasks, tmp_path, Agent(policy, "none"), retries=0)
    assert (summary["successes"], summary["failures"], summary["errors"]) == (1, 0, 2)
    results = read_results(tmp_path)
    assert results["setup"].error == "BadSetup.setup raised SystemExit: no database"
    assert results["check"].error == "BadCheck.check raised KeyError: 'row'"


def test_command_runs_a_python_file_with_arms_and_a_sibling_module(site, tmp_path, server, monkeypatch, capsys):
    server.replies = ['{"action": "answer", "value": "7"}']
    (tmp_path / "suite_settings.py").write_text(f"URL = {site.add_page('7')!r}")
    (tmp_path / "suite.py").write_text(
        f"{IMPORT}from dataclasses import dataclass\nfrom suite_settings import URL\nEXPECTED = '7'\n"
        "@dataclass\nclass Count(Task):\n    max_steps: int = 3\n"
        "    def check(self, page, answer):\n        return answer == EXPECTED\n"
        "TASKS = [Count('a', 'Count', URL, 'shop.count', max_steps=2), Count('b', 'Count', URL)]\n"
    )
    arguments = ["eval", str(tmp_path / "suite.py"), "--out", str(tmp_path / "out"), "--policy", server.url]
    monkeypatch.setattr(sys, "argv", ["memonaut", *arguments, "--memory", "none,replay", "--only", "a", "--json"])
    main()
    summary = json.loads(capsys.readouterr().out)
    assert [arm["successes"] for arm in summary["arms"].values()] == [1, 1]
    assert summary["against"]["replay"]["applications"]["shop"]["count"] == 1


@pytest.mark.parametrize(
    "code, message",
    [
        ("tasks = []", "does not define TASKS"),
        ("TASKS = []", "TASKS is empty"),
        (f"TASKS = {VALID_TASK}", "must be a list of Task objects, got Task"),
        ("TASKS = [{}]", r"TASKS\[0\] must be a memonaut.envs.Task, got dict"),
        ("TASKS = [Task]", "Give an instance"),
        (f"TASKS = [{VALID_TASK}] * 2", r"TASKS\[1\] has the id 'a', as item 0"),
        ("TASKS = [Task(1, 'Look', 'about:blank')]", "id must be a str, got int"),
        ("TASKS = [Task('a', 'Look', 'shop')]", "'shop' is not a URL"),
        (f"TASKS = [{VALID_TASK}]\nTASKS[0].max_steps = 0", "max_steps must be an int of at least 1, got 0"),
        ("1 / 0", "line 2, raised ZeroDivisionError"),
        ("TASKS = [", "raised SyntaxError.*line 2"),
    ],
)
def test_invalid_python_file_is_rejected_before_any_output(tmp_path, code, message):
    (tmp_path / "suite.py").write_text(IMPORT + code)
    with pytest.raises(InputError, match=message):
        evaluate(tmp_path / "suite.py", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_tasks_on_one_origin_never_overlap_from_setup_to_verdict(site, tmp_path, create_scripted_policy):
    events = []

    class Reset(Task):
        def setup(self):
            events.append(self.id)

        def check(self, page, answer):
            events.append(self.id)
            return True

    class ReadOnly(Task):
        def prepare_page(self, page):
            events.append(self.id)
            return self.instruction

        check = Reset.check

    url = site.add_page("Hi")
    tasks = [Reset("a", "Look", url), Reset("b", "Look", site.other_origin), ReadOnly("c", "Look", url)]
    evaluate(tasks, tmp_path, Agent(create_scripted_policy(("answer", None, "done")), "none"), workers=3)
    assert events == list("aabbcc")


def test_demonstration_is_recorded_once_without_the_agents_limits(site, tmp_path, create_scripted_policy, monkeypatch):
    @dataclass
    class Demonstrated(Save):
        def earlier(self):
            return [Demonstrated("demonstration", "Press the buttons", self.url)]

        def expert(self, observe):
            for element in observe().elements:
                yield Action("click", element.id)
            yield Action("answer", value="done")

    published_ids = []
    monkeypatch.setattr(result_writer, "write_linked_page", lambda _, episode_id, __: published_ids.append(episode_id))
    policy = create_scripted_policy(("answer", None, "done"))
    tasks = [Demonstrated(name, f"Save {name}", site.add_page(PAGE)) for name in "ab"]
    evaluate(tasks, tmp_path, Agent(policy, "text", max_steps=1, approve=lambda action, _: action.kind == "answer"))
    with Store(tmp_path) as store:
        assert [header.success for header in store.headers() if header.task_id == "demonstration"] == [True]
    assert len(published_ids) == len(set(published_ids)) == 3
    assert all("Press the buttons" in " ".join(situation.recalled.lines) for situation in policy.situations)
