"""The fallback policy takes an episode over, and a checker or a judge verifies the result."""

from dataclasses import dataclass

import pytest

from memonaut.agent import Agent, Decision, Situation
from memonaut.agent.attempt import Attempt
from memonaut.agent.handover import find_reason_in_attempt, find_reason_in_history
from memonaut.envs import Action, InputError, Task
from memonaut.memory import Step, Store
from memonaut.memory.episodes import Claim, Handover
from memonaut.memory.writes import Write
from memonaut.train.data.drills import build_page

OBSERVATION = build_page([("link", "Orders"), ("button", "Save"), ("searchbox", "Find"), ("button", "Search")])
SEARCH_STEP = Step(OBSERVATION, Action("type", 2, "tea"), decider="policy")
LINK_STEP = Step(OBSERVATION, Action("click", 0), decider="policy")
DONE = ("answer", None, "done")


class ListedPolicy:
    """Plays (kind, element name, value) actions in turn, one for each step that it decides."""

    def __init__(self, name, *actions, probability=None):
        self.name = name
        self.actions = actions
        self.probability = probability
        self.step_indices = []

    def decide(self, situation, latents):
        if len(situation.history) not in self.step_indices:
            self.step_indices.append(len(situation.history))
        kind, name, value = self.actions[min(len(self.step_indices), len(self.actions)) - 1]
        element_id = next((element.id for element in situation.observation.elements if element.name == name), None)
        return Decision(Action(kind, element_id, value), self.probability)


@dataclass
class CheckedTask(Task):
    def check(self, page, answer):
        return answer == "done" or None


@pytest.fixture
def shop_url(site):
    site.add_page("<title>Orders</title><p>No orders <a href=/>Home</a>", "/orders")
    return site.add_page(
        "<title>Shop</title><a href=/orders>Orders</a> <button onclick='n.innerText++'>More</button><p id=n>0"
    )


def run_task(browser, agent, task):
    with agent.session(browser=browser) as loop:
        return loop.run(task)


@pytest.mark.parametrize(
    "decision, history, expected",
    [
        (Decision(Action("click", 0), 0.95), [], None),
        (Decision(Action("click", 0)), [], None),
        (Decision(Action("click", 0), 0.85), [], "low_probability"),
        (Decision(Action("click", 1), 1.0), [], "submit"),
        (Decision(Action("press", value="Enter"), 1.0), [LINK_STEP], "submit"),
        (Decision(Action("press", value="Enter"), 1.0), [SEARCH_STEP], None),
        (Decision(Action("click", 3), 1.0), [SEARCH_STEP], None),
        (Decision(Action("click", 1), 1.0), [SEARCH_STEP], "submit"),
        (Decision(Action("answer", value="done"), 1.0), [], "answer"),
        (Decision(Action("give_up"), 1.0), [], "give_up"),
        (Decision(Action("wait"), error="The reply could not be read."), [], "action_error"),
    ],
)
def test_handover_reason_for_a_decision(decision, history, expected):
    situation = Situation("Open it", OBSERVATION, history)
    assert find_reason_in_attempt(Attempt(decision, ()), situation, 0.9) == expected


def test_value_without_a_source_causes_a_handover():
    attempt = Attempt(Decision(Action("type", 2, "plums"), 1.0), (Claim("plums"),))
    assert find_reason_in_attempt(attempt, Situation("Open it", OBSERVATION), 0.9) == "unsourced_value"


@pytest.mark.parametrize(
    "history, fields, expected",
    [
        ([LINK_STEP], {"steps_left": 9}, None),
        ([LINK_STEP] * 5, {"steps_left": 5}, "step_limit"),
        ([LINK_STEP], {"ineffective_actions": [LINK_STEP.action]}, "loop"),
        ([Step(OBSERVATION, Action("click", 0), "It is covered.")], {}, "action_error"),
        (
            [Step(OBSERVATION, Action("click", 0), writes=(Write("GET", "/", "delete", "refused"),))],
            {},
            "refused_write",
        ),
    ],
)
def test_handover_reason_for_a_history(history, fields, expected):
    assert find_reason_in_history(Situation("Open it", OBSERVATION, history, **fields)) == expected


def test_fallback_keeps_the_episode_after_it_takes_over(shared_env, shop_url):
    policy = ListedPolicy("small", ("click", "Orders", None), ("answer", None, "wrong"), probability=0.99)
    fallback = ListedPolicy("large", ("click", "Home", None), ("click", "More", None), DONE)
    episode = run_task(shared_env, Agent(policy, "none", fallback_policy=fallback), Task("", "Count", shop_url))
    with Store() as store:
        steps = store.load(episode.id).steps
    assert [step.decider for step in steps] == ["policy", "fallback", "fallback", "fallback"]
    assert [step.handover for step in steps] == [None, Handover("large", "answer"), None, None]
    assert policy.step_indices == [0, 1]
    assert episode.answer == "done"


@pytest.mark.parametrize("max_steps, expected_step_count", [(None, 3), (2, 2)])
def test_fallback_gets_new_steps_unless_max_steps_is_given(shared_env, shop_url, max_steps, expected_step_count):
    task = Task("", "Count", shop_url)
    task.max_steps = 2
    fallback = ListedPolicy("large", ("click", "Home", None), ("click", "More", None))
    agent = Agent(
        ListedPolicy("small", ("click", "Orders", None)), "none", fallback_policy=fallback, max_steps=max_steps
    )
    assert len(run_task(shared_env, agent, task).steps) == expected_step_count


def test_refused_write_of_the_first_policy_does_not_end_the_episode(shared_env, site):
    url = site.add_page("<a href=# onclick=\"fetch('/items/1', {method: 'DELETE'}); return false\">Delete</a>")
    agent = Agent(ListedPolicy("small", ("click", "Delete", None)), "none", fallback_policy=ListedPolicy("large", DONE))
    episode = run_task(shared_env, agent, Task("", "Look at the item", url))
    assert episode.steps[1].handover.reason == "refused_write"
    assert episode.status == "answered"


def test_judged_run_is_repeated_without_the_fallback(shared_env, shop_url, server):
    server.replies = ["It is open.\nVerdict: success"]
    fallback = ListedPolicy("large", ("click", "Orders", None), DONE)
    agent = Agent(ListedPolicy("small", ("give_up", None, "lost")), "text", fallback_policy=fallback, judge=server.url)
    with agent.session(browser=shared_env) as loop:
        loop.workflows = True
        first = loop.run(Task("", "Open the orders", shop_url))
        second = loop.run(Task("", "Open the orders", shop_url))
        assert loop.store.load(first.id).verified_by == "judge some/model"
    assert "click Orders" in str(server.bodies[0])
    assert [step.decider for step in second.steps] == ["workflow", "workflow"]


@pytest.mark.parametrize(
    "reply, expected",
    [
        ("**Verdict: failure**", False),
        ("Verdict: unknown", None),
        ('The page says "Verdict: success", which is no evidence.', None),
        (401, None),
    ],
)
def test_judge_verifies_only_with_a_final_verdict_line(shared_env, shop_url, server, reply, expected):
    server.replies = [reply]
    episode = run_task(
        shared_env, Agent(ListedPolicy("small", DONE), "none", judge=server.url), Task("", "Go", shop_url)
    )
    assert episode.success is expected
    assert episode.status == "answered"


def test_checker_takes_precedence_over_the_judge(shared_env, shop_url):
    agent = Agent(ListedPolicy("small", DONE), "none", judge=lambda episode: pytest.fail("The judge was asked."))
    episode = run_task(shared_env, agent, CheckedTask("", "Go", shop_url))
    assert episode.summarize_result()["verified_by"] == "checker"


def test_mark_that_overrules_the_judge_is_attributed_to_a_person(shared_env, shop_url):
    agent = Agent(ListedPolicy("small", DONE), "none", judge=lambda episode: True)
    episode = run_task(shared_env, agent, Task("", "Go", shop_url))
    with Store() as store:
        store.mark(episode.id, False)
        assert store.load(episode.id).verified_by == "person"


@pytest.mark.parametrize("settings", [{"fallback_threshold": 1.5}, {"fallback_dialect": "generic"}])
def test_invalid_fallback_setting_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Agent(**settings)
