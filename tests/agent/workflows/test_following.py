import subprocess
import sys

import pytest

from memonaut.agent import Agent, Decision
from memonaut.agent.loop import Loop
from memonaut.envs import Action
from memonaut.envs.tasks import Task
from memonaut.eval.replay.repository import open_repository
from memonaut.eval.replay.source_views import SourceResolver
from memonaut.eval.replay.views import build_episode_view, build_step_view
from memonaut.memory import Store
from memonaut.memory.baselines import TextMemory
from memonaut.memory.forgetting import execute_plan, plan

DONE = ("answer", None, "done")
SIBLING_TASK = "Please add a freight order. The customer is Grace Hopper."


class GivingUpPolicy:
    name = "giving-up"

    def __init__(self):
        self.situations = []

    def decide(self, situation, latents):
        self.situations.append(situation)
        return Decision(Action("give_up", value="policy"))


@pytest.fixture
def policy():
    return GivingUpPolicy()


@pytest.fixture
def run_task(shop, shared_env, policy):
    def run(task):
        with Store() as store:
            loop = Loop(shared_env, store, policy, TextMemory(100, len), workflows=True, requires_sources=True)
            return loop.run(Task("", task, shop.url))

    return run


def test_reworded_task_with_other_values_needs_no_policy(order_episode, run_task, shop, policy):
    episode = run_task(SIBLING_TASK)
    assert shop.writes == [{"customer": "Grace Hopper", "shipping": "freight"}]
    assert (episode.status, policy.situations) == ("answered", [])
    assert {step.workflow for step in episode.steps} == {order_episode.id}


def test_unverified_episode_is_not_followed(order_episode, run_task, shop):
    with Store() as store:
        store.mark(order_episode.id, False)
    assert (run_task(SIBLING_TASK).answer, shop.writes) == ("policy", [])


def test_select_that_had_its_value_by_default_is_set(demonstrate, run_task, shop):
    moves = [("click", "New order", None), ("type", "Customer", "Ada"), ("click", "Save", None), DONE]
    demonstrate('Create an order for "Ada" with standard shipping.', *moves)
    run_task('Create an order for "Ben" with express shipping.')
    assert shop.writes == [{"customer": "Ben", "shipping": "express"}]


def test_twin_is_selected_by_the_whole_value_in_its_row(demonstrate, run_task, shop):
    demonstrate('Delete the product "Oak table".', ("click", "Delete", None), DONE)
    run_task('Remove "Desk lamp" from the products.')
    assert shop.writes == [{"deleted": "Desk lamp"}]


def test_policy_takes_over_where_the_row_is_missing(demonstrate, run_task, shop):
    demonstrate('Delete the product "Oak table".', ("click", "Delete", None), DONE)
    assert (run_task('Delete the product "Desk".').answer, shop.writes) == ("policy", [])


def test_error_message_hands_over_with_the_history(order_episode, run_task, policy):
    episode = run_task('Create an order for the customer "Blocked Person" with express shipping.')
    assert episode.answer == "policy"
    assert [step.workflow for step in episode.steps] == [order_episode.id] * 4 + [None]


def test_text_is_appended_to_the_new_field_value(demonstrate, run_task, shop):
    moves = [("click", "Edit", None), ("type", "Notes", "Solid wood. Ships flat"), ("click", "Save", None), DONE]
    demonstrate('Append "Ships flat" to the notes of "Oak table".', *moves)
    run_task('For "Wool rug", add "Keep dry" at the end of the notes.')
    assert shop.writes == [{"name": "Wool rug", "notes": "Hand wash. Keep dry"}]


def test_copied_value_is_read_from_the_new_page(demonstrate, run_task, shop):
    moves = [("click", "Edit", None), ("click", "New order", None), ("type", "Reference", "OT-4471")]
    demonstrate('Create an order whose reference is the code of "Oak table".', *moves, ("click", "Save", None), DONE)
    run_task('Create an order whose reference is the code of "Wool rug".')
    assert shop.writes == [{"reference": "WR-5530", "shipping": "standard"}]


@pytest.mark.parametrize(
    "task, answer",
    [('How much does "Desk lamp" cost?', "18.00"), ('Tell me the code of "Wool rug".', "WR-5530")],
)
def test_answer_is_read_from_the_named_row_and_column(demonstrate, run_task, task, answer):
    demonstrate('What is the price of "Oak table"?', ("answer", None, "120.50"))
    assert run_task(task).answer == answer


def test_answer_that_no_page_showed_is_left_to_the_policy(demonstrate, run_task):
    demonstrate("How many products are there?", ("answer", None, "4"))
    assert run_task("How many products are there?").answer == "policy"


def test_literal_password_binds_and_is_not_stored(demonstrate, run_task, shop, home):
    moves = [("type", "Username", "ada"), ("type", "Password", "first-secret1"), ("click", "Enter", None), DONE]
    demonstrate("Log in as ada with the password first-secret1.", ("click", "Login", None), *moves)
    episode = run_task("Use the password #second!secret2 to sign in as grace.")
    assert shop.writes == [{"user": "grace", "password": "#second!secret2"}]
    assert episode.status == "answered"
    assert not any(b"secret2" in path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.mark.parametrize("name, answer", [("Glass vase", "Glass vase does not exist"), ("Wool rug", "policy")])
def test_give_up_is_repeated_only_on_the_same_evidence(demonstrate, run_task, name, answer):
    moves = [("type", "Search", "Iron bed"), ("press", None, "Enter"), ("give_up", None, "Iron bed does not exist")]
    demonstrate('Open the product "Iron bed".', *moves)
    assert run_task(f'Open the product "{name}".').answer == answer


def test_forgetting_the_episode_removes_its_workflow_and_its_id(order_episode, run_task, shop):
    followed = run_task(SIBLING_TASK)
    with Store() as store:
        execute_plan(store, plan(store, [order_episode.id]))
        assert {step.workflow for step in store.load(followed.id).steps} == {None}
    assert run_task(SIBLING_TASK).answer == "policy"


def test_workflow_is_found_among_many_newer_episodes(order_episode, run_task, shop):
    from dataclasses import replace

    with Store() as store:
        for number in range(50):
            task = f"Archive the {'very ' * number}old invoices"
            store.save(replace(order_episode, id=f"other{number}", task=task, started="2999", steps=[]))
    assert run_task(SIBLING_TASK).status == "answered"


def test_viewer_links_a_step_to_the_workflows_episode(order_episode, run_task):
    episode = run_task(SIBLING_TASK)
    with open_repository() as library:
        stored = library.find_episode(episode.id)
        assert "workflow" in build_episode_view(stored, library.diagnose_episode(stored)).frames[0].tags
        step_view = build_step_view(stored.episode, 0, SourceResolver(library))
        assert (step_view.workflow_id, step_view.is_workflow_linked) == (order_episode.id, True)


@pytest.mark.parametrize("settings, expected", [({}, True), ({"workflows": False}, False), ({"memory": "text"}, False)])
def test_only_full_memory_uses_workflows(policy, shared_env, settings, expected):
    with Agent(policy, **settings).session(browser=shared_env) as loop:
        assert loop.workflows == expected


def test_run_that_a_workflow_serves_does_not_import_torch(order_episode, shop):
    script = "import sys, memonaut.cli.main as cli; cli.main(); print('torch' in sys.modules)"
    command = [sys.executable, "-c", script, "run", SIBLING_TASK, "--url", shop.url]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "status: answered" in output
    assert output.endswith("False\n")
