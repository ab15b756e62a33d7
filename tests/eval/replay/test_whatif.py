from dataclasses import replace
from types import SimpleNamespace

import pytest

from memonaut.agent import Agent, Decision
from memonaut.agent.dialects.messages import Screenshot
from memonaut.agent.policies import local
from memonaut.envs import Action, InputError
from memonaut.envs.suites import open_suite_tasks
from memonaut.eval.replay.prompts import Slot, rebuild_prompt
from memonaut.eval.replay.repository import open_repository
from memonaut.eval.replay.source_views import SourceResolver
from memonaut.eval.replay.whatif import what_if
from memonaut.memory import Store


class RecordingPolicy:
    name = "recording"

    def decide(self, situation, latents):
        self.situation = situation
        return Decision(Action("give_up"))


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    """The real agent's run of a task that needs memory, the step that types the code, and the model's prompts."""
    directory = tmp_path_factory.mktemp("solved")
    agent = Agent(memory="latent")
    prompts = []
    build_prompt = local.build_prompt

    def record_prompt(backbone, messages):
        prompts.append(messages)
        return build_prompt(backbone, messages)

    with pytest.MonkeyPatch.context() as monkeypatch, agent.session(directory) as loop:
        monkeypatch.setattr(local, "build_prompt", record_prompt)
        with open_suite_tasks("trails", ["working"], range(100_002, 100_003)) as (task,):
            episode = loop.run(task)
    step_index = next(
        index for index, step in enumerate(episode.steps) if step.action.kind == "type" and step.given.latents
    )
    return SimpleNamespace(directory=directory, agent=agent, episode=episode, step_index=step_index, prompts=prompts)


def describe_part(part):
    if isinstance(part, str):
        return part
    return Slot("screenshot" if isinstance(part, Screenshot) else f"{len(part)} latent tokens")


def test_rebuilt_prompt_is_one_that_the_model_received(solved):
    (message,) = rebuild_prompt(solved.episode, solved.step_index)
    assert message.parts in [list(map(describe_part, messages[0].parts)) for messages in solved.prompts]
    assert "latent" in message.parts[-1].slot


@pytest.mark.parametrize("requested_screenshot", [True, False])
def test_compact_prompt_has_the_screenshot_only_if_the_policy_requested_it(orders, requested_screenshot):
    step = replace(orders[0].steps[0], probability=0.9, requested_screenshot=requested_screenshot)
    (message,) = rebuild_prompt(replace(orders[0], policy="model (memonaut-compact)", steps=[step]), 0)
    assert (Slot("screenshot") in message.parts) == requested_screenshot


def test_admitted_block_marks_and_locates_the_word_that_was_typed(solved):
    step = solved.episode.steps[solved.step_index]
    with open_repository(solved.directory) as repository:
        sources = SourceResolver(repository).resolve_sources(step.recalled, ())
    evidence = [line for source in sources if source.is_admitted for line in source.evidence]
    location = next(line.location for line in evidence if line.parts[1] == step.action.value)
    page = solved.episode.steps[location.step_index].observation
    assert any(step.action.value in segment.text for segment in page.segments if segment.box == location.box)


def test_unchanged_settings_give_the_recorded_action(solved):
    with Store(solved.directory) as store:
        result = what_if(store, solved.episode.id, solved.step_index, solved.agent)
    assert not result.changed
    assert result.same_policy


def test_optical_fallback_does_not_fetch_the_evidence_of_an_excluded_block(solved):
    step = solved.episode.steps[solved.step_index]
    blocks = [(source.episode, source.first_step) for source in step.recalled if source.admitted]
    with Store(solved.directory) as store:
        result = what_if(store, solved.episode.id, solved.step_index, solved.agent, memory="full", without=blocks)
    assert step.action.value not in result.text
    assert step.action.value not in "\n".join(result.recalled_lines)


@pytest.mark.parametrize("mode", ["text", "replay"])
def test_excluded_step_is_removed_from_recall_and_from_the_history(orders, mode):
    failed, _ = orders
    policy = RecordingPolicy()
    with Store() as store:
        store.save(replace(failed, memory="replay", steps=[*failed.steps[:2], *failed.steps[1:2] * 2, failed.steps[2]]))
        assert "K7M2" in "".join(what_if(store, failed.id, 4, Agent(policy, mode), memory=mode).recalled_lines)
        what_if(store, failed.id, 4, Agent(policy, mode), memory=mode, without=[(failed.id, 0), ("good1", 0)])
    assert "K7M2" not in "".join(policy.situation.recalled.lines)
    assert policy.situation.history[0].observation.lines == []


def test_what_if_leaves_the_record_unchanged(orders):
    with Store() as store:
        what_if(store, "fail1", 2, Agent(RecordingPolicy(), "text"), without=[("fail1", 0)])
        assert store.load("fail1") == orders[0]


def test_excluding_a_later_step_is_an_error(orders):
    with Store() as store, pytest.raises(InputError, match="from 0 to 2, got 4"):
        what_if(store, "fail1", 2, Agent(RecordingPolicy(), "text"), without=[("fail1", 4)])
