from dataclasses import replace

import pytest

from memonaut.envs import Secret
from memonaut.envs.security.secrets import SecretStore
from memonaut.memory import Store
from memonaut.memory.forgetting import execute_plan, plan
from memonaut.memory.writes import FieldChange, Write

CANARY = "zq7canary4419"
WRITE = Write("POST", "https://shop.test/save", "edit", "requested", fields=(FieldChange("Note", CANARY, "new"),))


@pytest.fixture
def episode(create_episode):
    episode = create_episode("a")
    episode.steps[0] = replace(episode.steps[0], writes=(WRITE,))
    return episode


def test_store_loads_the_writes_that_it_saved(episode):
    with Store() as store:
        store.save(episode)
        assert store.load("a").steps[0].writes == (WRITE,)


def test_forgetting_finds_text_that_only_a_write_contains(episode):
    with Store() as store:
        store.save(episode)
        execute_plan(store, plan(store, text=CANARY))
        assert not store.has_episode("a")


def test_redacting_a_step_replaces_secrets_in_its_writes(episode):
    step = episode.steps[0].apply_redactor(SecretStore({"CODE": Secret(CANARY, "shop.test")}))
    assert step.writes[0].fields[0].old == "{{CODE}}"
