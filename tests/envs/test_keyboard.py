"""Typing at the cursor, browser shortcuts and the wheel, as a policy that points uses them."""

import pytest

from memonaut.envs import Action, InputError, Secret


def click_centre(user, name, **fields):
    box = user.element(name).box
    return user.perform_action("click", point=(box.x + box.width / 2, box.y + box.height / 2), **fields)


@pytest.mark.parametrize("field", ["<textarea aria-label=F></textarea>", "<div contenteditable aria-label=F></div>"])
def test_typing_without_a_target_continues_at_the_cursor(user, site, field):
    user.open(site.add_page(field))
    click_centre(user, "F")
    user.perform_action("type", value="Dear Ann,")
    user.perform_action("press", value="Enter")
    user.perform_action("type", value="See you.")
    assert user.element("F").value == "Dear Ann,\nSee you."


def test_typing_replaces_what_a_triple_click_selected(user, site):
    user.open(site.add_page("<input aria-label=F value='two words'>"))
    click_centre(user, "F", click_count=3)
    user.perform_action("type", value="new")
    assert user.element("F").value == "new"


def test_keep_text_appends_to_the_target(user, site):
    user.open(site.add_page("<input aria-label=F size=5 value='a long first part'>"))
    user.perform_action("type", "F", ", more", keep_text=True)
    assert user.element("F").value == "a long first part, more"


def test_typing_at_the_cursor_chooses_an_option(user, site):
    user.open(site.add_page("<select aria-label=F><option>Oslo<option>New Delhi<option>New York</select>"))
    click_centre(user, "F")
    user.perform_action("type", value="New York")
    user.perform_action("press", value="Enter")
    assert user.element("F").value == "New York"


@pytest.mark.parametrize("text", ["04/17/2031", "04172031", "2031-04-17"])
def test_typing_at_the_cursor_fills_a_date_field(user, site, text):
    user.open(site.add_page("<input type=date aria-label=F autofocus>"))
    user.perform_action("type", value=text)
    assert user.element("F").value == "2031-04-17"


@pytest.mark.parametrize(
    ("page", "expected_error"),
    [
        ("<input aria-label=F>", "No text field has the focus"),
        ("<button autofocus>Delete</button>", "No text field has the focus"),
        ("<div tabindex=0 autofocus>Panel</div>", "No text field has the focus"),
        ("<select autofocus><option>Oslo</select>", "options are: Oslo"),
        ("<input type=date autofocus>", "ignored the typing"),
        ("<input autofocus maxlength=8 value=12345>", "did not keep"),
    ],
)
def test_typing_at_the_cursor_without_effect_is_an_error(user, site, page, expected_error):
    user.open(site.add_page(page))
    assert expected_error in user.try_action("type", value="no such").error


def test_secret_stays_masked_when_more_text_follows_it(create_user, site):
    user = create_user(secrets={"key": Secret("heron-5820", "127.0.0.1")})
    user.open(site.add_page("<input aria-label=F autofocus><p>Key: heron-5820"))
    user.perform_action("type", value="{{key}}")
    user.perform_action("type", value="x")
    assert user.element("F").value == "****"
    assert "heron" not in repr(user.env.read_page())


def test_alt_arrows_move_through_the_history(user, site):
    user.open(site.add_page("<title>One</title>"))
    user.perform_action("goto", value=site.add_page("<title>Two</title>", "/two"))
    assert user.perform_action("press", value="Alt+Left").title == "One"
    assert user.perform_action("press", value="alt+ArrowRight").title == "Two"


def test_f5_reloads_the_page(user, site):
    user.open(site.add_page("Old"))
    site.add_page("New")
    assert user.perform_action("press", value="f5").text == "New"


def test_f5_does_not_submit_a_form_again(user, site):
    site.add_page("Thanks", "/order")
    user.open(site.add_page("<form method=post action=/order><button>Order</button></form>"))
    user.perform_action("click", "Order")
    assert "submit its form again" in user.try_action("press", value="F5").error


def test_find_shortcut_is_an_error(user, site):
    user.open(site.add_page("Text"))
    assert "no find bar" in user.try_action("press", value="ctrl+f").error


@pytest.mark.parametrize("keys", ["Control+f", "F5"])
def test_page_may_handle_a_browser_shortcut(user, site, keys):
    user.open(site.add_page("<body onkeydown=\"document.title = 'handled'; return false\">Text"))
    assert user.perform_action("press", value=keys).title == "handled"


def test_wheel_scrolls_the_panel_under_the_mouse_by_its_pixels(user, site):
    panel = "<div id=panel style='height:200px;overflow:auto'><p style='height:2000px'>Rows</div>"
    user.open(site.add_page(panel + "<p style='height:2000px'>Page"))
    user.perform_action("scroll", value="down", point=(50, 50), pixels=130)
    user.perform_action("scroll", value="down", pixels=20)
    assert user.env.evaluate("[panel.scrollTop, scrollY]") == [150, 0]


@pytest.mark.parametrize(("name", "value"), [("pixels", -1), ("pixels", float("nan")), ("click_count", 4)])
def test_number_outside_its_range_is_rejected(name, value):
    with pytest.raises(InputError, match=name):
        Action("scroll", **{name: value})
