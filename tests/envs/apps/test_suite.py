"""With a real Trac, which is installed into the user's cache at the first run."""

import pytest

from memonaut.agent import Agent, Decision
from memonaut.agent.policies.expert import ExpertPolicy
from memonaut.core.errors import InputError
from memonaut.envs import Action
from memonaut.envs.apps import php
from memonaut.envs.apps.suite import open_apps
from memonaut.train.collect import collect_on_policy, list_failed_runs, load_demonstrations


@pytest.fixture(scope="module")
def suite():
    with open_apps("apps-sibling") as opened:
        yield opened


def run_script(task, script, browser):
    with Agent(ExpertPolicy(script), "none", approval="all").session(browser=browser) as loop:
        return loop.run(task)


def test_the_splits_are_disjoint_and_cover_all_templates(suite):
    groups = [group for split in ("train", "validation", "test") for group in suite.group_sets[split]]
    assert sorted(groups) == sorted(suite.groups)
    assert len(groups) >= 100


def test_an_expert_succeeds_twice_because_the_data_is_reset(suite, shared_env):
    task = suite.create_task("trac.create-ticket", 0)
    assert [run_script(task, task.expert, shared_env).success for _ in range(2)] == [True, True]
    assert task.initial_state == task.instance.seed_state


def test_doing_another_task_fails(suite, shared_env):
    task = suite.create_task("trac.create-ticket", 0)
    episode = run_script(task, suite.create_task("trac.create-ticket", 1).expert, shared_env)
    assert (episode.status, episode.success) == ("answered", False)


def test_reaching_the_goal_without_stopping_fails(suite, shared_env):
    def never_stop(look):
        yield from (action for action in task.expert(look) if action.kind != "answer")
        while True:
            yield Action("wait", value="0")

    task = suite.create_task("trac.open-ticket", 0)
    episode = run_script(task, never_stop, shared_env)
    assert task.is_goal_state(shared_env)
    assert (episode.status, episode.success) == ("max_steps", False)


@pytest.mark.parametrize(
    "group, kind, is_success",
    [
        ("close-missing-ticket", "give_up", True),
        ("close-missing-ticket", "answer", False),
        ("close-ticket", "give_up", False),
    ],
)
def test_giving_up_succeeds_only_on_an_impossible_task(suite, shared_env, group, kind, is_success):
    episode = run_script(
        suite.create_task(f"trac.{group}", 0), lambda look: iter([Action(kind, value="done")]), shared_env
    )
    assert episode.success == is_success


def test_a_sibling_demonstration_has_other_values_and_wording(suite):
    task = suite.create_task("trac.create-ticket", 100_000)
    (sibling,) = task.earlier()
    assert sibling.group == task.group
    assert not set(sibling.scenario.values.items()) & set(task.scenario.values.items())
    assert sibling.seed % len(task.scenario.phrasings) != task.seed % len(task.scenario.phrasings)


def test_a_seed_always_gives_the_same_task(suite):
    instructions = [suite.create_task("trac.create-ticket", seed).instruction for seed in (3, 4, 3)]
    assert instructions[0] == instructions[2] != instructions[1]


class FollowsTaskLinks:
    """Clicks links that lead to the ticket that the task names, and never stops by itself."""

    name = "links"

    def decide(self, situation, latents):
        links = [element for element in situation.observation.all_elements if element.role == "link"]
        named = [link for link in links if len(link.name) > 15 and link.name in situation.task]
        for matches in (named, *([e for e in links if name in e.name] for name in ("Active Tickets", "View Tickets"))):
            if matches:
                return Decision(Action("click", matches[0].id))
        return Decision(Action("back"))


def test_the_checker_ends_and_labels_a_policys_own_runs(tmp_path):
    collect_on_policy(tmp_path, ["trac.open-ticket", "trac.create-component"], range(1), FollowsTaskLinks())
    assert [(episode.task_id, episode.answer) for episode in load_demonstrations(tmp_path)] == [
        ("apps/trac.open-ticket/0", "done")
    ]
    assert [episode.task_id for episode in list_failed_runs(tmp_path)] == ["apps/trac.create-component/0"]


def test_missing_php_gives_the_command_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="apt-get install php-cli"):
        php.build_php_command(tmp_path)
