"""The installed `memonaut` command, in a subprocess."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from PIL import Image

from memonaut.agent import Agent
from memonaut.checkpoints import COMPRESSOR
from memonaut.memory import Store

MEMONAUT = str(Path(sys.executable).with_name("memonaut"))
SEARCH_PAGE = "<title>Cookbook</title><form action=/find><input name=q type=search aria-label='Search recipes'></form>"
BLANK_RUN = ["run", "Look", "--url", "about:blank"]


def run_command(*arguments, **environment):
    return subprocess.run(
        [MEMONAUT, *arguments], capture_output=True, text=True, env=os.environ | environment, check=False
    )


def read_json_output(*arguments, **environment):
    process = run_command(*arguments, "--json", **environment)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.fixture
def phone_episode(site, create_scripted_policy):
    return Agent(create_scripted_policy(("answer", None, "done")), "none").run(
        "Look", site.add_page("<p>Phone: 555-0100")
    )


def test_run_with_the_shipped_policy_searches_and_records_a_claimed_episode(site):
    site.add_page("<title>Results</title><h1>Results</h1><p>2 recipes match.", "/find")
    result = read_json_output("run", "Search for plum tart", "--url", site.add_page(SEARCH_PAGE))
    assert (result["status"], result["answer"], result["unsourced"]) == ("answered", "done", [])
    assert result["sources"] == [{"text": "plum tart", "kind": "stated", "source": f"{result['id']}/task"}]
    assert ("127.0.0.1", "/find?q=plum+tart") in site.requests
    with Store() as store:
        episode = store.load(result["id"])
    assert (len(episode.steps), episode.outcome) == (result["steps"], "claimed")


def test_run_passes_the_schema_fallback_and_judge_options(site, server, tmp_path):
    server.replies = ['{"action": "give_up"}', '{"action": "answer", "value": {"price": 4.2}}', "Verdict: success"]
    schema_path = tmp_path / "schema.json"
    schema_path.write_text('{"type": "object", "required": ["price"]}')
    result = read_json_output(
        *("run", "Find the price", "--url", site.add_page("Price: $4.20"), "--memory", "none", "--schema", schema_path),
        *("--policy", server.url, "--model", "small", "--fallback-policy", server.url, "--fallback-model", "large"),
        *("--judge", server.url, "--judge-model", "strict"),
    )
    assert [body["model"] for body in server.bodies] == ["small", "large", "strict"]
    assert (result["output"], result["success"], result["verified_by"]) == ({"price": 4.2}, True, "judge strict")


def test_memory_mark_changes_the_listed_outcome(phone_episode):
    assert run_command("memory", "mark", phone_episode.id, "verified").returncode == 0
    assert [row["outcome"] for row in read_json_output("memory", "list")] == ["verified"]


def test_memory_search_finds_added_and_observed_facts(phone_episode, tmp_path):
    (tmp_path / "me.txt").write_text("My phone is 555-0199")
    assert run_command("memory", "add", tmp_path / "me.txt").stdout.startswith("stated")
    kinds = {fact["text"]: fact["kind"] for fact in read_json_output("memory", "search", "phone")}
    assert kinds == {"Phone: 555-0100": "observed", "My phone is 555-0199": "stated"}


def test_memory_show_restores_an_aged_screenshot_to_full_size(phone_episode, tmp_path):
    assert read_json_output("memory", "age", "--full-size", "0")["aged"] == 1
    process = run_command("memory", "show", f"{phone_episode.id}/0/0", "--image", tmp_path / "step.jpg")
    assert "Phone: 555-0100" in process.stdout
    assert Image.open(tmp_path / "step.jpg").size == (1280, 720)
    assert run_command("memory", "show", f"{phone_episode.id}/9/0").returncode == 2


def test_tasks_escapes_control_characters_except_in_json(tmp_path):
    path = tmp_path / "tasks"
    path.write_text(json.dumps({"id": "a", "ques": "Look\x1b[2J", "web": "http://127.0.0.1:1/"}))
    assert [(task["id"], task["instruction"]) for task in read_json_output("tasks", path)] == [("a", "Look\x1b[2J")]
    assert "Look\\x1b[2J" in run_command("tasks", path).stdout


@pytest.mark.parametrize(
    "arguments, environment, message",
    [
        (["run", "Look", "--url", "example"], {}, "not a URL"),
        (["run", " ", "--url", "about:blank"], {}, "task is empty"),
        (["run", "Look"], {}, "--url"),
        (BLANK_RUN, {"MEMONAUT_BROWSER": "nowhere"}, "MEMONAUT_BROWSER"),
        ([*BLANK_RUN, "--secret", "UNSET@example.com"], {}, "environment variable"),
        ([*BLANK_RUN, "--policy", "no/model"], {"HF_HUB_OFFLINE": "1"}, "could not be downloaded"),
        ([*BLANK_RUN, "--schema", "missing.json"], {}, "Can't read"),
        ([*BLANK_RUN, "--fallback-model", "large"], {}, "--fallback-model applies to an endpoint"),
        (["login", "about:blank", "--state", "missing/state.json"], {}, "existing directory"),
        (["eval", "nothing", "--out", "unused"], {}, "neither a suite"),
        (["eval", "miniwob", "--out", "unused", "--only", "clik"], {}, "click-button"),
        (["eval", "trails", "--out", "unused", "--seeds", "9:1"], {}, "FROM:TO"),
        (["memory", "mark", "abc", "verified"], {}, "no episode 'abc'"),
        (["compare", "one", "other"], {}, "no results.jsonl"),
        (["tasks", "missing.jsonl"], {}, "Can't read"),
    ],
)
def test_invalid_input_exits_2_with_one_message(arguments, environment, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    process = run_command(*arguments, **environment)
    assert (process.returncode, process.stdout, len(process.stderr.splitlines())) == (2, "", 1), process.stderr
    assert message in process.stderr


def test_flags_override_the_environment_which_overrides_the_settings_file(site, server, tmp_path):
    server.replies = ['{"action": "wait", "value": "0"}']
    path = tmp_path / "settings.toml"
    path.write_text(f'policy = "{server.url}"\nmemory = "none"\nMax-Steps = 1\nheaded = false\nallow = ["127.0.0.1"]')
    arguments = ["run", "Wait", "--url", site.add_page("Hi")]
    environment = {"MEMONAUT_CONFIG": str(path)}
    assert read_json_output(*arguments, **environment)["steps"] == 1
    environment["MEMONAUT_MAX_STEPS"] = "2"
    assert read_json_output(*arguments, **environment)["steps"] == 2
    assert read_json_output(*arguments, "--max-steps", "3", **environment)["steps"] == 3
    assert "allowed domains" in run_command(*arguments, "--allow", "localhost", **environment).stderr


@pytest.mark.parametrize("text, message", [('max_steps = "many"', "In your settings"), ("alow = 1", "'alow'")])
def test_invalid_settings_file_is_reported(tmp_path, text, message):
    path = tmp_path / "settings.toml"
    path.write_text(text)
    assert message in run_command(*BLANK_RUN, MEMONAUT_CONFIG=str(path)).stderr


def test_doctor_reports_the_failed_check_and_runs_the_others():
    process = run_command("doctor", "--json", MEMONAUT_BROWSER="nowhere")
    assert process.returncode == 1
    assert [row["check"] for row in json.loads(process.stdout) if not row["ok"]] == ["browser"]


def test_bash_script_completes_a_subcommand():
    request = 'COMP_WORDS=(memonaut memory for); COMP_CWORD=2; _shtab_memonaut; echo "${COMPREPLY[@]}"'
    script = run_command("completion", "bash").stdout + request
    process = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True)
    assert process.stdout.split() == ["forget"]


def test_checkpoint_loads_by_its_hub_name(tmp_path, monkeypatch):
    repository = tmp_path / "models--someone--memory"
    revision = "0" * 40
    shutil.copytree(COMPRESSOR, repository / "snapshots" / revision)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(revision)
    with monkeypatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        agent = Agent(memory="latent", compressor="someone/memory")
    assert agent.get_checkpoint_hashes() == Agent(memory="latent").get_checkpoint_hashes()


def test_commands_without_a_model_import_no_heavy_library():
    script = (
        "import sys, memonaut.agent, memonaut.eval.replay.server, memonaut.envs.datasets.loader, memonaut.cli.main as cli;"
        "cli.build_parser(); print(*{'torch', 'numpy', 'playwright', 'jsonschema', 'openai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


@pytest.mark.parametrize(
    "signal_number, expected_status", [(signal.SIGINT, "interrupted"), (signal.SIGKILL, "running")]
)
def test_signal_keeps_the_episode_and_leaves_no_chromium(site, signal_number, expected_status):
    site.add_page("", "/find", delay=25)
    command = [MEMONAUT, "run", "Search for plum tart", "--url", site.add_page(SEARCH_PAGE)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while process.poll() is None and not any(path.startswith("/find") for _, path in site.requests):
            time.sleep(0.05)
        descendants = psutil.Process(process.pid).children(recursive=True)
        send_signal = os.killpg if signal_number == signal.SIGINT else os.kill  # a terminal signals the whole group
        send_signal(process.pid, signal_number)
        _, errors = process.communicate(timeout=20)
    _, survivors = psutil.wait_procs(descendants, timeout=5)
    assert len(descendants) > 2
    assert [survivor for survivor in survivors if survivor.status() != psutil.STATUS_ZOMBIE] == []
    if signal_number == signal.SIGINT:
        assert process.returncode == 130
        assert errors.splitlines()[-1].startswith("Interrupted")
    assert "Traceback" not in errors
    with Store() as store:
        episode = store.load(store.headers()[0].id)
    assert (episode.status, episode.steps[0].action.value) == (expected_status, "plum tart")
