"""The MCP server, through the SDK's client."""

import asyncio
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from mcp import Client, StdioServerParameters

from memonaut.agent import Agent
from memonaut.cli.mcp_server import create_server
from memonaut.envs import Secret
from memonaut.memory import Store
from memonaut.memory.stated import Statements, confirm_fact, list_stated_facts, state

COUNTER_PAGE = "<button onclick='n.innerText++'>More</button><p id=n>0"
STOP_TIMEOUT_SECONDS = 60


def call_tools(server, *calls):
    async def send_calls():
        async with Client(server) as client:
            return [await client.call_tool(*call) for call in calls]

    return asyncio.run(send_calls())


def get_text(result):
    return "".join(block.text for block in result.content if block.type == "text")


def test_command_runs_a_task_whose_text_is_not_the_users_statement(site, server):
    server.replies = ['{"action": "answer", "value": {"price": 4.2}}']
    url = site.add_page("<title>Tea</title><p>Price: $4.20")
    program = str(Path(sys.executable).with_name("memonaut"))
    arguments = ["mcp", "--policy", server.url, "--memory", "none"]
    parameters = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
    run_arguments = {"task": "Find the price", "url": url, "output_schema": {"required": ["price"]}}
    run, search = call_tools(parameters, ("run_task", run_arguments), ("search_memory", {"query": "price"}))
    assert run.structured_content["output"] == {"price": 4.2}
    assert run.structured_content["sources"][0]["kind"] == "observed"
    kinds = {fact["text"]: fact["kind"] for fact in search.structured_content["result"]}
    assert kinds["Price: $4.20"] == "observed"
    assert kinds["Find the price"] == "inferred"


def test_added_fact_is_used_only_after_the_user_confirms_it():
    def list_values():
        return [fact.value for fact in Statements(list_stated_facts(store)).facts]

    with Store() as store:
        state(store, "My phone is 555-0100")
        (result,) = call_tools(create_server(Agent()), ("add_fact", {"text": "My phone is 555-0199"}))
        (fact,) = result.structured_content["result"]
        assert fact["kind"] == "inferred"
        assert list_values() == ["555-0100"]
        confirm_fact(store, fact["source"])
        assert list_values() == ["555-0199"]


def test_invalid_calls_are_errors_with_a_next_step(tmp_path):
    local_task = {"task": "Read", "url": tmp_path.as_uri()}
    calls = [("run_task", local_task), ("observe", local_task), ("act", {"action": "back"})]
    results = call_tools(create_server(Agent()), *calls)
    assert [result.is_error for result in results] == [True, True, True]
    assert "http://" in get_text(results[0])
    assert "http://" in get_text(results[1])
    assert "Call observe" in get_text(results[2])


def test_run_task_reports_progress_and_stops_when_it_is_cancelled(site, create_scripted_policy):
    agent = Agent(create_scripted_policy(("click", "More", None)), "none", max_steps=50)
    messages = []

    async def cancel_after_first_step():
        has_progress = asyncio.Event()

        async def on_progress(progress, total, message):
            messages.append(message)
            has_progress.set()

        async with Client(create_server(agent)) as client, asyncio.timeout(STOP_TIMEOUT_SECONDS):
            arguments = {"task": "Count", "url": site.add_page(COUNTER_PAGE)}
            call = asyncio.create_task(client.call_tool("run_task", arguments, progress_callback=on_progress))
            await has_progress.wait()
            call.cancel()
            with suppress(asyncio.CancelledError):
                await call
            while store.headers()[0].status == "running":
                await asyncio.sleep(0.1)

    with Store() as store:
        asyncio.run(cancel_after_first_step())
        episode = store.load(store.headers()[0].id)
    assert messages[0] == "click More"
    assert episode.status == "interrupted"
    assert len(episode.steps) <= 2


def test_assistant_acts_step_by_step_with_secrets_the_write_check_and_a_record(site):
    url = site.add_page(
        "<input type=password aria-label=Key oninput='echo.innerText=value'><p id=echo></p>"
        "<button onclick=\"fetch('/items/1', {method: 'DELETE'})\">Delete</button>"
    )
    agent = Agent(memory="text", secrets={"key": Secret("swordfish99", "127.0.0.1")})

    async def play_episode():
        async with Client(create_server(agent)) as client:
            first_page = await client.call_tool("observe", {"task": "Type {{key}}", "url": url})
            key_id, delete_id = map(int, re.findall(r"\[(\d+)\]", get_text(first_page)))
            invalid = await client.call_tool("act", {"action": "click", "element": 999})
            typed = await client.call_tool("act", {"action": "type", "element": key_id, "value": "{{key}}"})
            deleted = await client.call_tool("act", {"action": "click", "element": delete_id})
            return first_page, invalid, typed, deleted

    first_page, invalid, typed, deleted = asyncio.run(play_episode())
    assert "image" in [block.type for block in first_page.content]
    assert invalid.is_error
    assert "swordfish" not in get_text(typed)
    assert "needs_approval" in get_text(deleted)
    with Store() as store:
        episode = store.load(store.headers()[0].id)
    assert episode.policy == "assistant"
    assert [step.action.kind for step in episode.steps] == ["type", "click"]
