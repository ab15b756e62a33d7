import json
import sys

import pytest

from memonaut.cli.main import main
from memonaut.envs import InputError, load_tasks

TASKS = [
    {"web_name": "Café", "id": "Café--0", "ques": "Find the crème brûlée\u2028price", "web": "http://127.0.0.1:1/a"},
    {"web_name": "Docs", "id": 7, "ques": "Search for zipfile", "web": "http://127.0.0.1:1/b"},
]
LINES = [json.dumps(task, ensure_ascii=False) for task in TASKS]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n  \r\n",
        json.dumps(TASKS, indent=2),
        "\n".join(json.dumps({key.upper(): value for key, value in task.items()}, indent=1) for task in TASKS),
    ],
)
def test_json_layout_and_key_case_do_not_change_the_tasks(tmp_path, text):
    (tmp_path / "tasks").write_bytes(text.encode())
    loaded = [(task.id, task.instruction, task.url, task.group) for task in load_tasks(tmp_path / "tasks")]
    assert loaded == [(str(task["id"]), task["ques"], task["web"], task["web_name"]) for task in TASKS]


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "holds no tasks"),
        (b"PK\x03\x04\0\0\xff\x81" * 9, "is not text"),
        (b"task,url,Expected price\nA,about:blank,4", '"expected_price" would not be checked'),
        (f"My tasks\n{LINES[1]}".encode(), "line 1: not JSON"),
        (f"{LINES[0]}\n\n{LINES[1][:-9]}".encode(), "line 3: not JSON"),
        (f"{LINES[1]}\n{LINES[1]}".encode(), "line 2: the id '7' is used twice"),
        (b'{"id": "a", "web": "http://127.0.0.1:1/"}', 'line 1: "ques" is missing'),
        (b'[{"id": "a", "ques": "q", "web": "javascript:1"}]', "item 1: .* can't be opened"),
        (b'{"id": "a", "ques": "\\ud800", "web": "http://127.0.0.1:1/"}', "line 1: .*not text"),
        (b"[" * 100_000, "nested too deeply"),
        (b"- " * 100_000 + b"a", "nested too deeply"),
        (b'[\n{"task": "a", "url": "about:blank"},\n{"task": "b"}]', 'line 3, item 2: "url" is missing'),
        (b"task,url\nOne, two,http://127.0.0.1:1/", "line 2: more cells"),
        (b'task,url\nA,about:blank\n"B,about:blank', "line 3: not CSV"),
        (b"name,address\nA,B", "header names an instruction and a URL"),
        (b"- task: a\n  url: about:blank\n- task: b: c", "line 3: not YAML"),
        (b"- !!python/object/apply:os.getcwd []", "not YAML"),
        (
            b'{"task_id": 1, "intent": "a", "start_url": "about:blank", "eval": {}}',
            'line 1: "eval.eval_types" is wrong',
        ),
    ],
)
def test_invalid_file_is_reported_with_its_line(tmp_path, content, message):
    (tmp_path / "tasks").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_tasks(tmp_path / "tasks")


EXPECTED_TASKS = [
    ("1", 'Find "plum", then tea', "http://127.0.0.1:1/a", ("no",)),
    ("2", "Look", "http://127.0.0.1:1/b", ("12.50",)),
]
TABLE = 'Task{0}Start URL{0}Expected answer\n"Find ""plum"", then tea"{0}http://127.0.0.1:1/a{0}no\nLook{0}http://127.0.0.1:1/b{0}12.50\n'
YAML = "- task: 'Find \"plum\", then tea'\n  url: http://127.0.0.1:1/a\n  answer: no\n- {Task: Look, URL: 'http://127.0.0.1:1/b', answer: 12.50}"


@pytest.mark.parametrize(
    "text",
    [
        *map(TABLE.format, ",;\t|"),
        "\ufeffMy tasks;;\r\n;;\r\n" + TABLE.format(";").replace("\n", "\r\n;;\r\n"),
        YAML,
        "```csv\n" + TABLE.format(",") + "```\n",
        "# Mine\ntasks:\n" + YAML,
        '{"tasks": [{"task": "Find \\"plum\\", then tea", "url": "http://127.0.0.1:1/a", "answer": "no"},'
        '{"instruction": "Look", "url": "http://127.0.0.1:1/b", "expected": 12.50}]}',
    ],
)
def test_own_task_list_is_equal_in_every_format(tmp_path, text):
    (tmp_path / "tasks").write_bytes(text.encode())
    tasks = load_tasks(tmp_path / "tasks")
    assert [(task.id, task.instruction, task.url, task.checks.answer.words) for task in tasks] == EXPECTED_TASKS


@pytest.mark.parametrize(
    "name, count, benchmark",
    [
        ("webvoyager/WebVoyager_data.jsonl", 643, "webvoyager"),
        ("online-mind2web/tasks_2025-06.json", 300, "online-mind2web"),
        ("deepshop/deepshop.jsonl", 150, "deepshop"),
        ("webarena/test.raw.json", 812, "webarena"),
    ],
)
def test_public_file_is_recognised_as_its_benchmark(public_data_directory, name, count, benchmark):
    assert [task.benchmark for task in load_tasks(public_data_directory / name)] == [benchmark] * count


def test_webvoyager_tasks_get_the_reference_answers_beside_their_file(public_data_directory):
    assert all(task.reference for task in load_tasks(public_data_directory / "webvoyager/WebVoyager_data.jsonl"))


def test_deepshop_omits_sub_queries_that_do_not_apply(public_data_directory):
    tasks = load_tasks(public_data_directory / "deepshop/deepshop.jsonl")
    assert [sum(part not in task.parts for task in tasks) for part in ("filter", "sort")] == [16, 62]


def test_webarena_tasks_that_need_code_are_unsupported(public_data_directory):
    path = public_data_directory / "webarena/test.raw.json"
    func_ids = {str(row["task_id"]) for row in json.loads(path.read_text()) if "func:" in json.dumps(row["eval"])}
    assert len(func_ids) == 79
    assert func_ids <= {task.id for task in load_tasks(path) if task.checks.unsupported}


def test_webarena_fuzzy_tasks_need_a_judge(public_data_directory):
    assert sum(task.checks.needs_judge for task in load_tasks(public_data_directory / "webarena/test.raw.json")) == 118


def test_sites_fill_every_webarena_placeholder(public_data_directory):
    sites = dict.fromkeys(["SHOPPING", "SHOPPING_ADMIN", "REDDIT", "GITLAB", "MAP"], "http://127.0.0.1:1")
    tasks = load_tasks(public_data_directory / "webarena/test.raw.json", sites)
    assert [url for task in tasks for url in (task.url, *task.tabs, *task.checks.ends_under) if "__" in url] == []


MMINA_RECORD = {
    "task_id": 1,
    "intent": "Rules. Question: Which?",
    "start_url": "http://127.0.0.1:1/kiwix",
    "sites": ["shopping"],
    "eval": {"eval_types": ["string_match"], "reference_answers": {"must_include": ["Oslo"]}},
}
MMINA_HOPS = {"cnt_hop": 3, "procedure": ["kiwix", "event", "momondo", "end"], "city": "new york", "flight": "NYC"}


def test_mmina_ids_start_with_their_directory(write_task_file, tmp_path):
    write_task_file(MMINA_RECORD, name="mmina/wikipedia/1.json")
    write_task_file(MMINA_RECORD | MMINA_HOPS, name="mmina/multi567/1.json")
    assert [task.id for task in load_tasks(tmp_path / "mmina")] == ["multi567/1", "wikipedia/1"]


def test_mmina_single_hop_task_checks_the_answer(write_task_file):
    (task,) = load_tasks(write_task_file(MMINA_RECORD, name="wikipedia/1.json"))
    assert task.checks.accepts_episode("'in OSLO'", [""])
    assert not task.checks.accepts_episode("Bergen", [""])


def test_mmina_hops_must_be_visited_in_order(write_task_file):
    (task,) = load_tasks(write_task_file(MMINA_RECORD | MMINA_HOPS, name="multi567/1.json"))
    urls = ["/kiwix", "/event/new-york", "/momondo/nyc"]
    assert task.checks.accepts_episode(None, urls)
    assert not task.checks.accepts_episode(None, urls[::-1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_task_file_is_decoded_as_excel_saves_it(tmp_path, encoding):
    padding = "".join(f"Task {number} {'x' * 300},about:blank,\r\n" for number in range(700))
    text = f"Task,URL,Expected result\r\n{padding}Find Königstraße,about:blank,24 €\r\n"
    (tmp_path / "tasks.csv").write_bytes(text.encode(encoding))
    task = load_tasks(tmp_path / "tasks.csv")[-1]
    assert (task.instruction, task.checks.answer.words) == ("Find Königstraße", ("24 €",))


@pytest.mark.parametrize("name", ["Expected result", "expectedOutput", "Expected Result(s)", "Correct answer"])
def test_tasks_command_prints_expected_values(write_task_file, monkeypatch, capsys, name):
    path = write_task_file({"task": "Count", "url": "http://127.0.0.1:1/", name: 12, "Expected page": "/done"})
    monkeypatch.setattr(sys, "argv", ["memonaut", "tasks", str(path), "--json"])
    main()
    (task,) = json.loads(capsys.readouterr().out)
    assert (task["expected_answer"], task["expected_url"]) == ("12", "http://127.0.0.1:1/done")


@pytest.mark.parametrize(
    "url, expected",
    [
        ("https://www.eventbrite.com/d/japan--tokyo/events/", True),
        ("https://www.eventbrite.com/d/norway--oslo/events/", False),
        ("https://library.kiwix.org/search?content=wikipedia&pattern=eventbrite+tokyo", False),
        ("https://en.wikipedia.org/wiki/Eventbrite_Tokyo", False),
        ("https://www.youtube.com/results?search_query=eventbrite.com+tokyo", False),
    ],
)
@pytest.mark.parametrize("directory", ["normal", "multi567"])
def test_mmina_hop_must_be_on_its_own_site(write_task_file, directory, url, expected):
    record = {"intent": "Find events", "start_url": "about:blank", "procedure": ["kiwix", "event", "end"]}
    record["city"] = "tokyo"
    record["eval"] = {"eval_types": ["string_match"], "reference_answers": {"must_include": ["eventbrite", "tokyo"]}}
    (task,) = load_tasks(write_task_file(record, name=f"{directory}/1.json"))
    assert task.checks.accepts_episode(None, [url]) == expected
