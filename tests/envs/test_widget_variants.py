"""Further implementations of the kinds of widget in widget_pages/."""

from pathlib import Path

import pytest

from memonaut.envs.http_server import serve_directory

SOURCE = 'f("x", [1]) {\n  g();\n}'
VIRTUAL_ROWS = """<script>const renderRows = (offset) => rows.innerHTML = Array.from({length: 30}, (_, index) => {
    const row = index + Math.floor(offset / 30);
    return row < 200 ? `<div style='position:absolute;height:30px;top:${row * 30 - shift(offset)}px'>Crate ${row}</div>` : '';
    }).join(''); renderRows(0)</script>"""


def test_globals_and_form_properties_may_be_overwritten(user, site):
    names = ("children", "style", "classList", "attributes", "textContent", "firstElementChild", "role")
    inputs = "".join(f"<input type=hidden name={name}>" for name in names)
    script = "<script>var innerHeight = 0, getSelection = 1; function find() {}</script>"
    user.open(
        site.add_page(f"{script}<form>{inputs}<b onclick=0>A</b><b onclick=0 class=x>B</b><b onclick=0>C</b></form>")
    )
    assert user.names == ["A", "B", "C"]
    assert not user.perform_action("find", value="B").omitted
    assert user.env.read_page().lines == ("ABC",)


@pytest.mark.parametrize(
    ("cell", "expected_text"),
    [
        ("<i class=paid></i>", "✓"),
        ("<span class='glyphicon glyphicon-ok' style='display:block;height:9px'></span>", "ok"),
        ("<svg width=9 height=9><use href=#icon-check /></svg>", "check"),
        ("<img src=/icons/tick.png width=9 height=9>", "tick"),
        (
            "<span class='dot dot-green' style='display:block;width:9px;height:9px;background:green'></span>",
            "dot green",
        ),
    ],
)
def test_icon_without_a_label_fills_its_cell(user, site, cell, expected_text):
    style = "<style>.paid::before{content:'✓'}</style>"
    observation = user.open(
        site.add_page(f"{style}<table><tr><th>Item<th>Paid<th>Sent<tr><td>Rope<td><td>{cell}</table>")
    )
    assert observation.lines[1] == f"Rope |  | {expected_text}"


@pytest.mark.parametrize(
    ("style", "row_format"),
    [
        ("main{display:grid;grid-template-columns:repeat(3,99px)}", "{}"),
        ("p{display:flex} p *{width:99px}", "<p>{}</p>"),
    ],
)
def test_table_without_roles_keeps_its_empty_cells(user, site, style, row_format):
    rows = ["<b>Entry</b><b>In</b><b>Out</b>", "<i>Rope</i><i></i><i>18.00</i>", "<i>Deposit</i><i>75.00</i><i></i>"]
    observation = user.open(
        site.add_page(f"<style>{style}</style><main>{''.join(map(row_format.format, rows))}</main>")
    )
    expected_lines = ["Entry | In | Out", "Rope |  | 18.00", "Deposit | 75.00 |"]
    assert observation.lines == expected_lines
    assert user.env.read_page().tables == (tuple(expected_lines),)


def test_rich_text_editor_that_closes_brackets_keeps_the_typed_text(user, site):
    handler = "if (event.key == '(') { document.execCommand('insertText', false, ')'); getSelection().modify('move', 'left', 'character') }"
    user.open(site.add_page(f'<div contenteditable aria-label=Source onkeydown="{handler}">old</div>'))
    user.perform_action("type", "Source", SOURCE)
    assert user.element("Source").value.replace("\xa0", " ") == SOURCE


def test_select_reaches_an_option_of_a_virtual_list_in_a_shadow_root(user, site):
    user.open(
        site.add_page("""<div id=host></div><script>const root = host.attachShadow({mode: 'open'});
        root.innerHTML = `<button aria-haspopup=listbox>Port</button><div hidden style='height:150px;width:200px;overflow:auto'>
          <div style='position:relative;height:3000px'></div></div>`;
        const [button, list] = root.children;
        const render = () => list.firstElementChild.innerHTML = [0, 1, 2, 3, 4, 5].map((index) => index + Math.floor(list.scrollTop / 30))
          .map((row) => `<div role=option style='position:absolute;top:${row * 30}px'>Port ${row}</div>`).join('');
        button.onclick = () => { list.hidden = false; render() }; list.onscroll = render;
        list.onmousedown = (event) => { button.textContent = event.target.textContent; list.hidden = true }</script>""")
    )
    user.perform_action("select", "Port", "Port 61")
    assert user.names == ["Port 61"]


def test_vertical_slider_that_only_takes_keys_is_set(user, site):
    handler = "ariaValueNow = +ariaValueNow + ({ArrowUp: 0.5, ArrowDown: -0.5}[event.key] ?? 0)"
    user.open(
        site.add_page(f"""<div role=slider aria-label=Heat aria-orientation=vertical aria-valuemin=-5 aria-valuemax=30
        aria-valuenow=19 tabindex=0 style='width:20px;height:200px' onkeydown="{handler}"></div>""")
    )
    user.perform_action("type", "Heat", "16.5")
    assert user.element("Heat").value == "16.5"


@pytest.mark.parametrize(
    "script",
    [
        "t.hidden = false; setTimeout(() => t.hidden = true, 400)",
        "document.querySelector('main').append(n = t.cloneNode(true)); n.hidden = false; setTimeout(() => n.remove(), 400)",
        "f.setCustomValidity(t.textContent); f.reportValidity()",
    ],
)
def test_message_without_a_role_is_observed(user, site, script):
    toast = "<div id=t hidden style='position:fixed;bottom:9px'>Kiln is full</div>"
    user.open(site.add_page(f'<main>{toast}<input id=f><button onclick="{script}">Book</button></main><p>End'))
    assert "Kiln is full" in user.perform_action("click", "Book").text


def test_dismissed_banner_is_not_reported_as_a_toast(user, site):
    script = "b.className = 'leaving'; setTimeout(() => b.remove(), 300)"
    user.open(
        site.add_page(f'<div id=b style="position:fixed">We use cookies <button onclick="{script}">OK</button></div>')
    )
    assert user.perform_action("click", "OK").text == ""


@pytest.mark.parametrize(
    "page",
    [
        "<div id=rows style='position:relative;height:6000px'></div><script>shift = () => 0; onscroll = () => renderRows(scrollY)</script>",
        """<div id=rows style='position:relative;height:300px;overflow:clip'></div><script>shift = (y) => y; let y = 0;
        rows.addEventListener('wheel', (event) => renderRows(y = Math.min(5700, Math.max(0, y + event.deltaY))))</script>""",
        """<div id=outer><div id=rows style='position:relative;height:300px;overflow:hidden'></div></div><script>shift = (y) => y; let y = 0;
        outer.addEventListener('wheel', (event) => renderRows(y = Math.min(5700, Math.max(0, y + event.deltaY))))</script>""",
    ],
)
def test_virtual_list_is_scrolled_and_searched(user, site, page):
    user.open(site.add_page(page + VIRTUAL_ROWS))
    assert "Crate 0" not in user.perform_action("scroll", value="down").lines
    assert "Crate 120" in user.perform_action("find", value="Crate 120").lines


def test_native_drag_reaches_an_empty_list_whose_ancestor_listens(user, site):
    column = "<section style='width:200px'><h3>{}</h3><ul style='min-height:60px'>{}</ul></section>"
    columns = column.format("Planned", "<li draggable=true id=card>Paint hull") + column.format("Finished", "")
    handlers = "ondragover='return false' ondrop=\"event.target.closest('section').lastChild.append(card)\""
    user.open(site.add_page(f"<main style='display:flex' {handlers}>{columns}</main>"))
    assert user.perform_action("drag", "Paint hull", to=user.element("Finished").id).lines[-1] == "Paint hull"


@pytest.mark.parametrize("tag", ["iframe src", "embed src", "object data"])
def test_embedded_pdf_gives_its_text(user, tmp_path, tag):
    (tmp_path / "letter.pdf").write_bytes((Path(__file__).parent / "widget_pages/pdf-link-letter.pdf").read_bytes())
    (tmp_path / "index.html").write_text(f"<!doctype html><{tag}=letter.pdf width=600 height=400></{tag.split()[0]}>")
    with serve_directory(tmp_path) as origin:
        assert "Page 1 of 1" in user.open(f"{origin}/index.html").text


def test_both_pop_ups_of_one_click_are_tabs(user, site):
    site.add_page("<title>Slow</title>", "/slow", delay=0.5)
    site.add_page("<title>Fast</title>", "/fast")
    user.open(site.add_page("<button onclick=\"window.open('/slow'); window.open('/fast')\">Open</button>"))
    assert len(user.perform_action("click", "Open").tabs) == 3


def test_polygon_of_a_zoomed_image_map_is_clicked(user, site):
    image = "<img usemap=#m width=400 height=200 src='data:image/svg+xml,<svg xmlns=\"http://www.w3.org/2000/svg\"/>'>"
    area = "<map name=m><area shape=poly coords=300,100,380,100,300,180 href=#north alt=North></map>"
    user.open(site.add_page(f"<html style='zoom:1.5'><div style='zoom:.8'>{image}{area}</div>"))
    assert user.perform_action("click", "North").url.endswith("#north")
