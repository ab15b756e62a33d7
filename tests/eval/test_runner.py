import hashlib
import json
import socket
import subprocess
import sys
import time

import pytest

from memonaut.agent import Agent, Decision
from memonaut.envs import Action, InputError
from memonaut.eval import evaluate, paired
from memonaut.eval.results.run_directory import ArmOutput, read_results
from memonaut.memory import Store

ANSWER_REPLY = '{"action": "answer", "value": "7"}'
IMAGE_WIDTH_SCRIPT = """async () => {
  const image = document.querySelector(".stage img");
  await image.decode();
  return image.naturalWidth;
}"""


def read_rows(output_directory):
    """Return the lines of results.jsonl, including any duplicates."""
    return [json.loads(line) for line in (output_directory / "results.jsonl").read_text().splitlines()]


def test_shipped_memory_solves_tasks_that_the_policy_alone_fails(tmp_path):
    for mode in ("none", "latent"):
        evaluate("trails", tmp_path / mode, Agent(memory=mode), only=["working"], seeds=range(100_002, 100_004))
    comparison = paired.compare(tmp_path / "none", tmp_path / "latent")
    assert (comparison["baseline_rate"], comparison["rate"], comparison["repairs"]) == (0, 1, 2)
    with Store(tmp_path / "latent") as store:
        step = next(step for step in store.load(store.headers()[0].id).steps if step.action.kind == "type")
    assert any(source.admitted and source.attention for source in step.recalled)
    assert step.probability > 0.5


def test_unreachable_site_ends_only_its_own_task(site, write_task_file, tmp_path, home, create_scripted_policy):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        urls = {
            "../down": f"http://127.0.0.1:{closed_socket.getsockname()[1]}/",
            "a": site.add_page("Hi"),
            "b": site.origin,
        }
        path = write_task_file(*({"id": task_id, "ques": "Look", "web": url} for task_id, url in urls.items()))
        summary = evaluate(
            path, tmp_path / "out", Agent(create_scripted_policy(("answer", None, "Hi")), "none"), workers=2
        )
    assert (summary["episodes"], summary["success_rate"], summary["errors"]) == (3, None, 1)
    assert {row["task"]: row["answer"] for row in read_rows(tmp_path / "out")} == {
        "../down": None,
        "a": "Hi",
        "b": "Hi",
    }
    assert not (home / "episodes.db").exists()


def test_same_call_resumes_after_a_truncated_result_line(tmp_path, create_scripted_policy):
    policy = create_scripted_policy(("click", "ONE", None))
    evaluate("miniwob", tmp_path, Agent(policy, "none"), only=["click-test-2"], limit=2)
    with (tmp_path / "results.jsonl").open("a") as file:
        file.write('{"task": "trunca')
    summary = evaluate("miniwob", tmp_path, Agent(policy, "none"), only=["click-test-2"], limit=4)
    rows = read_rows(tmp_path)
    assert len(policy.situations) == len(rows) == summary["episodes"] == 4
    assert summary["success_rate"] == sum("ONE" in row["instruction"] for row in rows) / 4
    assert json.loads((tmp_path / "summary.json").read_text()) == summary


def test_resuming_with_other_settings_is_refused(tmp_path, create_scripted_policy):
    policy = create_scripted_policy(("click", "ONE", None))
    evaluate("miniwob", tmp_path, Agent(policy, "none"), only=["click-test-2"], limit=1)
    with pytest.raises(InputError, match="other tasks or settings"):
        evaluate("miniwob", tmp_path, Agent(policy, "none", max_steps=2), only=["click-test-2"], limit=1)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"limit": 0}, "--limit must be at least 1, got 0"),
        ({"retries": -1}, "--retries must be at least 0, got -1"),
        ({"bank": "home"}, "--bank home needs a task file"),
        ({"online": True, "ray": "auto"}, "--online needs one machine"),
    ],
)
def test_invalid_option_is_refused_before_any_output(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        evaluate("trails", tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_only_environment_errors_are_retried(site, write_task_file, tmp_path, server):
    def choose_reply(body):
        is_first_request = len(server.bodies) == 1
        return 404 if is_first_request or "unreachable" in str(body) else ANSWER_REPLY

    server.replies = [choose_reply]
    answers = {"flaky": 7, "wrong": 8, "unreachable": 7, "unscored": None}
    tasks = [
        {"id": name, "task": name, "url": site.add_page("Hi"), "answer": answer} for name, answer in answers.items()
    ]
    summary = evaluate(write_task_file(*tasks), tmp_path / "out", Agent(server.url, "none"), retries=1)
    outcomes = {row["task"]: (row["attempts"], row["success"]) for row in read_rows(tmp_path / "out")}
    assert outcomes == {"flaky": (2, True), "wrong": (1, False), "unreachable": (2, None), "unscored": (1, None)}
    assert [summary[key] for key in ("successes", "failures", "errors", "unscored")] == [1, 1, 1, 1]
    assert (summary["success_rate"], summary["success_rate_without_errors"]) == (1 / 3, 0.5)
    with Store(tmp_path / "out") as store:
        assert sorted(header.task_id for header in store.headers()) == sorted(answers)


def test_password_in_a_task_file_is_in_no_output_file(site, write_task_file, tmp_path, create_scripted_policy):
    task = {"task": "Log in with plum-tart-9", "url": site.add_page("<input type=password aria-label=Key>")}
    policy = create_scripted_policy(("type", "Key", "plum-tart-9"), ("answer", None, "done"))
    evaluate(write_task_file(task), tmp_path / "out", Agent(policy, "none"))
    assert [
        path for path in (tmp_path / "out").rglob("*") if path.is_file() and b"plum-tart" in path.read_bytes()
    ] == []


def test_policy_exception_fails_its_task_and_is_not_retried(site, write_task_file, tmp_path, create_scripted_policy):
    policy = create_scripted_policy(ZeroDivisionError())
    task = {"task": "Look", "url": site.add_page("Hi"), "answer": "x"}
    for _ in range(2):
        summary = evaluate(write_task_file(task, task), tmp_path / "out", Agent(policy, "none"))
    assert (summary["failures"], summary["errors"], len(policy.situations)) == (2, 0, 2)


def test_episode_that_finished_before_a_crash_is_not_repeated(
    site, write_task_file, tmp_path, create_scripted_policy, monkeypatch
):
    policy = create_scripted_policy(("answer", None, "7"))
    path = write_task_file({"task": "Look", "url": site.add_page("Hi"), "answer": 7})
    with monkeypatch.context() as patches:
        patches.setattr(ArmOutput, "add_result", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            evaluate(path, tmp_path / "out", Agent(policy, "none"))
    assert evaluate(path, tmp_path / "out", Agent(policy, "none"))["successes"] == 1
    assert len(policy.situations) == 1


@pytest.mark.parametrize("stop_process", [subprocess.Popen.kill, subprocess.Popen.terminate])
def test_same_command_resumes_after_a_signal(site, write_task_file, tmp_path, server, stop_process):
    server.replies = [ANSWER_REPLY]
    output_directory = tmp_path / "out"
    path = write_task_file(*({"task": f"Look {index}", "url": site.add_page("Hi"), "answer": 7} for index in range(8)))
    command = [sys.executable, "-c", "from memonaut.cli.main import main; main()", "eval", path]
    command += ["--out", output_directory, "--policy", server.url, "--memory", "none", "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while len(server.bodies) < 4 and process.poll() is None:
            time.sleep(0.01)
        stop_process(process)
    partial_results = read_results(output_directory)
    subprocess.run(command, check=True, capture_output=True)
    assert 0 < len(partial_results) < 8
    assert partial_results.items() <= read_results(output_directory).items()
    episode_ids = sorted(row["episode"] for row in read_rows(output_directory))
    assert len(episode_ids) == 8
    with Store(output_directory) as store:
        assert sorted(header.id for header in store.headers()) == episode_ids


def test_config_records_the_file_hash_and_versions(site, write_task_file, tmp_path, create_scripted_policy):
    path = write_task_file({"task": "Look", "url": site.add_page("Hi")})
    evaluate(path, tmp_path / "out", Agent(create_scripted_policy(("answer", None, "Hi")), "none"))
    config = json.loads((tmp_path / "out/config.json").read_text())
    assert config["source"] == f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    assert config["versions"][0]["playwright"]
    assert len(config["browsers"]) == 1


@pytest.fixture
def list_recalled_items(site, write_task_file, tmp_path, create_scripted_policy):
    """A function that evaluates a task "Count ITEM" for each item, and returns the items that each task recalled."""
    url = site.add_page("<button>Go</button> 7")
    prefix = "earlier: Count "

    def evaluate_items(run_name, items, **options):
        policy = create_scripted_policy(("click", "Go", None), ("answer", None, "7"))
        tasks = [
            {"id": f"{run_name}{index}", "task": f"Count {item}", "url": url, "answer": 7}
            for index, item in enumerate(items)
        ]
        evaluate(write_task_file(*tasks), tmp_path / run_name, Agent(policy, "text"), **options)
        first_steps = policy.situations[::2]  # each task takes two steps
        return [
            sorted(line.removeprefix(prefix) for line in situation.recalled.lines if line.startswith(prefix))
            for situation in first_steps
        ]

    return evaluate_items


def test_tasks_recall_no_episodes_by_default(list_recalled_items):
    assert list_recalled_items("run", ["plums", "pears"]) == [[], []]


def test_online_tasks_recall_earlier_tasks_with_other_instructions(list_recalled_items):
    assert list_recalled_items("run", ["plums", "plums", "pears"], online=True) == [[], [], ["plums", "plums"]]


def test_bank_is_frozen_at_the_first_start(list_recalled_items):
    list_recalled_items("first", ["figs"], keep=True)
    items = ["FIGS", "nuts", "oats"]
    assert list_recalled_items("second", items, bank="home", keep=True, limit=2) == [[], ["figs"]]
    assert list_recalled_items("second", items, bank="home") == [["figs"]]


def test_paired_arms_give_a_table_and_a_report_that_links_to_each_replay(site, write_task_file, tmp_path, user):
    class RecallingPolicy:
        name = "recalling"

        def decide(self, situation, latents):
            if len(situation.history) > 4:
                return Decision(Action("answer", value=" ".join(situation.recalled.lines)))
            return Decision(Action("goto", value=f"{site.origin}/{len(situation.history)}"))

    for index in range(5):
        site.add_page(f"Page {index}", f"/{index}")
    instruction = "Give the <img src=/x> code"
    task = {"task": instruction, "url": site.add_page("The code is K7M2"), "answer": "K7M2", "group": "=1+1"}
    output_directory = tmp_path / "out"
    summary = evaluate(
        write_task_file(task, task), output_directory, Agent(RecallingPolicy()), memories=["none", "replay"]
    )
    assert summary["arms"]["none"]["success_rate"] == 0
    assert summary["success_rate"] == 1
    assert summary["against"]["replay"]["repairs"] == 2
    assert "\n'=1+1,replay,2,2,0" in (output_directory / "table.csv").read_text()
    report = user.open((output_directory / "report.html").as_uri())
    assert instruction in "\n".join(report.all_lines)
    replay_link = next(element for element in report.all_elements if element.name == "success")
    replay = user.env.step(Action("click", replay_link.id))[0]
    assert "/replay/replays/" in replay.url
    assert instruction in replay.text
    assert user.env.evaluate(IMAGE_WIDTH_SCRIPT) == 1280
