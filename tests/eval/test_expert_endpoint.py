"""The scripted expert that stands in for a strong model in `memonaut bench fallback`."""

from memonaut.agent import Situation
from memonaut.agent.dialects.generic import GenericDialect
from memonaut.agent.policies.freeform import EndpointPolicy
from memonaut.envs import Action, Observation, Task
from memonaut.eval.benchmarks.expert_endpoint import ExpertServer, ResumingExpert
from memonaut.memory import Episode, Step

START_URL = "http://127.0.0.1:8000/"
OBSERVATION = Observation(START_URL)
FIRST_ACTION = Action("scroll", value="down")
LAST_ACTION = Action("answer", value="42")


class ScrollTask(Task):
    def expert(self, look):
        yield FIRST_ACTION
        yield LAST_ACTION


def create_expert(*actions):
    episode = Episode("Scroll", START_URL, steps=[Step(OBSERVATION, action) for action in actions], final=OBSERVATION)
    return ResumingExpert(ScrollTask("", "Scroll", START_URL), None, lambda: episode)


def test_expert_continues_after_steps_that_match_its_own():
    assert create_expert(FIRST_ACTION).choose_action() == LAST_ACTION


def test_expert_returns_to_the_start_url_after_other_steps():
    assert create_expert(Action("back")).choose_action() == Action("goto", value=START_URL)


def test_repeated_request_in_one_step_is_counted_and_gets_the_same_action():
    server = ExpertServer()
    server.expert = create_expert()
    with server.open_endpoint() as endpoint:
        policy = EndpointPolicy(endpoint, GenericDialect())
        actions = [policy.decide(Situation("Scroll", OBSERVATION), None).action for _ in range(2)]
    assert actions == [FIRST_ACTION, FIRST_ACTION]
    assert server.request_count == 2
