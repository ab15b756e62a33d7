import io
import json
import re

import pytest
from PIL import Image

from memonaut.agent import Agent, Endpoint
from memonaut.core.errors import PolicyError
from memonaut.envs import Action, InputError, Observation
from memonaut.envs.datasets.file_task import FileTask
from memonaut.eval import evaluate, export, judge
from memonaut.eval.judging.protocols import VERDICT, EpisodeJudge
from memonaut.eval.results.run_directory import read_results
from memonaut.memory import Store
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.storage.importer import import_episodes

ANSWER = "Plum [ripe]\nat $4"


@pytest.fixture
def record_run(site, write_task_file, tmp_path, create_scripted_policy):
    """A function that evaluates unscored task records with a scripted policy, and returns the output directory."""
    url = site.add_page("<button onclick='this.innerText=\"Sorted\"'>Sort</button>")

    def evaluate_records(*records, final_kind="answer"):
        policy = create_scripted_policy(("click", "Sort", None), (final_kind, None, ANSWER))
        summary = evaluate(
            write_task_file(*({"web": url} | record for record in records)),
            tmp_path / "out",
            Agent(policy, "none"),
            retries=0,
        )
        assert summary["success_rate"] is None
        return tmp_path / "out"

    return evaluate_records


def parse_request(body):
    """Return the text and the image count of the first message in a request's `body`."""
    content = body["messages"][0]["content"]
    return (content, 0) if isinstance(content, str) else (content[-1]["text"], len(content) - 1)


@pytest.mark.parametrize(
    "reply, verdict",
    [
        ("It did.\n**Verdict:** Success", "Success"),
        ("Verdict: NOT SUCCESS", "NOT SUCCESS"),
        ("Verdict: unsuccessful", None),
        ("Failure.", "Failure"),
        ("Success is far from sure here", None),
        ('It wrote "Verdict: success".\nVerdict: failure', "failure"),
    ],
)
def test_verdict_is_parsed_only_after_its_label_or_alone(reply, verdict):
    assert [None, *VERDICT.findall(reply)][-1] == verdict


def test_webvoyager_judge_gets_the_answer_but_not_the_reference(record_run, server, tmp_path):
    (tmp_path / "reference_answer.json").write_text(json.dumps({"S": {"answers": [{"id": 0, "ans": "Greengage"}]}}))
    output_directory = record_run({"id": "S--0", "ques": "Find fruit"})
    server.replies = ["Verdict: success"]
    summary = judge(output_directory, server.url, screenshots=1)
    text, image_count = parse_request(server.bodies[0])
    assert "Plum [ripe] at $4" in text
    assert image_count == 1
    assert "Greengage" not in str(server.bodies)
    assert "Greengage" in (output_directory / "report.html").read_text()
    assert summary["judges"] == ["some/model (webvoyager, last 1, Memonaut's prompts)"]


def test_judging_again_requests_only_the_missing_verdicts(record_run, server):
    output_directory = record_run({"ques": "Find good fruit"}, {"ques": "Find vague fruit"})
    server.replies = [lambda body: "Verdict: success" if "good" in str(body) else "Hard to say"]
    summary = judge(output_directory, server.url)
    assert (summary["successes"], summary["unscored"], len(server.bodies)) == (1, 1, 3)
    server.replies = ["Verdict: failure"]
    assert judge(output_directory, server.url)["success_rate"] == 0.5
    assert len(server.bodies) == 4


def test_another_judge_replaces_the_verdicts_but_never_marks_an_episode(record_run, server):
    output_directory = record_run({"ques": "Find fruit"})
    server.replies = ["Verdict: failure", "Verdict: success"]
    assert judge(output_directory, server.url)["success_rate"] == 0
    assert judge(output_directory, Endpoint(server.url, "other"))["success_rate"] == 1
    with Store(output_directory) as store:
        assert [header.success for header in store.headers()] == [None]


def test_local_judge_that_passes_a_wrong_answer_is_marked(record_run, monkeypatch):
    monkeypatch.setattr("memonaut.agent.model.decoding.MAX_REPLY_TOKENS", 8)
    output_directory = record_run({"ques": "Find fruit"})
    (name,) = judge(output_directory, "HuggingFaceTB/SmolVLM-256M-Instruct", screenshots=1)["judges"]
    assert "passed a wrong answer" in name
    assert json.loads((output_directory / "judgements.jsonl").read_text())["replies"][0].strip()


def test_episode_without_an_answer_fails_without_a_request(record_run, server):
    output_directory = record_run({"ques": "Find fruit"}, final_kind="give_up")
    assert judge(output_directory, server.url)["failures"] == 1
    assert server.bodies == []


def test_failing_judge_raises_and_scores_nothing(record_run, server):
    output_directory = record_run({"ques": "Find fruit"})
    server.replies = [400]
    with pytest.raises(PolicyError, match="400"):
        judge(output_directory, server.url)
    assert [result.success for result in read_results(output_directory).values()] == [None]


def test_webjudge_gets_the_relevant_screenshots_but_not_the_answer(record_run, server):
    output_directory = record_run({"task_id": "a", "confirmed_task": "Sort the fruit", "level": "easy"})
    server.replies = ["1. Sorted", "Nothing. Rating: 2", "It is sorted. Rating: 4", "Verdict: success"]
    assert judge(output_directory, server.url)["groups"]["easy"]["success_rate"] == 1
    assert [parse_request(body)[1] for body in server.bodies] == [0, 1, 1, 1]
    assert "Plum" not in str(server.bodies)
    final_text, _ = parse_request(server.bodies[-1])
    assert "1. click Sort" in final_text
    assert "It is sorted" in final_text
    assert "Nothing" not in final_text


@pytest.mark.parametrize(
    "replies", [[" "], ["1. Sorted", "Hard to say", "Still unsure"], ["1. Sorted", *["{" * 100_000] * 2]]
)
def test_webjudge_gives_no_verdict_without_key_points_or_a_rating(replies):
    screenshot = io.BytesIO()
    Image.new("RGB", (8, 8)).save(screenshot, "JPEG")
    step = Step(Observation("http://a.test/", screenshot=screenshot.getvalue()), Action("answer", value="Done"))
    remaining = iter([*replies, "Verdict: success"])
    episode_judge = EpisodeJudge(lambda _: next(remaining), FileTask("", "", ""), Episode("Sort", "", steps=[step]))
    assert episode_judge.run_webjudge() is None
    assert episode_judge.replies == replies


def test_deepshop_requires_every_sub_query_that_applies(record_run, server):
    output_directory = record_run(
        {"ques": "Buy", "attribute": "red", "filter": "cheap", "sort": "None"},
        {"ques": "Buy", "attribute": "red", "filter": "None", "sort": "None"},
    )
    server.replies = [lambda body: "failure" if "cheap" in str(body) else "success"]
    summary = judge(output_directory, server.url)
    assert summary["success_rate"] == 0.5
    assert len(server.bodies) == 3
    part_rates = {name: (part["episodes"], part["success_rate"]) for name, part in summary["parts"].items()}
    assert part_rates == {"attribute": (2, 1), "filter": (1, 0)}


def test_fuzzy_match_is_judged_only_if_the_other_checks_pass(record_run, server):
    def create_record(**references):
        return {"intent": "Which?", "eval": {"eval_types": ["string_match"], "reference_answers": references}}

    output_directory = record_run(
        create_record(fuzzy_match=["a plum"]),
        create_record(fuzzy_match=["a plum"], must_include=["$5"]),
        create_record(fuzzy_match="N/A"),
    )
    server.replies = ["Verdict: success", "Verdict: failure"]
    judge(output_directory, server.url)
    assert [result.success for result in read_results(output_directory).values()] == [True, False, False]
    assert len(server.bodies) == 2


def test_export_gives_each_task_id_a_safe_and_distinct_directory(record_run, tmp_path):
    output_directory = record_run(*({"id": task_id, "ques": "Find fruit"} for task_id in ["../../up", "A", "a"]))
    export_directory = tmp_path / "deep/export"
    export(output_directory, export_directory)
    assert len({path.name.lower() for path in export_directory.iterdir()}) == 3
    assert list(export_directory.parent.iterdir()) == [export_directory]


def test_webvoyager_export_matches_the_official_evaluators_patterns(record_run, tmp_path):
    export(record_run({"id": "BBC News--9", "ques": "Find\nfruit"}), tmp_path / "export")
    task_directory = tmp_path / "export/taskBBC News--9"
    messages = json.loads((task_directory / "interact_messages.json").read_text())
    assert re.search(r"Now given a task:(.+?)Please interact with", messages[1]["content"])[1].strip() == "Find fruit"
    assert re.search(r"Action: ANSWER[; ]+\[?(.[^\]]*)\]?", messages[-1]["content"])[1] == "Plum (ripe) at $4"
    assert Image.open(task_directory / "screenshot2.png").format == "PNG"
    with Store() as store:
        import_episodes(store, task_directory)
        assert store.headers()[0].answer == "Plum (ripe) at $4"


def test_export_includes_a_task_that_never_started_and_refuses_a_used_directory(record_run, tmp_path):
    output_directory = record_run({"id": "down", "ques": "Look", "web": "file:///none/x"})
    export(output_directory, tmp_path / "export")
    assert len(json.loads((tmp_path / "export/taskdown/interact_messages.json").read_text())) == 1
    with pytest.raises(InputError, match="not an empty"):
        export(output_directory, tmp_path / "export")


def test_online_mind2web_exports_contain_only_page_actions(record_run, tmp_path):
    output_directory = record_run({"task_id": "abc", "confirmed_task": "Sort", "reference_length": 2})
    export(output_directory, tmp_path / "v1")
    export(output_directory, tmp_path / "v2", "online-mind2web-v2")
    result_v1 = json.loads((tmp_path / "v1/abc/result.json").read_text())
    result_v2 = json.loads((tmp_path / "v2/abc/result.json").read_text())
    assert (
        result_v1["action_history"] == [step["action"] for step in result_v2["action_history"][:-1]] == ["click Sort"]
    )
    assert result_v1["final_result_response"] == result_v2["agent_final_answer"] == ANSWER
    screenshot_names = sorted(path.name for path in tmp_path.glob("v1/abc/trajectory/*"))
    assert screenshot_names == ["0_full_screenshot.png", "1_full_screenshot.png"]
    assert all((tmp_path / "v2/abc/trajectory" / step["screenshot"]).is_file() for step in result_v2["action_history"])
