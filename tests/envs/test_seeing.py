"""Which elements and text an observation lists."""

import io

import pytest
from PIL import Image

from memonaut.envs import draw_marks

LOG_SCRIPT = "<script>const log = (t) => document.body.append(Object.assign(document.createElement('p'), {textContent: t}))</script>"


def test_elements_have_role_name_value_state_and_box(user, site):
    user.open(
        site.add_page("""
        <label>Town <input value=Leeds required style="position:absolute;left:100px;top:200px;width:80px;height:30px;box-sizing:border-box"></label>
        <label><input type=checkbox checked> Gift</label> <button disabled>Pay</button>
        <span id=l>Size</span><select aria-labelledby=l><option>S<option selected>M</select>
        <p><b>Nickname</b> <input></p> <a href=/><img alt=Home width=20 height=20></a>""")
    )
    described = [(element.role, element.name, element.value, element.state) for element in user.observation.elements]
    assert described == [
        ("textbox", "Town", "Leeds", ("required",)),
        ("checkbox", "Gift", "", ("checked",)),
        ("button", "Pay", "", ("disabled",)),
        ("combobox", "Size", "M", ()),
        ("textbox", "Nickname", "", ()),
        ("link", "Home", "", ()),
    ]
    assert user.element("Town").box == (100, 200, 80, 30)
    assert user.element("Size").options == ("S", "M")


@pytest.mark.parametrize(
    "wrapper",
    [
        "<div hidden>{}</div>",
        "<div style='visibility:hidden'>{}</div>",
        "<div style='opacity:0'>{}</div>",
        "<div style='height:0;overflow:hidden'>{}</div>",
        "<div style='position:absolute;left:-9999px'>{}</div>",
        "<div style='position:absolute;width:1px;height:1px;overflow:hidden;clip:rect(0,0,0,0)'>{}</div>",
        "<div style='clip-path:inset(50%)'>{}</div>",
        "<details><summary>More</summary>{}</details>",
        "<div style='margin-top:2000px'>{}</div>",
        "{}<div style='position:fixed;inset:0;background:#fff'></div>",
        "{}<dialog id=d>Notice</dialog><script>d.showModal()</script>",
    ],
)
def test_hidden_or_covered_content_is_not_listed(user, site, wrapper):
    observation = user.open(site.add_page(wrapper.format("<button>Ghost</button> Phantom")))
    assert "Ghost" not in user.names
    assert "Phantom" not in observation.text


@pytest.mark.parametrize(
    "page",
    [
        "<div style='height:3000px'></div><footer>End<div style='position:fixed;top:40%;right:9%'>{}</div></footer>",
        "<div style='display:contents'>{}</div>",
        "<div style='height:0'><div style='float:left'>{}</div></div>",
        "<div style='overflow:hidden;height:5px'><div style='position:absolute;top:90px'>{}</div></div>",
        "{}<div style='position:fixed;inset:0;background:#0002;pointer-events:none'></div>",
        "{}<div style='position:fixed;left:0;top:0;width:99px;height:99px;background:red'></div>",
        "<div id=h></div><script>h.attachShadow({{mode:'open'}}).innerHTML=`<div><slot></slot></div>{}`</script>",
        "<x-y id=h>{}</x-y><script>h.attachShadow({{mode:'closed'}}).innerHTML='<div><slot></slot></div>'</script>",
        "<div><template shadowrootmode=closed>{}</template></div>",
        "<form><input type=hidden name=childNodes><input type=hidden name=parentNode>{}</form>",
        "<script>Array.prototype.toJSON = () => 'old library'</script>{}",
        "<script>function Node() {{}}; function Map() {{}}; var Range = 1, Element = 3</script>{}",
        "<div popover id=p>{}</div><script>p.showPopover()</script>",
    ],
)
def test_reachable_button_is_listed_and_clickable(user, site, page):
    user.open(
        site.add_page(page.format("<button type=button onclick=\"document.title='hit'\">Wide enough button</button>"))
    )
    assert user.perform_action("click", "Wide enough button").title == "hit"


def test_nested_scaled_and_srcdoc_frames_are_read_and_clicked(user, site):
    site.add_page(LOG_SCRIPT + "<button onclick=\"log('deep')\">Inner</button>", "/inner")
    site.add_page(f"<iframe src='{site.origin}/inner' style='margin:40px;border:9px solid'></iframe>", "/middle")
    user.open(
        site.add_page(
            f"<iframe src='{site.other_origin}/middle' width=600 height=400 style='transform:scale(.6);padding:20px'></iframe>"
            "<iframe srcdoc='<input aria-label=Note>' sandbox></iframe>"
        )
    )
    assert "deep" in user.perform_action("click", "Inner").text
    user.perform_action("type", "Note", "hello")
    assert user.element("Note").value == "hello"


@pytest.mark.parametrize(
    "target",
    [
        "<div onclick=\"log('hit')\">Pick</div>",
        "<span id=t>Pick</span><script>t.addEventListener('pointerdown', () => log('hit'))</script>",
        "<div style='cursor:pointer'><b>Pick</b></div><script>document.onclick = () => log('hit')</script>",
        "<ul id=t><li>Other<li>Pick</ul><script>t.onclick = (e) => e.target.innerText == 'Pick' && log('hit')</script>",
        "<table onclick=\"event.target.innerText == 'Pick' && log('hit')\"><tr><td>Pick<td>Wide other cell</table>",
        "<img usemap=#m width=200 height=99 src='data:image/svg+xml,<svg xmlns=\"http://www.w3.org/2000/svg\"/>'><map name=m><area shape=circle coords=150,50,20 href=# alt=Pick onclick=\"log('hit')\"></map>",
        "<svg width=50 height=50><circle cx=25 cy=25 r=20 onclick=\"log('hit')\"><title>Pick</title></circle></svg>",
        "<div onclick=\"log('hit')\" style='width:99px'>Pick <button onclick='event.stopPropagation()' aria-label=''"
        " style='width:60px;height:20px'></button></div>",
    ],
)
def test_element_with_a_click_listener_is_listed_once_and_clickable(user, site, target):
    user.open(site.add_page(LOG_SCRIPT + target))
    assert user.names.count("Pick") == 1
    assert "hit" in user.perform_action("click", "Pick").text


@pytest.mark.parametrize(
    "markup",
    [
        "<style>ul{display:none;margin:0} .m:hover > ul{display:block}</style>",
        "<style>ul{visibility:hidden;opacity:0;transition:.2s;margin:0} span:hover + ul, ul:hover{visibility:visible;opacity:1}</style>",
        "<style>ul{display:none;margin:0} .m{&:hover ul{display:block}}</style>",
        '<body onload="u.hidden=true;m.onmouseenter=()=>setTimeout(()=>u.hidden=false,200)">',
    ],
)
def test_hover_reveals_a_menu(user, site, markup):
    menu = "<div class=m id=m style='margin:50px;width:200px'><span>Tools</span><ul id=u><li><a href='#saw'>Saw</a></ul></div>"
    user.open(site.add_page(markup + menu))
    assert user.names == ["Tools"]
    user.perform_action("hover", "Tools")
    assert user.perform_action("click", "Saw").url.endswith("#saw")


@pytest.mark.parametrize(
    "style",
    ["display:none", "position:absolute;opacity:0", "position:absolute;width:1px;height:1px;clip:rect(0,0,0,0)"],
)
def test_a_styled_checkbox_is_offered_once_with_its_state(user, site, style):
    user.open(
        site.add_page(f"<input id=c type=checkbox style='{style}'><label for=c style='padding:9px'>Alerts</label>")
    )
    user.perform_action("click", "Alerts")
    assert [(element.role, "checked" in element.state) for element in user.observation.elements] == [("checkbox", True)]


def test_segments_are_grouped_into_lines(user, site):
    observation = user.open(
        site.add_page("<p>Read <b>the</b> <a href=/>terms</a> now</p><table><tr><td>Tea<td>4<tr><td>Jam<td>7</table>")
    )
    assert observation.lines == ["Read the terms now", "Tea 4", "Jam 7"]
    tea, four = observation.segments[3:5]
    assert tea.box.x < four.box.x
    assert tea.box.y == four.box.y


def test_text_under_a_transparent_overlay_is_read(user, site):
    assert "Card" in user.open(site.add_page("Card<a href=/ aria-label=Go style='position:fixed;inset:0'></a>")).text


def test_only_the_visible_part_of_a_huge_text_is_read(user, site):
    user.open(site.add_page("<pre>" + "\n".join(f"line{index}" for index in range(50_000))))
    observation = user.perform_action("scroll", value="bottom")
    assert "line49999" in observation.text
    assert "line49900" not in observation.text
    assert observation.scroll.y == observation.scroll.max_y > 0


def test_text_over_the_budget_is_reported_as_omitted(create_user, site):
    observation = create_user(text_budget=20).open(site.add_page("<p>" + "word " * 100))
    assert len(observation.lines[0]) == 80
    assert "[Left out: 419 more characters of text in view]" in observation.text


def test_an_id_stays_with_its_element(user, site):
    user.open(
        site.add_page(
            "<button onclick=\"this.before(Object.assign(this.cloneNode(), {innerText: 'New'}))\">Old</button>"
        )
    )
    before = user.element("Old").id
    user.perform_action("click", "Old")
    assert user.element("Old").id == before != user.element("New").id


def test_marks_are_drawn_only_on_request(user, site):
    observation = user.open(
        site.add_page("<button style='all:unset;position:absolute;left:90px;top:90px;padding:40px'>A</button>")
    )
    plain, marked = (Image.open(io.BytesIO(image)) for image in (observation.screenshot, draw_marks(observation)))
    assert plain.size == (1280, 720)
    assert min(plain.getpixel((90, 130))) > 240 > min(marked.getpixel((90, 130)))


def test_switch_over_a_transparent_checkbox_is_one_element(user, site):
    switch = "<label style='position:relative'><input type=checkbox style='opacity:0'><i style='position:absolute;inset:0'></i>Dark</label>"
    user.open(site.add_page(switch))
    user.perform_action("click", "Dark")
    assert [(element.name, "checked" in element.state) for element in user.observation.elements] == [("Dark", True)]


def test_transparent_text_field_is_not_listed(user, site):
    assert not user.open(site.add_page("<input aria-label=Trap style='opacity:0'>")).elements
