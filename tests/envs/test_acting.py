"""Each kind of action, its errors, and what a step waits for."""

from pathlib import Path

import pytest

from memonaut.envs import Action, InputError

LOG_SCRIPT = "<p id=out></p><script>const log = (t) => out.append(` ${t}`)</script>"


@pytest.mark.parametrize(("kind", "event"), [("double_click", "dblclick"), ("right_click", "contextmenu")])
def test_click_variant_dispatches_its_event(user, site, kind, event):
    user.open(site.add_page(LOG_SCRIPT + f'<button on{event}="log(event.type);return false">B</button>'))
    assert event in user.perform_action(kind, "B").text


def test_click_at_a_point_has_its_coordinates(user, site):
    canvas = (
        "<canvas style='position:absolute;left:0;top:300px' onclick='log(event.offsetX+`,`+event.offsetY)'></canvas>"
    )
    user.open(site.add_page(LOG_SCRIPT + canvas))
    assert "40,20" in user.perform_action("click", point=(40, 320)).text


def test_click_outside_the_viewport_is_an_error(user, site):
    user.open(site.add_page(""))
    assert "outside" in user.try_action("click", point=(5000, 1)).error


def test_drag_dispatches_a_native_drop(user, site):
    zone = "<div style='margin-top:99px' ondragover='event.preventDefault()' ondrop=log('dropped')>Bin</div>"
    user.open(site.add_page(LOG_SCRIPT + "<div draggable=true>Card</div>" + zone))
    assert "dropped" in user.perform_action("drag", "Card", to=user.element("Bin").id).text


def test_drag_to_a_point_moves_a_range_input(user, site):
    user.open(site.add_page("<input type=range aria-label=Level value=50>"))
    box = user.element("Level").box
    user.perform_action("drag", "Level", to=(box.x + box.width, box.y + 5))
    assert user.element("Level").value == "100"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("<div contenteditable aria-label=F><p>old <b>text</b></p></div>", "new words"),
        ("<textarea aria-label=F>old</textarea>", "two\nlines\tand a tab"),
        ("<textarea aria-label=F></textarea>", "long " * 150),
        ("<input aria-label=F value=old>", ""),
        ("<input aria-label=F type=number value=3>", "-4.5"),
        ("<input aria-label=F type=email value=a@b.c>", "x@y.z"),
        ("<input aria-label=F type=time>", "14:30"),
        ("<input aria-label=F type=color>", "#3366cc"),
        ("<input aria-label=F type=range>", "70"),
        ("<iframe title=F srcdoc='<body contenteditable style=height:99px>old'></iframe>", "in an editor"),
        ("<input aria-label=F onkeydown='held=1' oninput='if(!held)value=``;held=0'>", "緑茶 é"),
    ],
)
def test_typing_replaces_the_content(user, site, field, value):
    user.open(site.add_page(field))
    user.perform_action("type", "F", value)
    assert user.element("F").value == value


def test_typing_continues_in_the_field_that_takes_the_focus(user, site):
    boxes = "".join(
        f"<input maxlength=1 aria-label=D{index} oninput='nextElementSibling.focus()'>" for index in range(3)
    )
    user.open(site.add_page(boxes + "<input aria-label=Last>"))
    user.perform_action("type", "D0", "123")
    user.perform_action("type", value="more")
    assert [element.value for element in user.observation.elements] == ["1", "2", "3", "more"]


def test_a_line_break_does_not_submit_a_form(user, site):
    user.open(site.add_page("<form action=/sent><input aria-label=F></form>"))
    assert user.perform_action("type", "F", "a\nb").elements[0].value == "a b"


def test_select_adds_to_a_multiple_list(user, site):
    user.open(site.add_page("<select multiple aria-label=Many><option>A<option>B<option>C</select>"))
    user.perform_action("select", "Many", "A")
    user.perform_action("select", "Many", "c")
    assert user.element("Many").value == "A, C"


def test_select_opens_a_custom_drop_down(user, site):
    options = "<div id=list hidden><div role=option onclick=log('plum')>Plum</div></div>"
    user.open(site.add_page(LOG_SCRIPT + "<div role=combobox onclick='list.hidden=false'>Fruit</div>" + options))
    assert "plum" in user.perform_action("select", "Fruit", "Plum").text


@pytest.mark.parametrize(
    ("page", "kind", "value", "expected_error"),
    [
        ("<button disabled>T</button>", "click", None, "disabled"),
        ("<button>T</button>", "type", "x", "takes no text"),
        ("<input aria-label=T readonly>", "type", "x", "read-only"),
        ("<input aria-label=T maxlength=2>", "type", "long", "only 2 characters"),
        ("<input aria-label=T onkeydown='return false'>", "type", "x", "ignored"),
        ("<input aria-label=T type=date>", "type", "17 April", "like 2031-04-17"),
        ("<input aria-label=T>", "type", None, "needs a value"),
        ("<input aria-label=T>", "press", "Hyperdrive", "Unknown key"),
        ("<select aria-label=T><option>A<option disabled>B</select>", "select", "B", "options are: A"),
        ("<button>T</button>", "scroll", "down", "any further"),
        ("<button>T</button>", "upload", "upload-sample.txt", "did not ask for a file"),
        ("<button>T</button>", "find", "absent", "not on the page"),
        ("<button>T</button>", "back", None, "no earlier page"),
        ("<button>T</button>", "switch_tab", "7", "no tab"),
        ("<button>T</button>", "wait", "soon", "number of seconds"),
    ],
)
def test_failed_action_reports_its_cause_once(user, site, page, kind, value, expected_error):
    user.open(site.add_page(page))
    assert expected_error in user.try_action(kind, "T", value).error
    assert user.env.observe().error is None


def test_error_names_an_unknown_element(user, site):
    user.open(site.add_page(""))
    assert "no element 99" in user.env.step(Action("click", 99))[0].error


def test_error_names_an_unknown_kind():
    with pytest.raises(InputError, match="Unknown action 'teleport'"):
        Action("teleport")


@pytest.mark.parametrize(
    ("change", "expected_error"),
    [
        ("cover.hidden = false", "covered by"),
        ("target.onpointerenter = () => cover.hidden = false", "covered by"),
        ("target.remove()", "no longer on the page"),
        ("target.innerText = 'Delete everything'", "has changed"),
        ("addEventListener('pointermove', () => ++moves > 1 && (cover.hidden = false))", "in front"),
    ],
)
def test_click_on_a_changed_or_covered_element_is_cancelled(user, site, change, expected_error):
    cover = "<div id=cover hidden onclick=log('wrong') style='position:fixed;inset:0'>Advert</div>"
    user.open(site.add_page(LOG_SCRIPT + "<button id=target onclick=log('wrong')>Save</button>" + cover))
    user.env.evaluate(f"() => {{ window.moves = 0; {change} }}")
    assert expected_error in user.try_action("click", "Save").error
    assert user.env.evaluate("out.innerText") == ""


def test_a_click_follows_an_element_that_has_moved(user, site):
    user.open(site.add_page(LOG_SCRIPT + "<button id=b onclick=log('right')>Save</button>"))
    user.env.evaluate("b.style.marginLeft = '400px'")
    assert "right" in user.perform_action("click", "Save").text


def test_scroll_and_find_move_the_main_panel_of_a_fixed_page(user, site):
    rows = "".join(f"<p>Row {index}</p>" for index in range(300))
    user.open(
        site.add_page(f"<body style='margin:0;overflow:hidden'><div style='height:100vh;overflow:auto'>{rows}</div>")
    )
    assert user.perform_action("scroll", value="down").scroll.y > 400
    assert "Row 250" in user.perform_action("find", value="row 250").text


def test_back_and_forward_move_through_the_history(user, site):
    user.open(site.add_page("<title>One</title>"))
    assert user.perform_action("goto", value=site.add_page("<title>Two</title>", "/two")).title == "Two"
    assert user.perform_action("back").title == "One"
    assert user.perform_action("forward").title == "Two"


def test_pop_up_is_the_active_tab_until_it_closes(user, site):
    site.add_page("<title>Two</title><button onclick=window.close()>Close</button>", "/two")
    user.open(site.add_page("<title>One</title><button onclick=\"window.open('/two')\">Pop</button>"))
    assert [(tab.title, tab.active) for tab in user.perform_action("click", "Pop").tabs] == [
        ("One", False),
        ("Two", True),
    ]
    assert user.perform_action("click", "Close").title == "One"


def test_tab_actions_open_switch_and_close_tabs(user, site):
    user.open(site.add_page("<title>One</title>"))
    assert len(user.perform_action("new_tab", value=site.add_page("<title>Two</title>", "/two")).tabs) == 2
    assert user.perform_action("switch_tab", value="0").title == "One"
    assert [tab.title for tab in user.perform_action("close_tab").tabs] == ["Two"]


def test_each_dialog_stays_open_until_an_action_answers_it(user, site):
    script = "log(confirm('Sure?')); log(prompt('Name?', 'Al')); alert('Bye'); log('end')"
    observation = user.open(
        site.add_page(LOG_SCRIPT + f'<button onclick="{script}">Go</button><script>alert("Hello")</script>')
    )
    assert observation.text == "Hello"
    assert user.names == ["OK"]
    user.perform_action("click", "OK")
    assert user.perform_action("click", "Go").text == "Sure?"
    assert "dialog is open" in user.try_action("scroll").error
    user.perform_action("click", "Cancel")
    user.perform_action("type", "Name?", "Bea")
    user.perform_action("click", "OK")
    assert "false Bea end" in user.perform_action("click", "OK").text


def test_beforeunload_dialog_can_be_dismissed_or_accepted(user, site):
    site.add_page("Left", "/next")
    user.open(site.add_page("<a href=/next>Leave</a><script>onbeforeunload = (e) => e.preventDefault()</script>"))
    user.perform_action("click", "Leave")
    user.perform_action("click", "Cancel")
    user.perform_action("click", "Leave")
    assert user.perform_action("click", "OK").text == "Left"


@pytest.mark.parametrize(
    "markup", ["<a href=/file>Get</a>", "<a href=/file target=_blank>Get</a>", "<a href=/file download>Get</a>"]
)
def test_downloads_with_one_name_are_saved_as_separate_files(user, site, markup):
    site.add_page(
        "a,b", "/file", delay=0.2, Content_Type="text/csv", Content_Disposition="attachment; filename=../r.csv"
    )
    user.open(site.add_page(markup))
    paths = [Path(path) for _ in range(2) for path in user.perform_action("click", "Get").downloads]
    assert [path.read_text() for path in paths] == ["a,b"] * 2
    assert paths[0] != paths[1]
    assert paths[0].parent == Path(user.env.config.download_dir)
    assert user.names == ["Get"]


def test_upload_fills_the_file_chooser_that_a_button_opens(user, site):
    user.open(
        site.add_page(
            LOG_SCRIPT
            + "<input id=f type=file hidden onchange=log(files[0].name)><button onclick=f.click()>Add</button>"
        )
    )
    assert "upload-sample.txt" in user.perform_action("upload", "Add", "upload-sample.txt").text


@pytest.mark.parametrize(
    "handler",
    [
        "fetch('/slow').then((r) => r.text()).then(log)",
        "fetch('/slow').then(() => setTimeout(() => fetch('/slow').then((r) => r.text()).then(log), 200))",
        "x = new XMLHttpRequest; x.onload = () => log(x.response); x.open('GET', '/slow'); x.send()",
        "setTimeout(() => log('arrived'), 700)",
        "log('Loading...'); setTimeout(() => log('arrived'), 1800)",
        "setTimeout(() => location = '/slow', 100)",
        "import('/module.js').then((m) => log(m.word))",
        "out.ariaBusy = true; log('.'); new Worker('/worker.js').onmessage = () => { out.ariaBusy = false; log('arrived') }",
    ],
)
def test_step_waits_for_work_that_the_action_started(user, site, handler):
    site.add_page("arrived", "/slow", delay=0.4, Content_Type="text/plain")
    site.add_page("export const word = 'arrived'", "/module.js", delay=0.4, Content_Type="text/javascript")
    site.add_page("setTimeout(() => postMessage(1), 600)", "/worker.js", Content_Type="text/javascript")
    user.open(site.add_page(LOG_SCRIPT + f'<button onclick="{handler}">Go</button>'))
    assert "arrived" in user.perform_action("click", "Go").text


@pytest.mark.parametrize(
    "background_script",
    [
        "setInterval(() => fetch('/slow'), 100)",
        "(async () => { for (;;) { await fetch('/slow'); await new Promise((r) => setTimeout(r, 50)) } })()",
        "(function spin() { requestAnimationFrame(spin) })()",
        "out.ariaBusy = true; log('.')",
    ],
)
def test_step_does_not_wait_for_earlier_background_work(user, site, background_script, monkeypatch):
    monkeypatch.setattr("memonaut.envs.browser.tab.SETTLE_TIMEOUT_SECONDS", 2)
    site.add_page("", "/slow", delay=0.2)
    user.open(
        site.add_page(
            LOG_SCRIPT
            + f"<button onclick=\"setTimeout(() => log('much later'), 1900)\">Go</button><script>{background_script}</script>"
        )
    )
    assert "much later" not in user.perform_action("click", "Go").text


def test_step_stops_waiting_for_a_request_at_the_timeout(user, site, monkeypatch):
    monkeypatch.setattr("memonaut.envs.browser.tab.SETTLE_TIMEOUT_SECONDS", 0.5)
    site.add_page("", "/poll", delay=20)
    user.open(site.add_page(LOG_SCRIPT + "<button onclick=\"fetch('/poll').then(() => log('ended'))\">Go</button>"))
    assert "ended" not in user.perform_action("click", "Go").text


def test_navigation_timeout_is_an_error_that_keeps_the_page(user, site, monkeypatch):
    monkeypatch.setattr("memonaut.envs.browser.tab.NAVIGATION_TIMEOUT_SECONDS", 1)
    site.add_page("", "/dead", delay=20)
    user.open(site.add_page("<a href=/dead>Go</a>"))
    assert "did not answer" in user.try_action("click", "Go").error
    assert user.names == ["Go"]


def test_answer_and_give_up_end_the_episode(user, site):
    user.open(site.add_page(""))
    assert [user.env.step(Action(kind, value="0"))[2] for kind in ("wait", "answer", "give_up")] == [False, True, True]


def test_a_popup_that_opens_between_steps_does_not_take_the_click(user, site):
    site.add_page(
        "<button onclick=\"fetch('/wrong')\" style='position:fixed;inset:0;width:100%'>Advert</button>", "/advert"
    )
    user.open(site.add_page("<button onclick=\"document.title='saved'\">Save</button>"))
    user.env.evaluate("async () => { window.open('/advert'); await new Promise((r) => setTimeout(r, 1000)) }")
    assert [tab.title for tab in user.perform_action("click", "Save").tabs][1:] == [""]
    assert user.perform_action("switch_tab", value="0").title == "saved"
    assert ("127.0.0.1", "/wrong") not in site.requests


def test_typing_reaches_a_hidden_field_that_its_container_focuses(user, site):
    editor = "<div onclick=t.focus()>Editor</div><textarea id=t style='position:absolute;left:-99em' oninput='out.innerText=value'></textarea>"
    user.open(site.add_page(LOG_SCRIPT + editor))
    assert "x = 1" in user.perform_action("type", "Editor", "x = 1").text


def test_blank_tab_opens_when_the_last_tab_closes(user, site):
    site.add_page("<button onclick=window.close()>Close</button>", "/two")
    user.open(site.add_page("<button onclick=\"window.open('/two')\">Pop</button>"))
    user.perform_action("click", "Pop")
    user.perform_action("close_tab", value="0")
    assert [tab.url for tab in user.perform_action("click", "Close").tabs] == ["about:blank"]
