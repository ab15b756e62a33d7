import io
from dataclasses import replace

import pytest
from PIL import Image

from memonaut.agent import Agent
from memonaut.envs import Action, InputError
from memonaut.memory import Store
from memonaut.memory.forgetting import execute_plan, plan
from memonaut.memory.forgetting.unblocking import lift_blocks
from memonaut.memory.stated import state
from memonaut.memory.storage.archive_writer import export_store
from memonaut.memory.storage.blocklist import create_text_matcher
from memonaut.memory.storage.importer import import_episodes
from memonaut.memory.storage.integrity import find_problems

NAME = "Zoë Quill"
CANARY = "zq7canary4419"


@pytest.mark.parametrize(
    "blocked, text, expected",
    [
        ("555-0142-77", "Call (555) 0142 77.", "Call ([forgotten]."),
        ("ada@mail.test", "/?to=ADA%40mail.test&x=1", "/?to=[forgotten]&x=1"),
        ("Zoë Quill", "by ZOE\nQUILL!", "by [forgotten]!"),
        ("Ann", "Ann's planning", "[forgotten]'s planning"),
        ("Anna Berg", "Joanna Bergen, Joanna Berg, Anna Bergé", "Joanna Bergen, Joanna Berg, Anna Bergé"),
        ("Anna Berg", "/?q=Anna%20Berg%C3%A9", "/?q=Anna%20Berg%C3%A9"),
        ("Anna Berg", "billAnnaBerg_2.pdf ?to=%253DAnna%2BBerg", "bill[forgotten]_2.pdf ?to=%253D[forgotten]"),
        ("нет", "/%D0%98%D0%BD%D0%BD%D0%B5%D1%82", "/%D0%98%D0%BD%D0%BD%D0%B5%D1%82"),
        ("12345678", "9912345678 #12345678", "9912345678 #[forgotten]"),
        ("山田太郎", "私は山田太郎です", "私は[forgotten]です"),
    ],
)
def test_blocked_text_is_redacted_as_whole_words_in_any_spelling(blocked, text, expected):
    assert create_text_matcher([blocked]).redact_text(text) == expected


def test_blocked_text_is_redacted_in_the_record_and_screenshot_of_a_later_run(
    store, home, site, create_scripted_policy
):
    url = site.add_page(f"<p style='font-size:40px'>Code <b>{CANARY[:5]}</b>{CANARY[5:]}</p><input aria-label=Note>")
    execute_plan(store, plan(store, text=CANARY))
    agent = Agent(create_scripted_policy(("type", "Note", CANARY), ("answer", None, f"It is {CANARY}")), "none")
    live_episode = agent.run(f"Note {CANARY}", url)
    stored_episode = store.load(live_episode.id)
    assert CANARY in live_episode.answer
    assert stored_episode.answer == "It is [forgotten]"
    assert not [path for path in home.rglob("*") if path.is_file() and CANARY[5:].encode() in path.read_bytes()]
    screenshot = Image.open(io.BytesIO(stored_episode.steps[0].observation.screenshot))
    text_region = screenshot.crop(live_episode.steps[0].observation.segments[0].box.corners)
    _, max_brightness = text_region.convert("L").getextrema()
    assert max_brightness < 60


def test_blocked_text_is_refused_as_a_fact(store):
    execute_plan(store, plan(store, text=CANARY))
    with pytest.raises(InputError, match="unblock"):
        state(store, f"My code is {CANARY}")


def test_text_is_stored_again_after_its_block_is_lifted(store, create_episode):
    lift_blocks(store, execute_plan(store, plan(store, text=CANARY))["block"])
    store.save(create_episode("later", CANARY))
    assert store.load("later").steps[0].observation.text == CANARY


def test_page_of_a_blocked_site_is_stored_blank(store, create_episode):
    execute_plan(store, plan(store, site="bank.test"))
    store.save(create_episode("later", "Balance", "https://bank.test/"))
    episode = store.load("later")
    assert "bank.test" not in repr(episode)
    assert "Balance" not in repr(episode)
    assert episode.steps[0].observation.screenshot == b""


@pytest.mark.parametrize(
    "value",
    [
        *("2024-03-15", "15/03/2024", "March 15, 2024", "15-Mar-2024", "20240315", "2024-03-15T10:30:00", "2019-2024"),
        *("$1,299,000.00", "12,345,678", "331449281", "3.14159265", "Copenhagen", "iPhone15Pro", "python3.14.2"),
        "https://docs.test/3/library/2to3.html",
    ],
)
def test_ordinary_answer_is_not_blocked(store, create_episode, value):
    store.save(create_episode("a", action=Action("answer", value=value)))
    assert plan(store, ["a"]).texts == []


@pytest.mark.parametrize("value", ["ada@mail.test", "+47 22 55 01 42", "4111 1111 1111 1111", "K7M2Q9XA", "ORD-482913"])
def test_identifier_in_an_answer_is_blocked(store, create_episode, value):
    store.save(create_episode("a", action=Action("answer", value=f"It is {value}.")))
    assert plan(store, ["a"]).texts == [value]


def test_only_personal_values_of_facts_are_blocked(store):
    facts = state(store, f"City: Copenhagen\nBirthday: 1990-01-15\nName: {NAME}\nLoyalty code: 48291377")
    assert plan(store, [fact.source for fact in facts]).texts == [NAME, "48291377"]


def test_blocks_are_exported_and_imported(store, tmp_path, create_episode):
    episode = create_episode("a")
    store.save(episode)
    export_store(store, tmp_path / "before.zip")
    for query in ({"text": NAME}, {"site": "bank.test"}, {"ids": ["a"]}):
        execute_plan(store, plan(store, **query))
    export_store(store, tmp_path / "after.zip")
    with Store(tmp_path / "second") as second:
        execute_plan(second, plan(second, text="Greengage"))
        assert import_episodes(second, tmp_path / "before.zip", tmp_path / "after.zip")["imported"] == 0
        export_store(second, tmp_path / "second.zip")
    with Store(tmp_path / "third") as third:
        import_episodes(third, tmp_path / "second.zip")
        third.save(episode)
        third.save(replace(episode, id="b", task=f"Send a Greengage to {NAME}"))
        assert [header.task for header in third.headers()] == ["Send a [forgotten] to [forgotten]"]
        assert third.get_blocklist().has_site("https://my.bank.test/")
        with pytest.raises(InputError, match="unblock"):
            state(third, f"Name: {NAME}")
        lift_blocks(third, text=NAME)
        import_episodes(third, tmp_path / "second.zip")
        assert state(third, f"Name: {NAME}")
        assert list(find_problems(third)) == []
