"""An action that has no effect is an error, and a field that only reformats its input is not."""

import pytest

from memonaut.envs.browser.readback import has_lost_input

DROP_DOWN = """<div role=combobox onclick='list.hidden=false'>Fruit</div>
    <div id=list hidden><div role=option onclick='list.hidden=true'>Plum</div></div>"""


@pytest.mark.parametrize(
    ("typed", "actual"),
    [
        ("5551234567", "+1 (555) 123-4567"),
        ("ab12 3cd", "AB12 3CD"),
        ("1.50", "1.5"),
        ("1234", "12.34"),
        ("04/07/2031", "4/7/2031"),
        ("Café menu", "cafe-menu"),
        ("2031-04-17", "17 Apr 2031"),
    ],
)
def test_reformatted_input_is_accepted(typed, actual):
    assert not has_lost_input(typed, actual)


@pytest.mark.parametrize(("typed", "actual"), [("AB12", "12"), ("500", "100"), ("harbour", "harb"), ("harbour", "")])
def test_dropped_or_clamped_input_is_detected(typed, actual):
    assert has_lost_input(typed, actual)


def test_input_moved_into_tags_is_accepted():
    assert not has_lost_input("red, blue", "blue", surroundings="red x")


@pytest.mark.parametrize(
    ("page", "kind", "name", "value", "expected"),
    [
        ("<input aria-label=T oninput=\"value=value.replace(/\\D/g,'')\">", "type", "T", "AB12", "did not keep"),
        ("<div contenteditable aria-label=T onbeforeinput='return false'></div>", "type", "T", "x", "did not keep"),
        ("<pre contenteditable aria-label=T onbeforeinput='return false'>a</pre>", "type", "T", "x", "differs"),
        ("<select aria-label=T onchange='selectedIndex=0'><option>A<option>B</select>", "select", "T", "B", "rejected"),
        (DROP_DOWN, "select", "Fruit", "Plum", "changed nothing"),
        ("<div role=slider aria-label=T aria-valuenow=5 tabindex=0>o</div>", "type", "T", "7", "now at 5"),
        ("<div role=slider aria-label=T aria-valuenow=5 tabindex=0>o</div>", "type", "T", "700", "from 0 to 100"),
    ],
)
def test_action_without_effect_is_an_error(user, site, page, kind, name, value, expected):
    user.open(site.add_page(page))
    assert expected in user.try_action(kind, name, value).error


def test_command_menu_may_reset_itself(user, site):
    user.open(site.add_page("<select aria-label=T onchange='this.after(value);value=0'><option>A<option>B</select>"))
    assert user.perform_action("select", "T", "B").text == "B"


def test_textarea_that_closes_brackets_keeps_the_typed_text(user, site):
    handler = "if (event.key == '(') { setRangeText(')'); }"
    user.open(site.add_page(f'<textarea aria-label=T onkeydown="{handler}"></textarea>'))
    user.perform_action("type", "T", "f(x)")
    assert user.element("T").value == "f(x)"


def test_drag_without_effect_is_an_error(user, site):
    user.open(site.add_page("<p style='cursor:grab'>Card</p><button>Bin</button>"))
    assert "changed nothing" in user.try_action("drag", "Card", to=user.element("Bin").id).error


def test_hold_to_drag_reaches_an_offscreen_target(user, site):
    observation = user.open(
        site.add_page("""<p style='cursor:grab' onpointerdown='timer = setTimeout(() => window.isHeld = true, 500)'>Card</p>
        <button style='margin-top:1500px' onpointerup="if (window.isHeld) innerText = 'Dropped'">Bin</button>
        <script>onpointermove = () => clearTimeout(window.timer)</script>""")
    )
    assert "Dropped" in user.perform_action("drag", "Card", to=observation.offscreen_elements[0].id).text


def test_sideways_scroll_moves_the_widest_panel(user, site):
    user.open(site.add_page("<div style='overflow:auto'><p style='width:2000px;text-align:right'>Last column</div>"))
    assert "Last column" in user.perform_action("scroll", value="right").text
