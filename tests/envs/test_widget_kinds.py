"""Styled sliders, states shown by appearance, frames outside the viewport, and pages that render late."""

import pytest

from memonaut.envs import Action

SLIDER = """{before}<div id=track style='position:relative;width:300px;height:6px;margin:30px;background:silver'>
    <div id=grip {attributes} style='position:absolute;left:20%;top:-7px;margin-left:-10px;width:20px;height:20px;background:red'></div>
    </div>{after}<script>
    grip.onpointerdown = () => onpointermove = (event) => {{
      const fraction = Math.min(1, Math.max(0, (event.clientX - track.offsetLeft) / 300));
      grip.style.left = 100 * fraction + '%';
      if (window.out) out.textContent = 100 + 10 * Math.round(40 * fraction);
    }};
    onpointerup = () => onpointermove = null</script>"""
SPACER = "<div style='height:1500px'></div>"


def get_states(observation):
    return {element.name: element.state for element in observation.elements if element.state}


@pytest.mark.parametrize(
    ("before", "after", "initial_value", "target"),
    [
        ("<p>Budget</p>", "<p>$<b id=out>180</b>", "180", "350"),
        ("<p>Budget</p>", "<p><i>100</i> <b id=out>180</b> <i>500</i>", "180", "500"),
        ("<p>Budget</p>", "", "20", "75"),
    ],
)
def test_styled_slider_is_read_and_set(user, site, before, after, initial_value, target):
    user.open(site.add_page(SLIDER.format(before=before, after=after, attributes="")))
    assert [(element.role, element.value) for element in user.observation.elements] == [("slider", initial_value)]
    user.perform_action("type", "Budget", target)
    assert user.element("Budget").value == target


def test_styled_slider_keeps_its_value_after_a_target_out_of_range(user, site):
    user.open(site.add_page(SLIDER.format(before="<p>Budget</p>", after="<b id=out>180</b>", attributes="")))
    assert "from 100 to 500" in user.try_action("type", "Budget", "900").error
    assert user.element("Budget").value == "180"
    assert user.element("Budget").state == ("min=100", "max=500")


def test_drag_handle_of_a_row_is_not_a_slider(user, site):
    handle = "<i class=handle style='position:absolute;top:5px;width:20px;height:20px;cursor:grab'></i>"
    observation = user.open(site.add_page(f"<div style='position:relative;height:30px'>{handle}Paint the hull</div>"))
    assert [element.role for element in observation.elements] == ["draggable"]


@pytest.mark.parametrize(
    ("style", "expected_state"),
    [
        ("background:#1565c0;color:#fff", "selected"),
        ("background:oklch(0.85 0.1 250)", "selected"),
        ("border-color:#1565c0", "selected"),
        ("font-weight:700", "selected"),
        ("color:#bbb", "dimmed"),
        ("opacity:.4", "dimmed"),
        ("color:#bbb;cursor:default", "disabled"),
        ("text-decoration:line-through", "dimmed"),
    ],
)
def test_state_is_inferred_from_appearance(user, site, style, expected_state):
    rules = f"<style>span{{cursor:pointer;padding:6px;border:1px solid #ddd}} .k7{{{style}}}</style>"
    chips = "<span onclick=0>S</span><span onclick=0 class=k7>M</span><span onclick=0>L</span>"
    assert get_states(user.open(site.add_page(f"{rules}<p>{chips}"))) == {"M": (expected_state,)}


def test_filled_marker_selects_the_label_under_the_mouse(user, site):
    rules = (
        "<style>i{display:inline-block;width:9px;height:9px} .k i{background:green} li:hover{background:#999}</style>"
    )
    items = "".join(f"<li onclick=\"classList.toggle('k')\"><i></i>{name}" for name in ("Oak", "Elm", "Ash"))
    user.open(site.add_page(f"{rules}<ul>{items}</ul>"))
    assert get_states(user.perform_action("click", "Elm")) == {"Elm": ("selected",)}
    assert get_states(user.perform_action("click", "Elm")) == {}


@pytest.mark.parametrize(
    "page",
    [
        "<style>li:nth-child(2){background:silver}</style><ul onclick=0><li>A<li>B<li>C</ul>",
        "<button style=background:red>A</button><button style=background:gold>B</button><button>C</button>",
        "<form><button style=background:blue>Save</button><button>Preview</button><button>Cancel</button></form>",
        "<a href=/>A</a> <a href=/ style=color:red>B</a> <a href=/>C</a>",
    ],
)
def test_decoration_is_not_a_state(user, site, page):
    assert get_states(user.open(site.add_page(page))) == {}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize(("outer_spacer", "inner_spacer", "height"), [(SPACER, "", 200), ("", SPACER, 2500)])
def test_frame_content_outside_the_viewport_is_listed_and_operated(
    user, site, host, outer_spacer, inner_spacer, height
):
    url = site.add_page(f"{inner_spacer}<button onclick=\"innerText='Paid'\">Pay</button>", "/inner")
    frame = f"<iframe src={url.replace('127.0.0.1', host)} height={height}></iframe>"
    observation = user.open(site.add_page(f"<p>Top</p>{outer_spacer}{frame}"))
    assert observation.lines == ["Top"]
    assert observation.all_lines == ["Top", "Pay"]
    after = user.env.step(Action("click", observation.offscreen_elements[0].id))[0]
    assert after.error is None
    assert "Paid" in after.lines


@pytest.mark.parametrize(
    "page",
    [
        "<script src=/app.js></script>",
        "<h1>Shop</h1><script type=module src=/app.js></script>",
        "<script>onload = () => import('/app.js')</script>",
    ],
)
def test_new_page_is_observed_after_its_slow_script(user, site, page, monkeypatch):
    monkeypatch.setattr("memonaut.envs.browser.tab.SETTLE_TIMEOUT_SECONDS", 0.3)
    site.add_page("document.documentElement.append('Ready')", "/app.js", delay=1.5, Content_Type="text/javascript")
    assert "Ready" in user.open(site.add_page(page)).text


def test_step_waits_for_rendering_through_a_message_channel(user, site):
    user.open(
        site.add_page("""<button onclick='channel.port2.postMessage(100)'>Go</button><script>
        const channel = new MessageChannel();
        channel.port1.onmessage = ({data}) => {
          for (const end = Date.now() + 5; Date.now() < end; );
          data ? channel.port2.postMessage(data - 1) : document.body.append('Rendered');
        }</script>""")
    )
    assert "Rendered" in user.perform_action("click", "Go").text


def test_find_reaches_unselectable_text(user, site):
    user.open(site.add_page(f"<p>Top</p><div style='user-select:none'>{SPACER}<p>Berth 12</p>{SPACER}</div>"))
    assert "Berth 12" in user.perform_action("find", value="berth 12").lines


def test_step_waits_for_a_toast_that_slides_into_view(user, site):
    user.open(
        site.add_page("""<style>@keyframes enter{from,70%{translate:3000px}}</style>
        <div style='position:fixed;top:9px;right:9px'><p id=t hidden style='animation:enter .7s'>Kiln is full</div>
        <button onclick='t.hidden=false'>Book</button>""")
    )
    assert "Kiln is full" in user.perform_action("click", "Book").text
