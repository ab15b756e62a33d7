import io
import json
import random
import zlib
from dataclasses import replace
from datetime import timedelta
from unittest.mock import Mock

import pytest

from memonaut.envs import Action
from memonaut.memory import Source, Store
from memonaut.memory.ageing import age
from memonaut.memory.episodes import Claim, PromptMemory
from memonaut.memory.forgetting import execute_plan, plan
from memonaut.memory.ledger import search
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.stated import list_stated_facts, state
from memonaut.memory.storage.archive_writer import export_store
from memonaut.memory.storage.external_copies import filter_forgotten_ids
from memonaut.memory.storage.importer import import_episodes
from memonaut.memory.storage.integrity import find_problems

CANARY = "zq7canary4419"


@pytest.fixture
def find_canary_files(home, run_sql):
    """Returns the names of the home directory's files that contain the canary, even in a compressed observation."""
    fragment = CANARY[3:].encode()  # a full-text index may store a term without its prefix

    def find_files():
        names = [path.name for path in home.rglob("*") if path.is_file() and fragment in path.read_bytes().lower()]
        rows = run_sql(home / "episodes.db", "SELECT observation FROM steps WHERE typeof(observation) = 'blob'")
        return names + ["an aged step" for (content,) in rows if fragment in zlib.decompress(content).lower()]

    return find_files


@pytest.fixture
def build_indexes(store, create_episode):
    def build_both():
        search(store, "errand")
        with Bank(store) as bank:
            bank.search_episodes(create_episode("query"), limit=1000)

    return build_both


def replace_first_step(episode, **changes):
    return replace(episode, steps=[replace(episode.steps[0], **changes)])


@pytest.mark.parametrize("seed", range(3))
def test_forgetting_a_text_erases_its_bytes_and_nothing_else(
    store, home, create_episode, build_indexes, find_canary_files, seed
):
    rng = random.Random(seed)
    matching_ids = {f"e{index}" for index in rng.sample(range(150), 15)}
    for index in range(150):
        episode_id = f"e{index}"
        text = f"Line {rng.random()} " * rng.randint(1, 40)
        if episode_id in matching_ids:
            text += f"Code {CANARY.upper()}"
        episode = create_episode(episode_id, text)
        if episode_id in matching_ids and index % 2:
            episode.task += f" {CANARY}"
        store.save(episode)
        if index % 40 == 0:
            build_indexes()
    state(store, f"My code is {CANARY}\nMy tea is green")
    store.configure(full_size=60)
    age(store)
    build_indexes()
    (home / "downloads").mkdir()
    (home / "downloads/a.csv").write_text(f"x,{CANARY}")
    (home / "downloads/b.csv").write_text("y")
    expected = {header.id: store.load(header.id) for header in store.headers() if header.id not in matching_ids}

    with Store() as other_connection:  # it keeps the write-ahead log from being deleted
        result = execute_plan(store, plan(store, text=CANARY))
        assert find_canary_files() == []
        assert other_connection.count_episodes() == len(expected)

    assert set(result["removed"]) == matching_ids
    assert {header.id: store.load(header.id) for header in store.headers()} == expected
    used_digests = {digest for episode_id in expected for digest in store.list_screenshot_digests(episode_id)}
    assert {path.stem for path in home.glob("images/*/*")} == used_digests
    assert [fact.text for fact in list_stated_facts(store)] == ["My tea is green"]
    assert (home / "downloads/b.csv").exists()
    assert list(find_problems(store)) == []
    assert search(store, "line")
    assert search(store, CANARY) == []


def test_dependent_episode_loses_only_what_came_from_the_forgotten_one(
    store, create_episode, build_indexes, find_canary_files
):
    given = PromptMemory(lines=("earlier on Shop", f"- Code {CANARY}", "earlier: Errand b", "- Tea is $4"), latents=12)
    sources = (Source("a", 0, 0, "episodic", 1), Source("b", 0, 0, "episodic", 1))
    dependent = create_episode("c", "Form", action=Action("type", value=CANARY))
    dependent = replace_first_step(
        dependent, recalled=sources, given=given, claims=(Claim(CANARY, "observed", "a/0/0"),)
    )
    dependent.final = create_episode("c", f"Thanks, {CANARY}").steps[0].observation
    for episode in (create_episode("a", f"Code {CANARY}"), create_episode("b", "Tea is $4"), dependent):
        store.save(episode)
    build_indexes()

    assert execute_plan(store, plan(store, ["a"]))["copies"] == 1

    assert find_canary_files() == []
    (step,) = store.load("c").steps
    assert step.given.lines[-2:] == given.lines[-2:]
    assert step.recalled == sources[1:]
    assert step.action.value == "[forgotten]"
    assert search(store, "thanks")[0].text == "Thanks, [forgotten]"
    assert list(find_problems(store)) == []


def test_text_in_a_tool_result_is_found(store, create_episode):
    store.save(replace_first_step(create_episode("a"), result=f"The code is {CANARY}."))
    assert [header.id for header in plan(store, text=CANARY).episodes] == ["a"]


def test_forgetting_a_site_deletes_the_episodes_that_reached_a_subdomain(store, create_episode):
    visitor = create_episode("visitor")
    visitor.final = replace(visitor.final, url="https://my.bank.test:8443/")
    store.save(visitor)
    store.save(create_episode("other", url="https://notbank.test/"))
    assert execute_plan(store, plan(store, site="https://www.Bank.test/x"))["removed"] == ["visitor"]


def test_forgetting_by_age_deletes_only_older_episodes(store, create_episode):
    store.save(replace(create_episode("old"), started="2020-01-01T00:00:00.000+00:00"))
    store.save(create_episode("new"))
    assert execute_plan(store, plan(store, older_than=timedelta(days=30)))["removed"] == ["old"]


def test_earlier_export_is_reported(store, tmp_path, create_episode):
    store.save(create_episode("a"))
    export_store(store, tmp_path / "export.zip")
    assert execute_plan(store, plan(store, ["a"]))["outside"] == [str(tmp_path / "export.zip")]


def test_import_restores_nothing_that_was_forgotten(store, tmp_path, create_episode):
    store.save(create_episode("a"))
    (fact,) = state(store, "My pet is Rex")
    export_store(store, tmp_path / "export.zip")
    execute_plan(store, plan(store, ["a", fact.source]))
    assert import_episodes(store, tmp_path / "export.zip") == {"imported": 0, "skipped": 1}
    assert list_stated_facts(store) == []


def test_code_that_a_forgotten_episode_typed_is_not_stored_again(store, create_episode, find_canary_files):
    store.save(create_episode("a", action=Action("type", value=CANARY)))
    execute_plan(store, plan(store, ["a"]))
    store.save(create_episode("b", f"Again {CANARY}"))
    assert find_canary_files() == []


@pytest.fixture
def interrupted_forget(store, create_episode, build_indexes, monkeypatch):
    """Commits a forget of the episode "a", and interrupts it before anything is deleted."""
    store.save(create_episode("a", CANARY))
    build_indexes()
    with monkeypatch.context() as patch:
        patch.setattr("memonaut.memory.storage.record_deletion.delete_records", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            execute_plan(store, plan(store, ["a"]))


def test_interrupted_forget_completes_at_the_next_open(interrupted_forget, find_canary_files):
    assert find_canary_files()
    with Store() as reopened:
        assert find_canary_files() == []
        assert list(find_problems(reopened)) == []


def test_checkpoint_guard_counts_an_interrupted_forget_without_completing_it(interrupted_forget, store):
    assert filter_forgotten_ids(["a", "b"]) == {"a"}
    assert store.has_episode("a")


def test_command_lists_the_plan_and_deletes_nothing_without_confirmation(
    store, create_episode, run_memory_command, monkeypatch
):
    store.save(create_episode("a", CANARY))
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    status, output = run_memory_command("forget", "--text", CANARY)
    assert status == 2
    assert "Errand a" in output
    assert store.has_episode("a")


def test_command_reads_the_text_and_the_confirmation_from_stdin(store, create_episode, run_memory_command, monkeypatch):
    store.save(create_episode("a", CANARY))
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{CANARY}\ny\n"))
    assert run_memory_command("forget", "--text", "-")[0] == 0
    assert not store.has_episode("a")


def test_command_refuses_to_forget_without_a_criterion(run_memory_command):
    status, output = run_memory_command("forget", "--yes")
    assert status == 2
    assert "Say what to forget" in output


def test_verify_command_prints_the_audit_log(run_memory_command):
    run_memory_command("forget", "--text", CANARY, "--yes")
    run_memory_command("unblock", "--text", CANARY)
    status, output = run_memory_command("verify", "--json")
    assert status == 0
    assert [entry["event"] for entry in json.loads(output)["audit"]] == ["forget", "forgotten", "unblock"]
