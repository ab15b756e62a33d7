import random
from dataclasses import replace

import pytest
import torch

from memonaut.envs import Action
from memonaut.memory import Episode, Step
from memonaut.memory.latent.compressor import BLOCK_TOKENS, GIST_TOKENS, Compressor
from memonaut.memory.latent.gate import compute_open_probability, compute_trust, sample_mask
from memonaut.memory.latent.items import ItemEncoder
from memonaut.memory.latent.memory import LatentMemory
from memonaut.train.data.drills import build_page

UNUSUAL_TEXTS = ["", "…", "注文番号 4471", "$1,299.50", "a " * 900, "Code: X-1", "9" * 400, "İß\u200b", "1.2.3"]


class CharacterEncoder:
    """An encoder with a token for each character."""

    fingerprint = "characters"
    embedding_table = torch.randn(256, 16, generator=torch.Generator().manual_seed(0))

    def tokenize(self, text):
        return [ord(character) % 256 for character in text], list(range(1, len(text) + 1))

    def embed_screenshot(self, screenshot):
        return self.embedding_table[list(screenshot)]


def create_step(*items, screenshot=b""):
    return Step(replace(build_page(items), screenshot=screenshot), Action("wait"))


def sample_steps(count, rng):
    return [create_step(*rng.sample(UNUSUAL_TEXTS, 3), ("textbox", rng.choice(UNUSUAL_TEXTS))) for _ in range(count)]


@pytest.mark.parametrize(
    "disabled_parts", [["gate"], ["roles", "readout", "gate"], [], ["evidence", "readout", "gate"]]
)
@pytest.mark.parametrize("step_count", [0, 3, 4, 9, 70])
def test_any_history_gives_at_most_four_finite_blocks(disabled_parts, step_count):
    rng = random.Random(step_count)
    compressor = Compressor(CharacterEncoder()).eval()
    compressor.disable_parts(disabled_parts)
    episode = Episode(rng.choice(UNUSUAL_TEXTS), "", steps=sample_steps(step_count, rng))
    earlier = Episode(rng.choice(UNUSUAL_TEXTS), "", steps=sample_steps(rng.randint(0, 3), rng))
    recollection = LatentMemory(compressor).recall(episode, sample_steps(1, rng)[0].observation, [earlier])
    block_count = sum(source.admitted for source in recollection.sources)
    latents = torch.zeros(0) if recollection.latents is None else recollection.latents
    assert block_count <= 4
    assert len(latents) == block_count * BLOCK_TOKENS
    assert latents.isfinite().all()


@pytest.fixture
def compressor():
    torch.manual_seed(0)
    compressor = Compressor(CharacterEncoder()).eval()
    torch.nn.init.normal_(compressor.gist.weight, std=0.1)
    return compressor


def compute_gist(compressor, screenshot):
    items = ItemEncoder(compressor.encoder)
    item = items.get_episodic_item(Episode("Look", "", steps=[create_step("Total 5", screenshot=screenshot)]))
    candidates = compressor.score_items([item], items.encode_state("Look", build_page([]), []))
    return compressor.build_latents(candidates, [0])[:GIST_TOKENS]


def test_gist_depends_on_the_screenshot(compressor):
    assert compute_gist(compressor, b"a").equal(compute_gist(compressor, b"a"))
    assert not compute_gist(compressor, b"a").allclose(compute_gist(compressor, b"b"))


def test_gist_depends_on_the_role(compressor):
    episodic_gist = compute_gist(compressor, b"a")
    compressor.disable_parts(["roles"])
    assert not episodic_gist.allclose(compute_gist(compressor, b"a"))


def test_sampled_mask_is_binary_and_opens_with_the_sigmoid_of_log_alpha():
    torch.manual_seed(0)
    mask = sample_mask(torch.ones(20_000))
    assert set(mask.tolist()) == {0, 1}
    assert mask.mean().item() == pytest.approx(torch.tensor(1.0).sigmoid().item(), abs=0.01)


def test_sampled_mask_passes_a_gradient():
    log_alpha = torch.ones(100, requires_grad=True)
    sample_mask(log_alpha).sum().backward()
    assert log_alpha.grad.sum() > 0


def test_open_probability_is_one_half_at_the_hard_concrete_offset():
    assert compute_open_probability(torch.tensor(-1.5986)).item() == pytest.approx(0.5, abs=1e-4)


def test_trust_saturates_at_zero_and_one():
    assert compute_trust(torch.tensor([-5.0, 0, 5])).tolist() == pytest.approx([0, 0.5, 1])
