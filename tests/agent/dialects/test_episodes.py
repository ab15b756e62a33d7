"""Whole episodes in a browser, with scripted replies in each dialect."""

import json

import pytest

from memonaut.agent.dialects import DIALECTS
from memonaut.agent.loop import Loop
from memonaut.agent.memory_actions import MAX_NOTE_CHARACTERS, format_page_text
from memonaut.agent.policies.freeform import DialectPolicy
from memonaut.agent.workflows.workflow import list_recorded_steps
from memonaut.core.errors import ActionError
from memonaut.envs.observation import PageText
from memonaut.envs.tasks import Task
from memonaut.memory import Store
from memonaut.memory.baselines import TextMemory, estimate_tokens
from memonaut.memory.forgetting import execute_plan, plan

ANSWER = {"action": "answer", "value": "done"}
FIXED_BOX = "style='position:fixed;left:0;top:0;width:300px;height:200px'"
FORM = "<form action=/save><input name=a aria-label=A><input name=b aria-label=B><button>Save</button></form>"


class ScriptedModel:
    """Returns `replies` in order, repeating the last, and records the text of each prompt."""

    def __init__(self, replies):
        self.replies = [reply if isinstance(reply, str) else json.dumps(reply) for reply in replies]
        self.prompts = []

    def __call__(self, messages):
        self.prompts.append("".join(part for message in messages for part in message.parts if isinstance(part, str)))
        return self.replies[min(len(self.prompts), len(self.replies)) - 1]


@pytest.fixture
def store():
    with Store() as store:
        yield store


@pytest.fixture
def run_replies(shared_env, store):
    """A function that runs an episode at a URL with scripted replies, and returns it with the prompts."""

    def run_episode(dialect, url, replies, earlier=None, has_memory=True, **settings):
        model = ScriptedModel(replies)
        memory = TextMemory(100, estimate_tokens) if has_memory else None
        loop = Loop(shared_env, store, DialectPolicy("model", DIALECTS[dialect], model), memory, **settings)
        return loop.run(Task("", "Do it", url), earlier), model.prompts

    return run_episode


def format_fara_call(action, **arguments):
    return f"<tool_call>\n{json.dumps({'arguments': {'action': action, **arguments}})}\n</tool_call>"


FARA_CLICK = format_fara_call("left_click", coordinate=[100, 100])
FARA_ANSWER = format_fara_call("terminate", answer="done")


def test_unreadable_reply_is_retried_once_and_then_fails_the_step(run_replies, site):
    episode, prompts = run_replies("ui-tars", site.add_page("Hi"), ["Hm", "Action: wait", "Hm", "Action: finished()"])
    assert [(step.action.kind, bool(step.error)) for step in episode.steps] == [("wait", True), ("answer", False)]
    assert "could not be read" in prompts[1]


def test_ui_tars_types_and_submits_in_one_reply(run_replies, site):
    site.add_page("Results", "/find")
    url = site.add_page(f"<form action=/find><input name=q {FIXED_BOX}></form>")
    replies = ["Action: click(start_box='(50,50)')\n\ntype(content='plum\\n')", "Action: finished()"]
    episode, _ = run_replies("ui-tars", url, replies)
    assert episode.final.url.endswith("/find?q=plum")


def test_fara_types_at_the_cursor(run_replies, site):
    first_line = format_fara_call("type", text="Dear Ann,")
    second_line = format_fara_call("type", text="See you.")
    replies = [FARA_CLICK, first_line, format_fara_call("key", keys=["Enter"]), second_line, FARA_ANSWER]
    episode, _ = run_replies("fara", site.add_page(f"<textarea {FIXED_BOX}></textarea>"), replies)
    assert episode.final.elements[0].value == "Dear Ann,\nSee you."


def test_fara_types_over_a_triple_click_selection(run_replies, site):
    replies = [
        format_fara_call("triple_click", coordinate=[100, 100]),
        format_fara_call("type", text="new"),
        FARA_ANSWER,
    ]
    episode, _ = run_replies("fara", site.add_page(f"<input value='old words' {FIXED_BOX}>"), replies)
    assert episode.final.elements[0].value == "new"


@pytest.mark.parametrize(
    "field, text, expected",
    [("<select {}><option>Apple<option>Plum</select>", "Plum", "Plum"), ("<input type=date {}>", "03152024", "2024-03-15")],
)  # fmt: skip
def test_fara_types_into_selects_and_dates(run_replies, site, field, text, expected):
    replies = [format_fara_call("key", keys=["Tab"]), format_fara_call("type", text=text), FARA_ANSWER]
    episode, _ = run_replies("fara", site.add_page(field.format("aria-label=Field")), replies)
    assert episode.final.elements[0].value == expected


def test_fara_scrolls_the_area_under_the_mouse_by_its_pixels(run_replies, site):
    url = site.add_page(
        "<div style='overflow:auto;width:300px;height:200px' onscroll='document.title=this.scrollTop'>"
        "<p style='height:5000px'>Inner</div><p style='height:5000px'>Outer"
    )
    replies = [
        format_fara_call("mouse_move", coordinate=[100, 100]),
        format_fara_call("scroll", pixels=-500),
        FARA_ANSWER,
    ]
    episode, _ = run_replies("fara", url, replies)
    assert (episode.final.title, episode.final.scroll.y) == ("360", 0)  # half of the viewport's 720 pixels


def test_fara_uses_the_browser_shortcuts(run_replies, site):
    url = site.add_page("<p style='height:3000px'>Top<p>Needle")
    replies = [format_fara_call("visit_url", url=site.add_page("Other", "/other"))]
    replies += [format_fara_call("key", keys=keys) for keys in (["F5"], ["Alt", "Left"], ["ctrl", "f"])]
    episode, _ = run_replies("fara", url, [*replies, format_fara_call("type", text="Needle\n"), FARA_ANSWER])
    assert site.requests.count(("127.0.0.1", "/other")) == 2
    assert "Needle" in episode.final.text


def test_fara_reads_the_whole_page_once(run_replies, site):
    url = site.add_page("<p>A line of filler text.</p>" * 600 + "<p>Code K7M2")
    replies = [format_fara_call("read_page_answer_question", question="Code?"), FARA_CLICK, FARA_ANSWER]
    _, prompts = run_replies("fara", url, replies)
    assert ["K7M2" in prompt for prompt in prompts] == [False, True, False]


@pytest.mark.parametrize("dialect, max_steps, expected", [("fara", None, 60), ("generic", None, 15), ("fara", 5, 5)])
def test_pointing_policy_gets_more_steps_unless_a_limit_is_given(shared_env, store, site, dialect, max_steps, expected):
    policy = DialectPolicy(
        "model", DIALECTS[dialect], lambda _: FARA_ANSWER if dialect == "fara" else json.dumps(ANSWER)
    )
    decide = policy.decide
    steps_left = []
    policy.decide = lambda situation, latents: steps_left.append(situation.steps_left) or decide(situation, latents)
    Loop(shared_env, store, policy, max_steps=max_steps).run(Task("", "Do it", site.add_page("Hi")))
    assert steps_left[0] == expected


def test_action_list_runs_in_order_with_one_request(run_replies, site):
    site.add_page("Saved", "/save")
    actions = [{"action": "type", "element": index, "value": value} for index, value in ((1, "x"), (2, "y"))]
    episode, prompts = run_replies(
        "generic", site.add_page(FORM), [[*actions, {"action": "click", "element": 3}], ANSWER]
    )
    assert episode.final.url.endswith("/save?a=x&b=y")
    assert len(prompts) == 2


def test_action_list_never_acts_on_the_next_page(run_replies, site):
    site.add_page(FORM, "/save")
    actions = [{"action": "click", "element": 3}, *[{"action": "type", "element": 1, "value": "x"}] * 2]
    episode, prompts = run_replies("generic", site.add_page(FORM), [actions, ANSWER])
    assert [element.value for element in episode.final.elements] == ["", "", ""]
    assert "2. type [1] (failed:" in prompts[1]
    assert "The remaining 1 of that list were not run" in prompts[1]


def test_memory_actions_cost_no_step_up_to_the_step_limit(run_replies, site):
    episode, _ = run_replies("generic", site.add_page("Hi"), [{"action": "note", "value": "a"}], max_steps=4)
    assert (episode.status, len(episode.steps)) == ("max_steps", 8)


def test_note_beyond_the_limit_fails(run_replies, site):
    note = {"action": "note", "value": "a" * (MAX_NOTE_CHARACTERS // 2 + 1)}
    episode, _ = run_replies("generic", site.add_page("Hi"), [[note, note], ANSWER])
    assert episode.steps[0].error is None
    assert "20,000 fit" in episode.steps[1].error


def test_workflow_omits_memory_actions(run_replies, site):
    episode, _ = run_replies(
        "generic", site.add_page("Hi"), [[{"action": "note", "value": "a"}, {"action": "read"}, ANSWER]]
    )
    assert [step.action.kind for step in list_recorded_steps(episode)] == ["answer"]


def test_value_from_read_has_a_source(run_replies, site):
    url = site.add_page("<p>A line of filler text.</p>" * 600 + "<p>Code K7M2")
    episode, _ = run_replies("generic", url, [{"action": "read"}, {"action": "answer", "value": "K7M2"}])
    assert [claim.source for claim in episode.claims] == [f"{episode.id}/0"]


def test_recall_finds_an_earlier_page_of_the_task(run_replies, site):
    leave = {"action": "goto", "value": site.add_page("Empty", "/next")}
    recall = {"action": "recall", "value": "locker code"}
    episode, prompts = run_replies("generic", site.add_page("<p>Locker code: K7M2"), [[leave, recall], ANSWER])
    assert f"Locker code: K7M2 (observed, this task, source {episode.id}/0/" in prompts[1]


@pytest.fixture
def locker_episode(run_replies, site):
    """An earlier episode on `site` that saw a code."""
    site.add_page("Empty")
    return run_replies("generic", site.add_page("<p>Locker code: K7M2", "/locker"), [ANSWER])[0]


RECALL_REPLIES = [
    {"action": "recall", "value": "locker code"},
    {"action": "note", "value": "K7M2"},
    {"action": "answer", "value": "K7M2"},
]


def test_value_recalled_from_an_earlier_task_has_a_source(run_replies, site, locker_episode):
    episode, _ = run_replies("generic", site.origin, RECALL_REPLIES)
    assert "Locker code: K7M2" in episode.steps[0].result
    assert episode.claims[0].source.startswith(locker_episode.id)


def test_recall_does_not_cross_sites(run_replies, site, locker_episode):
    episode, _ = run_replies("generic", site.other_origin, RECALL_REPLIES)
    assert episode.steps[0].result == "(Nothing matches.)"


def test_recall_keeps_to_the_given_episodes(run_replies, site, locker_episode):
    episode, _ = run_replies("generic", site.origin, RECALL_REPLIES, earlier=())
    assert episode.steps[0].result == "(Nothing matches.)"


def test_recall_fails_without_memory(run_replies, site, locker_episode):
    episode, _ = run_replies("generic", site.origin, RECALL_REPLIES, has_memory=False)
    assert "memory mode 'none'" in episode.steps[0].error


def test_forgetting_an_episode_removes_what_was_recalled_and_noted_from_it(run_replies, site, store, locker_episode):
    episode, _ = run_replies("generic", site.origin, [*RECALL_REPLIES[:2], ANSWER])
    execute_plan(store, plan(store, [locker_episode.id]))
    assert "K7M2" not in repr(store.load(episode.id))


def test_forgetting_a_site_removes_what_the_episode_recalled_of_its_own_visit(run_replies, site, store):
    site.add_page("<p>Locker code: K7M2", "/locker")
    url = site.add_page("Empty")
    visits = [{"action": "goto", "value": target} for target in (f"{site.other_origin}/locker", url)]
    episode, _ = run_replies("generic", url, [visits, *RECALL_REPLIES[:2], ANSWER])
    assert "K7M2" in episode.steps[2].result
    execute_plan(store, plan(store, site="localhost"))
    assert "K7M2" not in repr([store.load(header.id) for header in store.headers()])


def test_read_returns_each_row_of_a_long_table_once():
    rows = tuple(f"Row {index} | {'x' * 90}" for index in range(300))
    text = PageText(("Intro", *rows), (("Other",), rows))
    first_page, second_page = (
        format_page_text(text, request).splitlines() for request in ("table 2", "Table 2, page 2")
    )
    assert first_page[0] == "(table 2, page 1 of 2)"
    assert (*first_page[1:], *second_page[2:]) == rows


@pytest.mark.parametrize(
    "value, expected_message", [("table 1", "no table 1"), ("page 0", "no page 0"), ("all", "got 'all'")]
)
def test_invalid_read_request_is_explained(value, expected_message):
    with pytest.raises(ActionError, match=expected_message):
        format_page_text(PageText(("Hi",)), value)
