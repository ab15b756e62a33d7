"""The shards here are built from the format's description: no whole real page or parquet file is available."""

import io
import json
import tracemalloc
from collections import defaultdict
from statistics import fmean

import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

from memonaut.agent import Agent, Decision
from memonaut.agent.listing import choices, list_page
from memonaut.envs import Action, InputError
from memonaut.envs.datasets.mind2web import find_shards, read_steps
from memonaut.eval import evaluate
from memonaut.eval.mind2web.metrics import compute_operation_f1, compute_step_metrics, score_step
from memonaut.memory import Store
from memonaut.memory.storage.importer import import_episodes
from memonaut.train.collect import load_demonstrations

LABEL_MARKER = "GOLD"  # in every field that reveals a step's target
ELEMENTS = {"10": ("a", "Home"), "11": ("input", "City"), "12": ("select", "Time"), "13": ("button", "Search flights")}
ELEMENTS |= {str(100 + index): ("a", f"Legal notice {index}") for index in range(60)}
HTML = (
    '<html><a backend_node_id="10"><text>Home</text></a><div/><input backend_node_id="11"/><select backend_node_id="12"><option><text>5 PM</text></option></select>'
    + "".join(
        f'<{tag} backend_node_id="{node_id}"><text>{name}</text></{tag}>'
        for node_id, (tag, name) in list(ELEMENTS.items())[3:]
    )
    + "</html>"
)
ACTIONS = [("11", "TYPE", "New York"), ("12", "SELECT", "5 PM"), ("13", "CLICK", "")]


def create_candidate(node_id, **extra_fields):
    tag, name = ELEMENTS[node_id]
    attributes = {"aria_label": name} if tag in ("input", "select") else {}
    return {"tag": tag, "backend_node_id": node_id, "attributes": json.dumps(attributes | extra_fields), **extra_fields}


def create_action(index, target_id, operation, value):
    markers = {"is_original_target": LABEL_MARKER, "data_pw_testid_buckeye": LABEL_MARKER}
    return {
        "action_uid": f"u{index}",
        "raw_html": LABEL_MARKER,
        "cleaned_html": HTML,
        "operation": {"op": operation, "value": value},
        "pos_candidates": [create_candidate(target_id, **markers)] if target_id else [],
        "neg_candidates": [create_candidate(node_id) for node_id in ELEMENTS if node_id != target_id],
    }


def create_task(task_id, actions=ACTIONS):
    operations = [f"{operation}: {value}" if value else operation for _, operation, value in actions]
    return {
        "annotation_id": task_id,
        "website": "air",
        "domain": "Travel",
        "confirmed_task": f"Search flights to the city New York at the time 5 PM for {task_id}",
        "action_reprs": [f"[x]  step{index} -> {operation}" for index, operation in enumerate(operations)],
        "actions": [create_action(index, *action) for index, action in enumerate(actions)],
    }


def write_parquet_shard(path, tasks):
    screenshot = io.BytesIO()
    Image.new("RGB", (1280, 4000)).save(screenshot, "JPEG")
    rows = [
        {
            **{key: value for key, value in task.items() if key != "actions"},
            **action,
            "pos_candidates": list(map(json.dumps, action["pos_candidates"])),
            "neg_candidates": list(map(json.dumps, action["neg_candidates"])),
            "operation": json.dumps(action["operation"]),
            "target_action_index": str(index),
            "target_action_reprs": LABEL_MARKER,
            "screenshot": {"bytes": screenshot.getvalue(), "path": None},
        }
        for task in tasks
        for index, action in enumerate(task["actions"])
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows[::-1]), path)
    return path


class FixedPolicy:
    """Predicts ACTIONS by element name, and records its situations."""

    name = "fixed"

    def __init__(self):
        self.situations = []

    def decide(self, situation, latents):
        self.situations.append(situation)
        target_id, operation, value = ACTIONS[len(situation.history)]
        element = next(element for element in situation.observation.elements if element.name == ELEMENTS[target_id][1])
        return Decision(Action(operation.lower(), element.id, value or None))


@pytest.fixture(params=["json", "parquet"])
def shard(request, write_task_file, tmp_path):
    tasks = [create_task("a"), create_task("b", [("11", "TYPE", "new york"), (None, "SELECT", "5 PM")])]
    return (
        write_task_file(*tasks) if request.param == "json" else write_parquet_shard(tmp_path / "shard.parquet", tasks)
    )


def test_predictions_are_scored_by_step_and_by_task(shard, tmp_path):
    summary = evaluate(shard, tmp_path / "out", Agent(FixedPolicy(), "none"), top_k=10)
    assert (summary["episodes"], summary["success_rate"]) == (2, 0.5)
    assert [summary["micro"][key] for key in ("element_accuracy", "operation_f1", "step_success")] == [0.8, 0.6667, 0.6]
    assert summary["macro"]["step_success"] == 0.5
    assert ["a_u0", "11", "TYPE New York"] in json.loads((tmp_path / "out/predictions_top10.json").read_text())


def test_resumed_run_predicts_each_step_once(shard, tmp_path):
    policy = FixedPolicy()
    evaluate(shard, tmp_path / "out", Agent(policy, "none"), limit=1, top_k=10)
    assert len(policy.situations) < 5
    evaluate(shard, tmp_path / "out", Agent(policy, "none"), top_k=10)
    assert len(policy.situations) == 5


def test_policy_gets_the_top_candidates_and_nothing_that_reveals_the_label(shard, tmp_path):
    policy = FixedPolicy()
    evaluate(shard, tmp_path / "out", Agent(policy, "none"), top_k=10)
    assert [len(situation.observation.elements) for situation in policy.situations] == [10] * 5
    for situation in policy.situations:
        assert LABEL_MARKER not in repr(situation)
        assert f"step{len(situation.history)}" not in repr(situation)
        assert bool(situation.observation.screenshot) == (shard.suffix == ".parquet")


def test_situation_is_independent_of_the_target_element(write_task_file, tmp_path):
    policy = FixedPolicy()
    tasks = [create_task("a", [(node_id, "CLICK", "")]) | {"annotation_id": node_id} for node_id in ("10", "159")]
    evaluate(write_task_file(*tasks), tmp_path / "out", Agent(policy, "none"))
    assert policy.situations[0] == policy.situations[1]


def test_policy_is_offered_only_mind2web_operations(write_task_file, tmp_path):
    policy = FixedPolicy()
    evaluate(write_task_file(create_task("a")), tmp_path / "out", Agent(policy, "none"))
    situation = policy.situations[0]
    actions = choices(situation.observation, list_page(situation.observation, situation.task)).values()
    assert "answer" in {action.kind for action in actions}
    assert {action.kind for action in actions if action not in situation.ineffective_actions} == {
        "click",
        "type",
        "select",
    }


def test_default_policy_decides_only_mind2web_operations(write_task_file, tmp_path, monkeypatch):
    agent = Agent(memory="none")
    decide = type(agent.policy).decide
    action_kinds = []

    def record_decision(*arguments):
        decision = decide(*arguments)
        action_kinds.append(decision.action.kind)
        return decision

    monkeypatch.setattr(type(agent.policy), "decide", record_decision)
    finished_task = create_task("a", [*ACTIONS, ("10", "CLICK", "")])  # at its last step, a free policy would answer
    evaluate(write_task_file(finished_task), tmp_path / "out", agent, memories=["none", "full"], top_k=6)
    assert len(action_kinds) >= 8
    assert set(action_kinds) <= {"click", "type", "select"}
    rows = json.loads((tmp_path / "out/full/predictions_top6.json").read_text())
    assert [element_id in ELEMENTS for _, element_id, _ in rows] == [True] * 4


def test_pointing_dialect_is_refused(write_task_file, server, tmp_path):
    with pytest.raises(InputError, match="can't score the dialect 'fara'"):
        evaluate(write_task_file(create_task("a")), tmp_path / "out", Agent(server.url, "none", dialect="fara"))


@pytest.mark.parametrize(
    "predicted, expected, f1",
    [("TYPE new york", "TYPE New York", 1 / 3), ("", "", 1), ("CLICK", "", 0), ("TYPE a a", "TYPE a", 1)],
)
def test_operation_f1_compares_case_sensitive_word_sets(predicted, expected, f1):
    assert compute_operation_f1(predicted, expected) == pytest.approx(f1)


def test_perfect_predictions_reach_the_ceiling_on_the_real_steps(public_data_directory):
    directory = public_data_directory / "mind2web-train"
    scores_by_task = defaultdict(list)
    for path in find_shards(directory):
        for step, label in read_steps(path, include_pages=True):
            offered_ids = [candidate.id for candidate in step.candidates]
            element_id = min(label.element_ids, default="0")
            scores_by_task[step.task_id].append(score_step(label, offered_ids, element_id, label.operation))
    metrics = compute_step_metrics(list(scores_by_task.values()))
    tasks = [task for path in directory.glob("*.json") for task in json.loads(path.read_bytes())]
    has_target = [[bool(action["pos_candidates"]) for action in task["actions"]] for task in tasks]
    assert metrics["micro"]["step_success"] == round(sum(map(sum, has_target)) / 6918, 4) < 0.95
    assert metrics["macro"]["operation_f1"] == round(fmean(map(fmean, has_target)), 4)
    assert metrics["task_ceiling"] == round(fmean(map(all, has_target)), 4)


def test_80_megabyte_shard_is_read_within_30_megabytes(write_task_file):
    task = create_task("a", ACTIONS[:1])
    task["actions"][0]["raw_html"] = "x" * 10**6
    path = write_task_file(*[task] * 80)
    tracemalloc.start()
    step_count = sum(1 for _ in read_steps(path, include_pages=True))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert step_count == 80
    assert peak_bytes < 30e6


def test_truncated_shard_is_named_in_the_error(write_task_file, tmp_path):
    path = write_task_file(create_task("a"), create_task("b"))
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(InputError, match=r"tasks\.json is not a whole shard"):
        evaluate(path, tmp_path / "out")


@pytest.fixture
def imported_shards(write_task_file, tmp_path):
    """A training shard with the tasks a and b and a test shard with c, imported into the store `bank`."""
    training_shard = write_task_file(create_task("a"), create_task("b"), name="train.json")
    test_shard = write_parquet_shard(tmp_path / "test_task-0.parquet", [create_task("c")])
    with Store(tmp_path / "bank") as store:
        assert import_episodes(store, training_shard, test_shard) == {"imported": 3, "skipped": 0}
    return training_shard, test_shard


def test_repeated_import_skips_every_episode(imported_shards, tmp_path):
    with Store(tmp_path / "bank") as store:
        assert import_episodes(store, *imported_shards) == {"imported": 0, "skipped": 3}


def test_imported_test_split_is_excluded_from_training(imported_shards, tmp_path):
    assert [episode.id for episode in load_demonstrations(tmp_path / "bank")] == ["a", "b"]


def test_task_recalls_the_other_imported_episodes_but_not_its_own(imported_shards, tmp_path):
    policy = FixedPolicy()
    evaluate(imported_shards[0], tmp_path / "out", Agent(policy, "text"), bank=tmp_path / "bank", limit=1)
    assert {source.episode for source in policy.situations[0].recalled.sources} == {"b", "c"}


def test_real_webvoyager_runs_import_as_claimed_episodes(public_data_directory):
    with Store() as store:
        assert import_episodes(store, public_data_directory / "webvoyager/runs")["imported"] == 4
        episodes = {header.task_id: store.load(header.id) for header in store.headers()}
    episode = episodes["GitHub--0"]
    assert [step.action.kind for step in episode.steps] == ["click", "type", "press", "click", "click", "answer"]
    assert (episode.outcome, episode.answer) == ("claimed", "resource-watch/resource-watch with 63 stars")
    assert "Most stars" in episode.steps[4].observation.element(52).name
    assert all(step.observation.screenshot for step in episode.steps)
    assert episodes["Wolfram Alpha--6"].steps[0].action.value.startswith("x^5")
