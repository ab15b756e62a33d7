"""Tools, instructions, follow-up tasks and `arun`."""

import asyncio
import json
import threading
import time

import pytest

from memonaut.agent import Agent, Decision
from memonaut.agent.tools import MAX_RESULT_CHARACTERS, Toolbox
from memonaut.core.errors import ActionError
from memonaut.envs import Action, InputError, Task
from memonaut.memory import Store

EMAIL_FORM = "<title>Contact</title><label>Email <input type=email></label>"
DONE = ("answer", None, "done")


def get_email(customer_id: int) -> str:
    """Return a customer's email address."""
    return {7: "ada@example.org"}[customer_id]


def repeat_text(text: str, count: int = 1) -> list[str]:
    return [text] * count


def format_call(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


def test_endpoint_policy_calls_a_tool_and_may_type_its_result(shared_env, site, server):
    def type_result(body):
        assert "ada@example.org" in str(body)
        return json.dumps({"action": "type", "element": loop.latest.final.elements[0].id, "value": "ada@example.org"})

    call = json.dumps({"action": "call_tool", "name": "get_email", "arguments": {"customer_id": 7}})
    server.replies = [call, type_result, '{"action": "answer", "value": "done"}']
    with Agent(server.url, "none", tools=[get_email]).session(browser=shared_env) as loop:
        episode = loop.run(Task("", "Enter the email of customer 7", site.add_page(EMAIL_FORM)))
    assert "get_email: Return a customer" in str(server.bodies[0])
    assert episode.steps[0].result == "ada@example.org"
    assert episode.final.elements[0].value == "ada@example.org"


@pytest.mark.parametrize(
    "call, message",
    [
        (format_call("get_email", customer_id="seven"), "customer_id: Input should be a valid integer"),
        (format_call("get_email", customer_id=8), "get_email raised KeyError"),
        (format_call("send_email"), "The tools are: get_email"),
        ("[]", "A tool call must be"),
    ],
)
def test_failed_tool_call_is_explained(call, message):
    with pytest.raises(ActionError, match=message):
        Toolbox([get_email]).call_tool(call)


def test_long_tool_result_is_truncated_with_a_notice():
    result = Toolbox([repeat_text]).call_tool(format_call("repeat_text", text="tea", count=MAX_RESULT_CHARACTERS))
    assert result.startswith('["tea","tea"')
    assert result[MAX_RESULT_CHARACTERS:].startswith("\n[Truncated")


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"tools": get_email}, "must be a list"),
        ({"tools": [lambda: 1]}, "defined with def"),
        ({"tools": [get_email, get_email]}, "two functions named"),
        ({"tools": [get_email]}, "tools needs a policy"),
        ({"instructions": "Be brief."}, "instructions needs a policy"),
        ({"instructions": " "}, "not blank"),
        ({"on_stop": print}, "requires headed"),
    ],
)
def test_setting_that_would_be_ignored_raises(settings, message):
    with pytest.raises(InputError, match=message):
        Agent(**settings)


def test_instructions_reach_the_policy_and_are_a_source(shared_env, site, create_scripted_policy):
    policy = create_scripted_policy(("type", "Email", "ada@example.org"), DONE)
    instructions = "My email is ada@example.org."
    with Agent(policy, "none", instructions=instructions).session(browser=shared_env) as loop:
        episode = loop.run(Task("", "Sign me up", site.add_page(EMAIL_FORM)))
    assert policy.situations[0].instructions == instructions
    assert [claim.source for claim in episode.claims] == ["instructions"]


def test_workflow_is_followed_only_under_the_same_instructions(shared_env, site, create_scripted_policy):
    site.add_page("<title>Tea</title>Tea", "/tea")
    task = Task("", "Open the tea page", site.add_page("<title>Shop</title><a href=/tea>Tea</a>"))
    agent = Agent(create_scripted_policy(("click", "Tea", None), DONE), "text", instructions="Be brief.")
    with agent.session(browser=shared_env) as loop:
        loop.workflows = True
        loop.store.mark(loop.run(task).id, True)
        assert loop.run(task).steps[0].decider == "workflow"
        loop.instructions = "Avoid tea."
        assert loop.run(task).steps[0].decider == "policy"


def test_follow_up_continues_on_the_same_page_and_may_submit_the_earlier_values(
    shared_env, site, create_scripted_policy
):
    url = site.add_page(
        "<title>Note</title><form method=post action=/notes><label>Title <input name=title></label><button>Save</button></form>"
    )
    with Agent(create_scripted_policy(("type", "Title", "Plum tart"), DONE), "none").session(
        browser=shared_env
    ) as loop:
        first = loop.run(Task("", 'Type "Plum tart" as the title', url))
        loop.policy = create_scripted_policy(("click", "Save", None), DONE)
        second = loop.follow_up("Now save the note")
    assert loop.policy.situations[0].previous_episodes == [first]
    assert second.steps[0].observation.elements[0].value == "Plum tart"
    assert [write.verdict for write in second.steps[0].writes] == ["requested"]


def test_follow_up_without_an_earlier_task_raises(shared_env, create_scripted_policy):
    with (
        Agent(create_scripted_policy(DONE), "none").session(browser=shared_env) as loop,
        pytest.raises(InputError, match="first"),
    ):
        loop.follow_up("Go on")


def test_arun_runs_an_async_tool_on_the_callers_event_loop(site, create_scripted_policy):
    async def get_thread_name() -> str:
        return threading.current_thread().name

    policy = create_scripted_policy(("call_tool", None, format_call("get_thread_name")), DONE)
    episode = asyncio.run(Agent(policy, "none", tools=[get_thread_name]).arun("Look", site.add_page("Hi")))
    assert episode.steps[0].result == threading.current_thread().name


def test_cancelling_arun_during_a_decision_prevents_its_action(site):
    deciding = threading.Event()

    class SlowPolicy:
        name = "slow"

        def decide(self, situation, latents):
            deciding.set()
            time.sleep(1)
            return Decision(Action("goto", value=f"{site.origin}/buy"))

    async def cancel_run():
        run = asyncio.create_task(Agent(SlowPolicy(), "none").arun("Look", site.add_page("Hi")))
        await asyncio.to_thread(deciding.wait, 60)
        run.cancel()
        await run

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_run())
    with Store() as store:
        assert [header.status for header in store.headers()] == ["interrupted"]
    assert "/buy" not in [path for _, path in site.requests]
