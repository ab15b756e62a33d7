import numpy as np
import pytest

from memonaut.agent import Agent
from memonaut.memory.migration import migrate
from memonaut.memory.retrieval.bank import Bank

EPISODE_COUNT = 70


class FakeEmbedder:
    """Its vectors have a size and a value of their own, so it detects a vector of another embedder."""

    def __init__(self, name, interrupt_after=None):
        self.name = name
        self.width = len(name)
        self.interrupt_after = interrupt_after
        self.episode_count = 0

    def embed(self, tasks, screenshots):
        if self.interrupt_after is not None and self.episode_count >= self.interrupt_after:
            raise KeyboardInterrupt
        if any(screenshots):  # a probe has none
            self.episode_count += len(tasks)
        return np.full((len(tasks), self.width), self.width)

    def compute_similarities(self, vectors, query):
        assert (vectors == self.width).all()
        return np.zeros(len(vectors))


@pytest.fixture
def embedders(store, create_episode):
    """The embedders by name, after a migration of `store` to "newer" was interrupted."""
    for index in range(EPISODE_COUNT):
        store.save(create_episode(f"e{index}"))
    embedders = {None: FakeEmbedder("old"), "newer": FakeEmbedder("newer", interrupt_after=32)}
    with pytest.raises(KeyboardInterrupt):
        migrate(store, "newer", load_embedder=embedders.get)
    embedders["newer"].interrupt_after = None
    return embedders


def test_interrupted_migration_does_not_switch_models(store, embedders):
    assert store.get_models() == {}


def test_resumed_migration_embeds_each_episode_once(store, embedders):
    migrate(store, "newer", load_embedder=embedders.get)
    assert embedders["newer"].episode_count == EPISODE_COUNT


def test_migration_deletes_the_old_vectors(store, home, embedders, run_sql):
    migrate(store, "newer", load_embedder=embedders.get)
    assert store.get_models() == {"retriever": "newer"}
    assert run_sql(home / "bank.db", "SELECT model, count(*) FROM embeddings GROUP BY 1") == [("newer", EPISODE_COUNT)]


def test_open_bank_switches_to_the_migrated_model(store, embedders, create_episode):
    loaded_names = []

    def load_embedder():
        loaded_names.append(store.get_models().get("retriever"))
        return embedders[loaded_names[-1]]

    with Bank(store, load_embedder) as bank:
        assert len(bank.search_episodes(create_episode("query"))) == 8
        migrate(store, "newer", load_embedder=embedders.get)
        assert len(bank.search_episodes(create_episode("query"))) == 8
    assert loaded_names == [None, "newer"]


def test_policy_encodes_nothing_after_a_migration(sample_store, monkeypatch):
    agent = Agent(memory="latent")
    migrate(sample_store, policy=agent.backbone)
    monkeypatch.setattr(agent.backbone, "embed_screenshot", lambda _: pytest.fail("A screenshot was encoded again."))
    monkeypatch.setattr(
        "memonaut.memory.latent.items.list_episode_lines", lambda _: pytest.fail("Text was encoded again.")
    )
    episode = sample_store.load("new")
    with Bank(sample_store) as bank:
        recollection = agent.create_memory(bank).recall(
            episode, episode.steps[0].observation, [sample_store.load("aged")]
        )
    assert [source.episode for source in recollection.sources] == ["aged"]
