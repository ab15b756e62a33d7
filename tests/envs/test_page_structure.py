"""Offscreen content, element context, table columns, implied labels and transient messages."""

import pytest

from memonaut.envs import Action, Secret
from memonaut.envs.observation import MAX_OFFSCREEN_CHARACTERS, MAX_OFFSCREEN_ELEMENTS
from memonaut.memory.episodes import Episode, Step
from memonaut.memory.storage.blocklist import collect_observation_text
from memonaut.memory.storage.store import Store

SPACER = "<div style='height:1200px'></div>"
SAVE_BUTTON = "<button onclick=\"document.title='saved'\">Save</button>"


def get_contexts(observation, name):
    return [element.context for element in observation.all_elements if element.name == name]


@pytest.mark.parametrize("layout", ["{}", "<main style='position:fixed;inset:50px 0;overflow:auto'>{}</main>"])
def test_offscreen_element_is_clickable_and_keeps_its_id(user, site, layout):
    observation = user.open(site.add_page(layout.format(f"<a href=/>Top</a>{SPACER}<p>Total 12</p>{SAVE_BUTTON}")))
    assert observation.lines == ["Top"]
    assert [segment.text for segment in observation.all_segments] == ["Top", "Total 12", "Save"]
    (button,) = observation.offscreen_elements
    assert button.box.y > 720

    after = user.env.step(Action("click", button.id))[0]
    assert after.title == "saved"
    assert [element.id for element in after.elements if element.name == "Save"] == [button.id]
    assert observation.element(after.offscreen_elements[0].id).name == "Top"


@pytest.mark.parametrize(
    "wrapper",
    [
        "<div hidden>{}</div>",
        "<div style='height:0;overflow:hidden'>{}</div>",
        "<div style='position:absolute;left:-9999px'>{}</div>",
        "<div style='position:absolute;top:-200px'>{}</div>",
        "<div style='position:fixed;top:100%'>{}</div>",
        "<details><summary></summary>{}</details>",
        "{}<div style='position:fixed;inset:0;background:#0008'></div>",
        "{}<dialog id=d></dialog><script>d.showModal()</script>",
    ],
)
def test_hidden_content_is_not_listed_as_offscreen(user, site, wrapper):
    observation = user.open(site.add_page(SPACER + wrapper.format(SAVE_BUTTON) + SPACER))
    assert "Save" not in [element.name for element in observation.all_elements]
    assert not observation.all_segments


def test_offscreen_limits_keep_the_nearest_content(user, site):
    rows = "".join(f"<div style='font-size:8px'><a href=/{n}>Row {n}</a> {'word ' * 10}</div>" for n in range(3000))
    user.open(site.add_page(rows))
    observation = user.perform_action("find", value="Row 1500")
    numbers = [int(element.name.split()[1]) for element in observation.all_elements]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert abs(numbers[0] + numbers[-1] - 3000) < 10
    assert 100 < len(observation.offscreen_elements) <= MAX_OFFSCREEN_ELEMENTS
    assert sum(len(segment.text) for segment in observation.offscreen_segments) <= MAX_OFFSCREEN_CHARACTERS


def test_long_text_node_continues_offscreen(user, site):
    observation = user.open(site.add_page("<pre>" + "\n".join(f"line{n}" for n in range(100))))
    words = " ".join(segment.text for segment in observation.all_segments).split()
    assert words == [f"line{n}" for n in range(100)]
    assert "line99" not in observation.text


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<table><tr><td>#1<td>Mast<td>{0}<tr><td>#2<td>Keel<td>{0}</table>", ["#1 Mast", "#2 Keel"]),
        ("<ul><li>Item <b><a href=/1>Mast</a></b> {0}<li>Item <a href=/2>Keel</a> {0}</ul>", ["Mast", "Keel"]),
        ("<div><p>New<h3>Mast</h3>{0}</div><div><p>Used<h3>Keel</h3>{0}</div>", ["Mast", "Keel"]),
        (
            "<fieldset><legend>Home</legend>{0}</fieldset><fieldset><legend>Work</legend>{0}</fieldset>",
            ["Home", "Work"],
        ),
        ("<h2>Home</h2>{0}<h2>Work</h2>{0}", ["Home", "Work"]),
        (
            "<div style='float:left'><p>Mast<p>Keel</div><aside style='float:left'><p>{0}<p>{0}</aside>",
            ["Mast", "Keel"],
        ),
        ("<h2>Home</h2>{0}{0}", ["", ""]),
        ("<h2>Home</h2>{0}", [""]),
    ],
)
def test_context_distinguishes_equal_names(user, site, page, expected):
    assert get_contexts(user.open(site.add_page(page.format(SAVE_BUTTON))), "Save") == expected


@pytest.mark.parametrize("direction", ["ltr", "rtl"])
def test_table_lines_keep_empty_cells_and_icons(user, site, direction):
    observation = user.open(
        site.add_page(f"""<table dir={direction}><tr><th>Entry<th>In<th>Out<th>Paid
        <tr><td>Rope<br>coil<td><td>18.00<td><img alt=Yes width=16 height=16>
        <tr><td>Deposit<td>75.00<td><td></table>""")
    )
    assert observation.lines == ["Entry | In | Out | Paid", "Rope coil |  | 18.00 | Yes", "Deposit | 75.00 |  |"]
    columns = {segment.text: segment.column for segment in observation.segments}
    assert [columns[text] for text in ("Entry", "18.00", "75.00", "Yes")] == ["", "Out", "In", "Paid"]


def test_pinned_grid_column_joins_its_rows(user, site):
    def render_part(header, *cells):
        rows = "".join(f"<div role=row><div role=gridcell>{cell}</div></div>" for cell in cells)
        return f"<div><div role=row><div role=columnheader>{header}</div></div>{rows}</div>"

    parts = render_part("Part", "Mast", "Keel") + render_part("Action", SAVE_BUTTON, SAVE_BUTTON)
    style = "<style>[role=row]{height:30px;width:99px}</style>"
    observation = user.open(site.add_page(f"{style}<div role=grid style='display:flex'>{parts}</div>"))
    assert observation.lines == ["Part | Action", "Mast | Save", "Keel | Save"]
    assert get_contexts(observation, "Save") == ["Mast", "Keel"]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<table><tr><th>Notes:<td><textarea rows=12></textarea></table>", "Notes:"),
        ("<table><tr><td>Price<td>$ <input name=p></table>", "Price"),
        ("<table><tr><th>Field<th>Value<tr><td>title<td><input name=v></table>", "Value"),
        ("<dl><dt>Owner<dd style='margin-top:60px'><input name=o></dl>", "Owner"),
        ("<input type=checkbox name=r> Remember me", "Remember me"),
        ("<button id=b7><i class='fa fa-fw fa-trash'></i></button>", "trash"),
    ],
)
def test_unlabelled_control_takes_an_implied_name(user, site, page, expected):
    user.open(site.add_page(page))
    assert user.names == [expected]


def test_styled_states_are_reported(user, site):
    observation = user.open(
        site.add_page("""<ul><li class=active><a href=/>A</a><li class=not-active><a href=/>B</a></ul>
        <a href=/ style='cursor:not-allowed'>C</a> <a href=/ class=is-checked>D</a>""")
    )
    assert [element.state for element in observation.elements] == [("selected",), (), ("disabled",), ("checked",)]


def test_validation_message_and_expired_toast_are_text(user, site):
    user.open(
        site.add_page("""<form><input aria-label=Code required><button>Send</button></form><p role=alert id=t></p>
        <button onclick="t.textContent='Kiln is full'; setTimeout(() => t.textContent='', 900)">Book</button>""")
    )
    assert "fill out this field" in user.perform_action("click", "Send").text
    assert "Kiln is full" in user.perform_action("click", "Book").text
    assert "Kiln is full" not in user.perform_action("wait", value="0").text


def test_named_elements_do_not_shadow_dom_properties(user, site):
    form_names = "labels localName nodeType getAttribute getBoundingClientRect checkVisibility matches firstChild id"
    inputs = "".join(f"<input type=hidden name={name}>" for name in form_names.split())
    images = "".join(f"<img name={name}>" for name in ("body", "querySelectorAll", "elementFromPoint", "activeElement"))
    user.open(site.add_page(f"{images}<form onclick=0>{inputs}Query <input></form>"))
    observation = user.perform_action("type", "Query", "mast")
    assert user.element("Query").value == "mast"
    assert not observation.omitted


def test_exception_in_one_element_omits_only_that_element(user, site):
    script = "<script>broken.getBoundingClientRect = () => { throw new Error() }</script>"
    observation = user.open(site.add_page(f"<p id=broken>Lost</p>{SAVE_BUTTON}{script}"))
    assert user.names == ["Save"]
    assert observation.omitted == ("1 elements that could not be read",)


OFFSCREEN_TABLE = f"""{SPACER}<table><tr><th>Name<th>Key heron-5820<tr><td>heron-5820<td>{SAVE_BUTTON}
    <tr><td><a href=/>Other heron-5820</a><td>{SAVE_BUTTON}</table>"""


def test_secrets_are_redacted_in_offscreen_content_contexts_and_columns(create_user, site):
    observation = create_user(secrets={"key": Secret("heron-5820", "127.0.0.1")}).open(site.add_page(OFFSCREEN_TABLE))
    assert "heron" not in repr(observation)
    assert get_contexts(observation, "Save") == ["{{key}}", "Other {{key}}"]
    assert observation.offscreen_segments[-1].column == "Key {{key}}"


def test_offscreen_content_is_stored_and_searched_by_forgetting(user, site, tmp_path):
    observation = user.open(site.add_page(OFFSCREEN_TABLE))
    episode = Episode("Save", observation.url, steps=[Step(observation, Action("wait"))])
    with Store(tmp_path) as store:
        store.save(episode)
        stored = store.load(episode.id).steps[0].observation
        blocklist = store.get_blocklist()
    assert stored == observation
    assert "heron-5820" in collect_observation_text(stored)
    blocklist.add_blocks([blocklist.create_block("text", "heron-5820")])
    assert "heron" not in repr(blocklist.redact_observation(stored))


def test_offscreen_field_is_listed_once_when_its_label_is_clipped(user, site):
    row = "<table><tr><th style='overflow:hidden'><label for=c>Cc</label><td><input id=c></table>"
    observation = user.open(site.add_page(SPACER + row))
    assert [element.name for element in observation.all_elements] == ["Cc"]
