import hashlib
import re
from typing import NamedTuple

import pytest

from memonaut.envs import Action, InputError, Observation
from memonaut.envs.miniwob.suite import EXPERTS, HELD_OUT_GROUPS, VALIDATION, open_miniwob
from memonaut.envs.pydocs import ANSWER_TASKS, DEBIAN_DOCS
from memonaut.envs.suites import open_suite_tasks
from memonaut.envs.tasks import FIRST_TEST_SEED
from memonaut.envs.trails.sampler import SITE_KINDS, WordSampler, load_word_lists
from memonaut.envs.trails.suite import generate_site
from memonaut.memory.evidence import RECENT_STEPS

TEST_SEEDS = range(FIRST_TEST_SEED, FIRST_TEST_SEED + 4)
requires_docs = pytest.mark.skipif(not DEBIAN_DOCS.exists(), reason="python3-doc is not installed")


class ExpertRun(NamedTuple):
    success: bool | None
    observations: list[Observation]  # before each action
    actions: list[Action]


def run_expert(env, task, modify_action=lambda action: action):
    observations = [env.reset(options={"task": task})[0]]
    actions = []
    for action in task.expert(lambda: observations[-1]):
        actions.append(action)
        observation, _, is_terminated, _, info = env.step(modify_action(action))
        if is_terminated:
            return ExpertRun(info["success"], observations, actions)
        observations.append(observation)
    return ExpertRun(None, observations, actions)


def find_first_seed(group, kind):
    """Return a range with only the first test seed whose Trails task in `group` is of `kind`."""
    seed = next(
        seed for seed in range(FIRST_TEST_SEED, FIRST_TEST_SEED + 99) if generate_site(group, seed)[1].kind == kind
    )
    return range(seed, seed + 1)


@pytest.mark.parametrize("suite, seeds, task_count", [("miniwob", TEST_SEEDS[:1], 47), ("trails", TEST_SEEDS, 16)])
def test_every_expert_solves_its_task(shared_env, suite, seeds, task_count):
    with open_suite_tasks(suite, None, seeds) as tasks:
        verdicts = {task.id: run_expert(shared_env, task).success for task in tasks}
    assert len(verdicts) == task_count
    assert [task_id for task_id, success in verdicts.items() if not success] == []


@pytest.mark.parametrize("suite, group", [("miniwob", "enter-text"), ("trails", "plain")])
def test_wrong_typed_value_fails(shared_env, suite, group):
    def append_typo(action):
        return Action("type", action.element, action.value + "0") if action.kind == "type" else action

    with open_suite_tasks(suite, [group], range(1)) as (task,):
        assert run_expert(shared_env, task, append_typo).success is False


def test_answering_done_immediately_fails(shared_env):
    with open_suite_tasks("trails", None, TEST_SEEDS[:2]) as tasks:
        for task in tasks:
            shared_env.reset(options={"task": task})
            assert shared_env.step(Action("answer", value="done"))[4]["success"] is False


@pytest.mark.parametrize("kind, steps_from_end", [("service", 3), ("compare", 3), ("list", 4)])
def test_working_task_requires_a_value_from_before_the_recent_steps(shared_env, kind, steps_from_end):
    with open_suite_tasks("trails", ["working"], find_first_seed("working", kind)) as (task,):
        success, observations, actions = run_expert(shared_env, task)
    step_index = len(actions) - steps_from_end
    observation = observations[step_index]
    value = actions[step_index].value or observation.element(actions[step_index].element).name
    visible_indices = [
        index
        for index, page in enumerate(observations[:step_index])
        if value in page.text and page.url != observation.url
    ]
    assert success
    assert 8 <= len(actions) <= 30
    assert value not in task.instruction
    assert max(visible_indices) < step_index - RECENT_STEPS


@pytest.mark.parametrize("kind", ["switch", "job"])
def test_exactly_one_recent_earlier_task_uses_the_episodic_tasks_form(shared_env, kind):
    def find_form_url(task):
        run = run_expert(shared_env, task)
        assert run.success
        assert len(run.actions) + 2 == task.max_steps
        return run.observations[-2].url

    with open_suite_tasks("trails", ["episodic"], find_first_seed("episodic", kind)) as (task,):
        earlier_urls = list(map(find_form_url, task.earlier()))
        form_url = find_form_url(task)
    assert earlier_urls[1:].count(form_url) == 1
    assert len(set(earlier_urls)) == 4


def test_no_earlier_task_has_the_test_tasks_instruction():
    with open_suite_tasks("trails", ["episodic"], range(FIRST_TEST_SEED, FIRST_TEST_SEED + 200)) as tasks:
        assert [task.id for task in tasks if task.instruction in [other.instruction for other in task.earlier()]] == []


def test_visual_page_text_shows_each_option_once(shared_env):
    with open_suite_tasks("trails", ["visual"], TEST_SEEDS[:1]) as (task,):
        observation = run_expert(shared_env, task).observations[1]
    options = [element.name for element in observation.elements if element.role == "radio"]
    assert [observation.lines.count(option) for option in options] == [1] * 5


def test_wrong_visual_option_fails_without_a_second_attempt(shared_env):
    with open_suite_tasks("trails", ["visual"], TEST_SEEDS[:1]) as (task,):
        run = run_expert(shared_env, task)
        correct_click = run.actions[1]
        option_ids = [element.id for element in run.observations[1].elements if element.role == "radio"]
        wrong_click = Action("click", next(option_id for option_id in option_ids if option_id != correct_click.element))
        failed_run = run_expert(shared_env, task, lambda action: wrong_click if action == correct_click else action)
    assert failed_run.success is False
    assert failed_run.actions[-1].kind != "answer"


def test_trails_generator_is_frozen():
    """Results are comparable only while this holds. A change needs a new suite."""
    digest = hashlib.sha256()
    with open_suite_tasks("trails", None, range(FIRST_TEST_SEED, FIRST_TEST_SEED + 12)) as tasks:
        for task in tasks:
            html = "".join(task.site.render_page(path, {}) for path in task.site.pages)
            digest.update((task.instruction + re.sub(r"base64,[^\"]*", "", html)).encode())
    assert digest.hexdigest()[:16] == "6af5db338533f764"


def test_miniwob_splits_are_disjoint():
    with open_miniwob() as suite:
        assert set(suite.default_groups).isdisjoint(VALIDATION)
        assert set(EXPERTS).isdisjoint(HELD_OUT_GROUPS)
        assert {*HELD_OUT_GROUPS, *VALIDATION, *EXPERTS} <= set(suite.groups)


@requires_docs
def test_pydocs_tasks_run_once_for_any_seeds():
    with open_suite_tasks("pydocs", None, TEST_SEEDS) as tasks:
        assert len(list(tasks)) == 20


@requires_docs
@pytest.mark.parametrize("path, expected", [("index.html", False), ("glossary.html", True)])
def test_pydocs_navigation_task_checks_the_final_url(shared_env, path, expected):
    with open_suite_tasks("pydocs", ["open-glossary"], TEST_SEEDS) as (task,):
        shared_env.reset(options={"task": task})
        shared_env.step(Action("goto", value=task.url.replace("index.html", path)))
        assert shared_env.step(Action("answer", value="done"))[4]["success"] is expected


@requires_docs
@pytest.mark.parametrize("answer, expected", [("RFC 4122.", True), ("41220", False), ("1 or 4122", False)])
def test_pydocs_question_checks_the_whole_answer(answer, expected):
    with open_suite_tasks("pydocs", ["read-rfc"], TEST_SEEDS) as (task,):
        assert task.check(None, answer) is expected


@requires_docs
def test_pydocs_answers_occur_on_their_start_pages():
    for _, start_page, pattern in ANSWER_TASKS.values():
        if start_page != "index":
            assert re.search(pattern, (DEBIAN_DOCS / f"{start_page}.html").read_text("utf-8"))


def test_trails_instructions_are_deterministic_and_varied():
    def list_instructions():
        with open_suite_tasks("trails", None, range(FIRST_TEST_SEED - 100, FIRST_TEST_SEED + 100)) as tasks:
            return [task.instruction for task in tasks]

    instructions = list_instructions()
    assert instructions == list_instructions()
    assert len(set(instructions)) > 600


@pytest.mark.parametrize(
    "list_name", ["layout", "fact_style", "list_style", "subject", "first", "second", "topic", "onward"]
)
def test_training_and_test_seeds_share_no_words(list_name):
    training_sampler = WordSampler(FIRST_TEST_SEED % len(SITE_KINDS), "")  # the same kind of site
    training_words = set(training_sampler.list_words(list_name))
    test_words = set(WordSampler(FIRST_TEST_SEED, "").list_words(list_name))
    assert training_words
    assert test_words
    assert training_words.isdisjoint(test_words)


@pytest.mark.parametrize("site_kind", SITE_KINDS)
def test_each_task_has_at_least_twelve_distinct_phrasings(site_kind):
    phrasing_lists = [entries for name, entries in load_word_lists(site_kind).items() if name.startswith("task_")]
    assert len(phrasing_lists) > 10
    for phrasings in phrasing_lists:
        assert len(set(phrasings)) == len(phrasings) >= 12


def test_unknown_group_error_lists_the_valid_groups():
    with (
        pytest.raises(InputError, match="working, episodic, visual, plain"),
        open_suite_tasks("trails", ["visual!"], TEST_SEEDS),
    ):
        pass


def test_suite_task_cannot_reach_another_server(shared_env, site):
    with open_suite_tasks("trails", ["plain"], TEST_SEEDS[:1]) as (task,):
        shared_env.reset(options={"task": task})
        assert "Blocked" in shared_env.step(Action("goto", value=site.add_page("Elsewhere")))[0].error
    assert site.requests == []
