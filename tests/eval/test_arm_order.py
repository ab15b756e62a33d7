import torch

from memonaut.agent import Agent
from memonaut.agent.dialects.messages import Message
from memonaut.agent.model.kv_cache import PrefixCache
from memonaut.agent.model.prompt import build_prompt
from memonaut.envs import Task
from memonaut.eval import evaluate
from memonaut.eval.arms import counterbalance_arms


def test_run_order_does_not_depend_on_the_order_of_the_arms():
    for position in range(3):
        forward_order = counterbalance_arms(["none", "text", "full"], position)
        assert forward_order == counterbalance_arms(["full", "text", "none"], position)


def test_evaluation_alternates_the_arms_and_clears_caches_before_each(
    site, create_scripted_policy, tmp_path, monkeypatch
):
    cleared_modes = []
    monkeypatch.setattr(Agent, "clear_caches", lambda agent: cleared_modes.append(agent.memory))
    tasks = [Task(task_id, "Stop", site.add_page("<p>Empty")) for task_id in ("first", "second")]
    evaluate(
        tasks,
        tmp_path / "run",
        Agent(create_scripted_policy(("answer", None, "done")), "none"),
        memories=["text", "none"],
    )
    assert cleared_modes == ["none", "text", "text", "none"]


@torch.inference_mode()
def test_model_reads_the_whole_prompt_again_after_caches_are_cleared(backbone, monkeypatch):
    token_counts = []
    read = backbone.batcher

    def count_tokens(request):
        token_counts.append(len(request[0]))
        return read(request)

    monkeypatch.setattr(backbone, "batcher", count_tokens)
    agent = Agent()
    agent._components.backbone = backbone
    context = PrefixCache(backbone)
    prompt = build_prompt(backbone, [Message("user", ["Open the orders"])])
    context.compute_last_states(prompt, [], 1)
    context.compute_last_states(prompt, [], 1)
    agent.clear_caches()
    context.compute_last_states(prompt, [], 1)
    assert token_counts == [len(prompt.ids), 1, len(prompt.ids)]
