"""Each dialect's parser. The replies have the forms that each model's own harness parses."""

import io
import json
import time
from dataclasses import replace

import pytest
from PIL import Image

from memonaut.agent import Situation
from memonaut.agent.dialects import DIALECTS, select_dialect
from memonaut.envs import Action, Box, Element, Observation
from memonaut.memory import Step


def create_situation():
    jpeg = io.BytesIO()
    Image.new("RGB", (1440, 900)).save(jpeg, "JPEG")
    elements = (Element(7, "textbox", "Name", Box(10, 10, 80, 20), 0), Element(9, "button", "Go", Box(0, 50, 9, 9), 1))
    return Situation('Say "hi" (twice)', Observation("http://a.test/x", elements=elements, screenshot=jpeg.getvalue()))


def format_fara_call(action, **arguments):
    call = json.dumps({"name": "computer_use", "arguments": {"action": action, **arguments}})
    return f"I will.\n<tool_call>\n{call}\n</tool_call>"


SITUATION = create_situation()
ENTER = Action("press", value="Enter")
TYPE_JSON = '{"action": "type", "element": 7, "value": "Ada"}'
CLICK_JSON = '{"action": "click", "element": 9}'
LONG_MALFORMED_REPLIES = {
    "nested objects": '{"a":' * 50_000,
    "closed nested objects": '{"a":' * 1500 + "[" + "1," * 100_000 + "1]" + "}" * 1500,
    "unterminated strings": '{"' * 120_000,
    "deep value": '{"action": "answer", "value": ' + "[" * 120_000,
    "deep call": "<tool_call>" + "[" * 240_000,
    "unclosed calls": "Action: a(" * 25_000,
    "whitespace": "Action: a()" + " \n" * 120_000 + "x",
    "long separator": CLICK_JSON + "1" * 240_000 + CLICK_JSON,
}


@pytest.mark.parametrize(
    "reply, expected",
    [(" type Name = Ada Stone", Action("type", 7, "Ada Stone")), (' answer Say " hi"', Action("answer", value='Say "hi"'))],
)  # fmt: skip
def test_native_reply_is_parsed(reply, expected):
    assert DIALECTS["memonaut"].parse(reply, SITUATION) == [expected]


@pytest.mark.parametrize(
    "reply, expected",
    [
        ('A {field}.\n```json\n{"action": "Type", "element": "[7]", "value": "{{pin}}"}\n```', Action("type", 7, "{{pin}}")),
        ('{"action": "type", "element": 7, "value": "s", "append": true}', Action("type", 7, "s", keep_text=True)),
        ('{"action": "drag", "element": 7, "to": 9}', Action("drag", 7, to=9)),
        ('{"action": "answer", "value": 4}', Action("answer", value="4")),
        ('{"action": "answer", "value": {"action": "é"}}', Action("answer", value='{"action": "é"}')),
        ('{"action": "answer", "value": [' + '{"a": 1}, ' * 500 + "2]}", Action("answer", value="[" + '{"a": 1}, ' * 500 + "2]")),
        (f'<think>Perhaps {TYPE_JSON}? No.</think>{CLICK_JSON}', Action("click", 9)),
        ('{"action": "read", "value": "table 2"}', Action("read", value="table 2")),
        ('{"action": "call_tool", "name": "add", "arguments": {"a": 1}}', Action("call_tool", value='{"name": "add", "arguments": {"a": 1}}')),
    ],
)  # fmt: skip
def test_generic_action_is_parsed(reply, expected):
    assert DIALECTS["generic"].parse(reply, SITUATION) == [expected]


@pytest.mark.parametrize(
    "template", ["Fill in.\n[%s, %s]", '{"actions": [%s,\n%s]}', "%s\n%s", "1. %s\n2. %s", "```json\n%s\n```\n```json\n%s\n```"]
)  # fmt: skip
def test_generic_action_list_is_parsed_in_order(template):
    actions = DIALECTS["generic"].parse(template % (TYPE_JSON, CLICK_JSON), SITUATION)
    assert actions == [Action("type", 7, "Ada"), Action("click", 9)]


@pytest.mark.parametrize(
    "reply, expected_message",
    [
        (f"{TYPE_JSON} and afterwards {CLICK_JSON}", "several places"),
        (f'[{TYPE_JSON}, {{"action": click}}, {CLICK_JSON}]', "malformed"),
        (f'[{{"action": click}}, {CLICK_JSON}]', "not valid JSON"),
        (f'[{TYPE_JSON}, {{"action": "click", "element"', "not valid JSON"),
        (f'{{"actions": [{TYPE_JSON}, "click"]}}', "each item"),
        (f'[{{"action": "answer"}}, {CLICK_JSON}]', "must be the last"),
        (CLICK_JSON * 21, "at most 20"),
    ],
)
def test_generic_reply_is_rejected_rather_than_run_in_part(reply, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        DIALECTS["generic"].parse(reply, SITUATION)


@pytest.mark.parametrize(
    "reply, expected",
    [
        (format_fara_call("left_click", coordinate=[500, 100]), Action("click", point=(720, 90))),
        (format_fara_call("triple_click", coordinate=[500, 100]), Action("click", point=(720, 90), click_count=3)),
        (format_fara_call("mouse_move", coordinate=[1000, 1000]), Action("hover", point=(1439, 899))),
        (format_fara_call("scroll", pixels=300), Action("scroll", value="up", pixels=270)),
        (format_fara_call("hscroll", pixels=-500), Action("scroll", value="left", pixels=720)),
        (format_fara_call("key", keys=["ctrl", "a"]), Action("press", value="ctrl+a")),
        (format_fara_call("visit_url", url="a.test/b"), Action("goto", value="https://a.test/b")),
        (format_fara_call("visit_url", url="green tea"), Action("goto", value="https://www.bing.com/search?q=green+tea")),
        (format_fara_call("read_page_answer_question", question="Who?"), Action("read")),
        (format_fara_call("pause_and_memorize_fact", fact="K7"), Action("note", value="K7")),
        (format_fara_call("ask_user_question", question="Which?"), Action("give_up", value="Which?")),
        (format_fara_call("terminate", answer="4"), Action("answer", value="4")),
    ],
)  # fmt: skip
def test_fara_call_is_parsed(reply, expected):
    assert DIALECTS["fara"].parse(reply, SITUATION) == [expected]


@pytest.mark.parametrize(
    "previous, reply, expected",
    [
        (ENTER, "hotkey(key='ctrl f')\n\ntype(content='tea\\n')", [Action("wait", value="0"), Action("find", value="tea")]),
        (Action("find", value="tea"), "hotkey(key='enter')", [Action("find", value="tea")]),
        (Action("find", value="tea"), "hotkey(key='esc')\n\ntype(content='a')", [Action("press", value="esc"), Action("type", value="a")]),
    ],
)  # fmt: skip
def test_keys_go_to_the_find_bar_until_it_loses_the_focus(previous, reply, expected):
    situation = replace(SITUATION, history=[Step(SITUATION.observation, previous)])
    assert DIALECTS["ui-tars"].parse(f"Action: {reply}", situation) == expected


def test_fara_drag_starts_at_the_mouse_position():
    history = [Step(SITUATION.observation, action) for action in (Action("hover", point=(5, 6)), ENTER)]
    reply = format_fara_call("left_click_drag", coordinate=[500, 100])
    actions = DIALECTS["fara"].parse(reply, replace(SITUATION, history=history))
    assert actions == [Action("drag", point=(5, 6), to=(720, 90))]


@pytest.mark.parametrize(
    "reply, expected",
    [  # the model receives 1440x900 as 1428x896
        ("Thought: Go.\nAction: click(start_box='<|box_start|>(714,448)<|box_end|>')", [Action("click", point=(720, 450))]),
        ("Action: drag(start_point='<point>0 0</point>', end_point='<point>714 448</point>')", [Action("drag", point=(0, 0), to=(720, 450))]),
        ("Action: drag(start_box='(0,0)', end_box='(714,448)')", [Action("drag", point=(0, 0), to=(720, 450))]),
        ("Action: right_single(start_box='(0,0,1428,896)')", [Action("right_click", point=(720, 450))]),
        ("Thought: Type.\nAction: type(content='it's \\\"so\\\" (é)\\n')", [Action("type", value='it\'s "so" (é)'), ENTER]),
        ("Action: scroll(point='<point>714 448</point>', direction='down')", [Action("scroll", value="down", point=(720, 450), pixels=600)]),
        ("Action: hotkey(key='ctrl down')", [Action("press", value="ctrl+ArrowDown")]),
        ("Action: type(content='a')\n\nhotkey(key='enter')", [Action("type", value="a"), Action("press", value="enter")]),
        ("Action: click(start_box='(714,448)')\ntype(content='a')", [Action("click", point=(720, 450)), Action("type", value="a")]),
        ("Thought: Not Action: wait() again.\nAction: finished(content='f('a')\nb')", [Action("answer", value="f('a')\nb")]),
        ("Action: finished()", [Action("answer", value="")]),
    ],
)  # fmt: skip
def test_ui_tars_calls_are_parsed(reply, expected):
    assert DIALECTS["ui-tars"].parse(reply, SITUATION) == expected


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "reply",
    [
        "",
        "click Nothing",
        '{"action": "click", "element": 8}',
        '{"action": "fly"}',
        '{"action": "click", "element": [7.5]}',
        format_fara_call("left_click"),
        format_fara_call("left_click", coordinate=[1, 2000]),
        format_fara_call("left_click", coordinate="NaN"),
        format_fara_call(["type"]),
        format_fara_call("hscroll", pixels=10**400),
        format_fara_call("scroll", pixels="NaN"),
        "<tool_call>[]</tool_call>",
        "Action: click(point='here')",
        "Action: __import__('os')",
        "Action: type(content='a')\n\nfly(key='enter')",
    ],
)
def test_invalid_reply_raises_value_error(dialect, reply):
    with pytest.raises(ValueError):
        DIALECTS[dialect].parse(reply, SITUATION)


@pytest.mark.parametrize("dialect", ["generic", "fara", "ui-tars"])
@pytest.mark.parametrize("case_name", LONG_MALFORMED_REPLIES)
def test_long_malformed_reply_is_rejected_quickly(dialect, case_name):
    start = time.process_time()
    with pytest.raises(ValueError):
        DIALECTS[dialect].parse(LONG_MALFORMED_REPLIES[case_name], SITUATION)
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    "model_name, expected",
    [
        ("microsoft/Fara1.5-4B", "fara"),
        ("x/UI_TARS-1.5-7B", "ui-tars"),
        ("microsoft/Fara-7B", "generic"),
        ("Qwen/Qwen3.5-4B", "generic"),
    ],
)
def test_model_name_selects_the_dialect(model_name, expected):
    assert select_dialect(model_name).name == expected
