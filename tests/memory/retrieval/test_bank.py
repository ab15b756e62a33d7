from unittest.mock import Mock

import pytest
from PIL import Image, ImageDraw

from memonaut.agent import Agent
from memonaut.envs import Action, ModelError
from memonaut.envs.observation import Observation
from memonaut.memory import Episode, Step
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.storage.thumbnails import encode_jpeg

SHOP_URL = "https://shop.example/"
PASSWORD_TASK = "Change my password"
INVOICE_TASK = "Download the March invoice"
TASKS = [PASSWORD_TASK, INVOICE_TASK, "Book a table for two", "Track parcel QX4471", "Track parcel ZB9001"]


def draw_screenshot(colour, left):
    image = Image.new("RGB", (1280, 720), "white")
    ImageDraw.Draw(image).rectangle((left, 0, left + 300, 720), colour)
    return encode_jpeg(image)


@pytest.fixture
def bank(store):
    with Bank(store) as bank:
        yield bank


def save_episode(store, task, url=SHOP_URL, screenshot=b"", **fields):
    steps = [Step(Observation(url, screenshot=screenshot), Action("answer", value="done"))]
    episode = Episode(task, url, steps=steps, **{"status": "answered", "success": True} | fields)
    store.save(episode)
    return episode.id


def search_best(bank, task, screenshot=b"", url=SHOP_URL, **fields):
    return [episode.id for episode in bank.search_episodes(Episode(task, url, **fields), screenshot, limit=1)]


@pytest.mark.parametrize(
    "query, expected_task",
    [("Reserve dinner at the restaurant", "Book a table for two"), ("Where is QX4471?", "Track parcel QX4471")],
    ids=["meaning", "rare word"],
)
def test_episode_is_retrieved_by_its_task(store, bank, query, expected_task):
    episode_ids = {task: save_episode(store, task) for task in TASKS}
    assert search_best(bank, query) == [episode_ids[expected_task]]


def test_episode_is_retrieved_by_its_screenshot(store, bank):
    red_id = save_episode(store, "Sign out", screenshot=draw_screenshot("red", 0))
    navy_id = save_episode(store, "Sign out", screenshot=draw_screenshot("navy", 900))
    assert search_best(bank, "Sign out", draw_screenshot("red", 10)) == [red_id]
    assert search_best(bank, "Sign out", draw_screenshot("navy", 890)) == [navy_id]


def test_claimed_episode_ranks_below_a_verified_one_until_it_is_marked(store, bank):
    verified_id = save_episode(store, "Download an old invoice")
    claimed_id = save_episode(store, INVOICE_TASK, success=None)
    assert search_best(bank, INVOICE_TASK) == [verified_id]
    store.mark(claimed_id, True)
    with Bank(store) as later_bank:
        assert search_best(later_bank, INVOICE_TASK) == [claimed_id]


@pytest.mark.parametrize("fields", [{"id": "own"}, {"task_id": "list/1"}])
def test_own_episode_and_runs_of_the_same_task_are_excluded(store, bank, fields):
    save_episode(store, PASSWORD_TASK, **fields)
    other_id = save_episode(store, INVOICE_TASK)
    assert search_best(bank, PASSWORD_TASK, **fields) == [other_id]


@pytest.mark.parametrize(
    "stored_url, query_url, expected_count",
    [
        ("http://user@WWW.shop.example/a", SHOP_URL, 1),
        ("https://shop.example.evil.example/", SHOP_URL, 0),
        ("http://localhost:1/", "http://localhost:2/", 0),
    ],
)
def test_only_episodes_of_the_same_site_are_retrieved(store, bank, stored_url, query_url, expected_count):
    save_episode(store, PASSWORD_TASK, stored_url)
    assert len(search_best(bank, PASSWORD_TASK, url=query_url)) == expected_count


def test_running_episode_is_retrieved_only_after_it_finishes(store, bank):
    episode_id = save_episode(store, PASSWORD_TASK, status="running")
    assert search_best(bank, PASSWORD_TASK) == []
    save_episode(store, PASSWORD_TASK, id=episode_id)
    assert search_best(bank, PASSWORD_TASK) == [episode_id]


@pytest.fixture
def offline_bank(store):
    with Bank(store, Mock(side_effect=ModelError("No connection."))) as bank:
        yield bank


def test_search_falls_back_to_words_with_one_warning(store, offline_bank, caplog):
    episode_ids = {task: save_episode(store, task) for task in TASKS}
    assert search_best(offline_bank, "invoices") == [episode_ids[INVOICE_TASK]]
    assert search_best(offline_bank, "passwords") == [episode_ids[PASSWORD_TASK]]
    assert caplog.text.count("words alone") == 1


@pytest.mark.parametrize("query", ['" OR NEAR(', "*", "注文", "a " * 5000], ids=["operators", "star", "CJK", "long"])
def test_any_task_is_a_valid_query(store, offline_bank, query):
    for task in TASKS:
        save_episode(store, task)
    assert len(search_best(offline_bank, query)) == 1


def test_run_recalls_earlier_episodes_only_while_it_is_on_their_site(site, create_scripted_policy, store):
    site.add_page("Elsewhere", "/away")
    url = site.add_page(f"<button>Open sesame</button><a href={site.other_origin}/away>Away</a>")
    earlier = Agent(create_scripted_policy(("click", "Open sesame", None), ("answer", None, "done")), "text").run(
        "Open it", url
    )
    store.mark(earlier.id, True)
    policy = create_scripted_policy(("click", "Away", None), ("answer", None, "done"))
    Agent(policy, "text").run("Open it again", url)
    assert ["click Open sesame" in situation.recalled.lines for situation in policy.situations] == [True, False]


def test_damaged_index_is_rebuilt_with_a_warning(store, home, bank, caplog):
    episode_id = save_episode(store, PASSWORD_TASK)
    (home / "bank.db").write_bytes(b"not a database" * 100)
    assert search_best(bank, PASSWORD_TASK) == [episode_id]
    assert "rebuilt" in caplog.text
