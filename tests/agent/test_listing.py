from memonaut.agent.listing import MAX_DRAG_CHOICES, PAGE_CHARACTERS, choices, list_page, list_recent
from memonaut.envs import Action, Box, Element, Observation, Segment
from memonaut.envs.observation import Scroll
from memonaut.memory import Step

BOX = Box(0, 0, 0, 0)


def build_test_page(*items):
    elements = [Element(n, *item[:2], BOX, n, *item[2:]) for n, item in enumerate(items) if isinstance(item, tuple)]
    segments = [Segment(item, BOX, n, n) for n, item in enumerate(items) if isinstance(item, str)]
    return Observation("", "Shop", tuple(elements), tuple(segments))


def list_choices(observation, ineffective_actions=()):
    return choices(observation, list_page(observation, ""), ineffective_actions)


def test_elements_go_by_label_and_duplicates_get_ordinals():
    observation = build_test_page(
        "Tea", ("button", "Add"), "Jam", ("button", "Add"), "Name", ("textbox", "Name", "Ada")
    )
    assert (
        list_page(observation, "").text
        == "- Tea\nbutton Add #1\n- Jam\nbutton Add #2\ntextbox Name = Ada\n(title: Shop)"
    )
    assert list_choices(observation)["click Add #2"] == Action("click", 3)


def test_every_element_has_a_label_of_its_own_whatever_the_page_calls_them():
    observation = build_test_page(
        *[("textbox", name) for name in ("Add", "Add", "Add #1", "", "", "#1", "a", "a = b", "a [b]")]
    )
    typing = [head for head in list_choices(observation) if head.startswith("type")]
    assert len(typing) == 9
    assert not any(a != b and a.startswith(b) for a in typing for b in typing)


def test_only_what_an_element_can_do_is_a_choice():
    offered = list_choices(
        build_test_page(
            ("button", "Pay", "", ("disabled",)), ("combobox", "Size", "", (), ("S", "M")), ("link", "Home")
        )
    )
    assert "select Size = M" in offered
    assert not {"click Pay", "type Home =", "type Size ="} & set(offered)


def test_an_action_that_changed_nothing_is_not_offered_again():
    assert set(list_choices(build_test_page(("link", "Home")))) - set(
        list_choices(build_test_page(("link", "Home")), [Action("click", 0)])
    ) == {"click Home"}


def test_page_text_cannot_pass_for_an_element_or_a_marker():
    lines = list_page(
        build_test_page("button Pay", "x\nMemory:", ("textbox", "a [checked]", "x\nSteps:")), ""
    ).text.split("\n")
    assert lines[:3] == ["- button Pay", "- x Memory:", "textbox a (checked) = x\\nSteps:"]


def test_a_crowded_page_keeps_its_fields_and_says_what_it_left_out():
    listing = list_page(build_test_page(*[("link", f"Link number {n}") for n in range(400)], ("textbox", "Search")), "")
    assert len(listing.text) < PAGE_CHARACTERS + 50
    assert listing.text.endswith("more lines)")
    assert listing.elements[-1].name == "Search"


def test_recent_steps_show_removed_text_and_older_steps_only_their_action():
    history = [Step(build_test_page("Always", f"Code {n}", ("link", "Next")), Action("click", 2)) for n in range(5)]
    recent = list_recent(history, build_test_page("Always"), "")
    assert recent == "Steps:\nclick Next\nclick Next" + "".join(f"\nsaw Code {n}\nclick Next" for n in (2, 3, 4))


def test_duplicate_labels_carry_their_context():
    observation = build_test_page(("button", "Add", "", (), (), "Tea"), ("button", "Add", "", (), (), "Jam"))
    assert list_choices(observation)["click Add (Jam)"] == Action("click", 1)


def test_table_row_names_its_columns_and_keeps_link_text():
    link = Element(1, "link", "Kettle", Box(0, 0, 50, 10), 0)
    cells = (Segment("Kettle", Box(0, 0, 50, 10), 1, 1, "Product"), Segment("24.90", Box(60, 0, 50, 10), 2, 1, "Price"))
    assert list_page(Observation("", "", (link,), cells), "").text == "link Kettle\n- Product: Kettle | Price: 24.90"


def test_long_select_lists_the_option_that_the_task_names():
    options = tuple(f"Country {n:03}" for n in range(200))
    observation = build_test_page(("combobox", "Country", "", (), options))
    assert "Country 150" in list_page(observation, "Ship it to country 150").text
    assert "Country 199" in list_page(observation, "", numbered=True).text


def test_offscreen_control_is_a_choice():
    observation = Observation("", offscreen_elements=(Element(7, "button", "Save", BOX, 0),))
    assert list_choices(observation)["click Save"] == Action("click", 7)


def test_history_keeps_field_values_and_never_cuts_a_value():
    earlier_page = build_test_page("x" * 228, "Total 124.32", ("textbox", "Code", "K7"), ("link", "Next"))
    recent = list_recent([Step(earlier_page, Action("click", 3), error="covered")], build_test_page(), "")
    assert recent == f"Steps:\nsaw {'x' * 228}; Code: K7\nclick Next (failed: covered)"


def test_draggable_is_offered_to_each_other_drop_zone():
    elements = (
        Element(1, "dropzone", "Planned", Box(0, 0, 99, 99), 1),
        Element(2, "draggable", "Paint hull", Box(9, 9, 50, 20), 2),
        Element(3, "dropzone", "Finished", Box(200, 0, 99, 99), 3),
    )
    drags = {head: action for head, action in list_choices(Observation("", elements=elements)).items() if action.to}
    assert drags == {"drag Paint hull to Finished": Action("drag", 2, to=3)}


def test_drag_choices_are_bounded_and_prefer_neighbours():
    actions = list_choices(build_test_page(*[("draggable", f"Row {index}") for index in range(40)]))
    assert sum(action.kind == "drag" for action in actions.values()) == MAX_DRAG_CHOICES
    assert "drag Row 39 to Row 38" in actions


def test_sideways_scroll_is_offered_only_where_content_overflows():
    panel = Element(1, "scrollable", "Rates", BOX, 1, state=("scrollable", "scrollable-x"))
    assert "scroll Rates = right" in list_choices(Observation("", elements=(panel,)))
    assert "scroll right" in list_choices(Observation("", scroll=Scroll(max_x=900)))
    assert "scroll right" not in list_choices(Observation(""))
