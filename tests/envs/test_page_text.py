"""The text of a whole page, and the limits on a page's strings."""

from memonaut.envs import Box, Element, Observation
from memonaut.envs.browser.page_text import MAX_PAGE_CHARACTERS
from memonaut.envs.observation import MAX_OPTION_CHARACTERS, MAX_TITLE_CHARACTERS


def test_page_text_has_distant_content_and_frames_but_nothing_hidden(user, site):
    site.add_page("Framed", "/inner")
    user.open(
        site.add_page(f"""<h1>Top</h1><p>A <b>bold</b> word<p hidden>Hidden<details><summary>More</summary>Folded</details>
        <p style='margin-top:20000px'>Code <input value=X7> <input type=password value=hunter22></p>
        <iframe src={site.other_origin}/inner></iframe><pre>one\ntwo</pre>""")
    )
    assert user.env.read_page().lines == ("Top", "A bold word", "More", "Code X7 ****", "Framed", "one", "two")


def test_page_text_keeps_the_columns_of_each_table(user, site):
    user.open(
        site.add_page("""<table><tr><th>Day<th>In<th>Out<tr><td rowspan=2>Mon<td><td>18<tr><td>75<td><img alt=None></table>
        <div role=grid><div role=row><div role=gridcell>A</div><div role=gridcell>B</div></div></div>""")
    )
    assert user.env.read_page().tables == (("Day | In | Out", "Mon |  | 18", "Mon | 75 | None"), ("A | B",))


def test_page_text_hides_a_distant_secret_field(user, site):
    user.open(site.add_page("<p style='margin-top:20000px'><label>Password <input value=heron-5820></label>"))
    assert "heron" not in repr(user.env.read_page())


def test_page_text_is_truncated_at_its_limit(user, site):
    user.open(site.add_page(f"<p>{'word ' * (MAX_PAGE_CHARACTERS // 4)}"))
    text = user.env.read_page()
    assert text.is_truncated
    assert sum(map(len, text.lines)) <= MAX_PAGE_CHARACTERS


def test_huge_page_strings_are_truncated(user, site):
    observation = user.open(
        site.add_page("""<select id=s></select><div role=slider id=r>o</div><table><tr><th id=h><th>B<tr><td>1<td>2</table>
        <script>const huge = "x".repeat(1e6); document.title = r.ariaLabel = r.ariaValueMax = h.title = huge;
        s.add(new Option(huge.slice(0, 5000))); history.pushState(0, "", "?" + huge)</script>""")
    )
    assert len(observation.title) == MAX_TITLE_CHARACTERS
    assert len(repr(observation)) < 30_000


def test_truncated_option_label_selects_its_option(user, site):
    user.open(site.add_page(f"<select aria-label=S><option>A<option>{'long ' * 99}</select>"))
    user.perform_action("select", "S", user.element("S").options[1])
    assert user.element("S").value.startswith("long")


def test_options_past_their_shared_limit_are_reported():
    options = ("x" * 99,) * (MAX_OPTION_CHARACTERS // 100)
    elements = tuple(Element(index, "combobox", "", Box(0, 0, 9, 9), index, options=options) for index in (1, 2))
    observation = Observation("", elements=elements).apply_limits(100)
    assert [element.options for element in observation.elements] == [options, ()]
    assert observation.omitted == (f"{len(options)} more options",)


def test_lone_surrogates_are_replaced(user, site):
    observation = user.open(
        site.add_page(r"""<input id=f><p id=p></p><p>\ud800 😀</p>
        <script>document.title = f.value = f.ariaLabel = p.textContent = "a\ud800"</script>""")
    )
    assert observation.title == "a\ufffd"
    assert user.element("a\ufffd").value == "a\ufffd"
    assert observation.lines == ["a\ufffd", "\\ud800 😀"]
