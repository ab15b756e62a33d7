from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch

from memonaut.checkpoints import COMPRESSOR
from memonaut.core.checkpoint import Checkpoint
from memonaut.envs import ModelError
from memonaut.eval.reference_episodes import create_padding_steps, record_expert_episodes
from memonaut.memory.evidence import format_action_line, list_expired_chunks, step_lines
from memonaut.memory.latent.compressor import COPIED_TOKENS
from memonaut.memory.latent.gate import TRUST_THRESHOLD
from memonaut.memory.latent.items import ItemEncoder
from memonaut.memory.latent.memory import LatentMemory, load_compressor
from memonaut.memory.latent.shortlist import MAX_CANDIDATES
from memonaut.memory.retrieval.bank import Bank
from memonaut.memory.retrieval.bm25 import WORD_PATTERN


def split_at_typing(episode):
    """Return `episode` up to its first `type` step, and that step."""
    index = next(index for index, step in enumerate(episode.steps) if step.action.kind == "type")
    return replace(episode, steps=episode.steps[:index]), episode.steps[index]


def decode_last_block(backbone, latents):
    return backbone.tokenizer.decode(torch.cdist(latents[-COPIED_TOKENS:], backbone.embedding_table).argmin(1))


@pytest.fixture
def compressor(backbone):
    return load_compressor(COMPRESSOR, backbone)


@pytest.fixture
def memory(compressor):
    return LatentMemory(compressor)


def test_last_block_starts_with_the_value_to_type(backbone, memory, working_episodes):
    for history, step in map(split_at_typing, working_episodes):
        latents = memory.recall(history, step.observation).latents
        assert decode_last_block(backbone, latents).startswith(f" {step.action.value}")


def test_recorded_attention_points_at_the_value_to_type(memory, working_episodes):
    for history, step in map(split_at_typing, working_episodes):
        sources = memory.recall(history, step.observation).sources
        position = max(sources, key=lambda source: source.score).attention[0]
        line = step_lines(history.steps, position.step)[position.line]
        assert WORD_PATTERN.findall(line.text)[position.word] == step.action.value


def test_untrusted_blocks_are_recorded_but_not_admitted(memory, working_episodes):
    *history, last_step = working_episodes[0].steps
    recollection = memory.recall(replace(working_episodes[0], steps=history), last_step.observation)
    assert recollection.latents is None
    assert [source.admitted for source in recollection.sources] == [False] * len(list_expired_chunks(len(history)))
    assert max(source.score for source in recollection.sources) <= TRUST_THRESHOLD


def test_value_is_recalled_300_steps_later_within_48_tokens(backbone, memory, working_episodes):
    history, step = split_at_typing(working_episodes[0])
    history.steps[-3:-3] = create_padding_steps(
        [replace(working_episodes[1], steps=working_episodes[1].steps[:2])], 300
    )
    recollection = memory.recall(history, step.observation)
    assert len(recollection.latents) <= 48
    assert len(recollection.sources) <= MAX_CANDIDATES
    assert decode_last_block(backbone, recollection.latents).startswith(f" {step.action.value}")


def test_only_a_verified_and_current_episode_is_followed(backbone, memory, store):
    ((episode, earlier),) = record_expert_episodes(store, "trails", ["episodic"], range(200_000, 200_001))
    history = replace(episode, steps=episode.steps[:1])
    step = episode.steps[1]
    recollection = memory.recall(history, step.observation, earlier)
    assert decode_last_block(backbone, recollection.latents).startswith(f" {format_action_line(step)}")
    outdated_source = next(source for source in recollection.sources if source.episode == earlier[0].id)
    assert not outdated_source.admitted
    for success in (None, False):
        unverified = [replace(other, success=success) for other in earlier]
        assert memory.recall(history, step.observation, unverified).latents is None


def test_value_that_an_earlier_episode_typed_is_not_offered(backbone, compressor, memory, working_episodes):
    history, step = split_at_typing(working_episodes[0])
    episode = replace(history, id="new", steps=history.steps[-3:])
    compressor.gate.score[-1].bias.data += 100  # the gate now trusts every block
    recollection = memory.recall(episode, step.observation, [working_episodes[0]])
    assert recollection.sources[0].score == 1
    assert recollection.latents is None or step.action.value not in decode_last_block(backbone, recollection.latents)


def test_episode_is_encoded_once_per_encoder(backbone, working_episodes, store, monkeypatch):
    encode_screenshot = Mock(wraps=backbone.embed_screenshot)
    monkeypatch.setattr(backbone, "embed_screenshot", encode_screenshot)
    store.save(working_episodes[0])
    with Bank(store) as bank:
        computed = ItemEncoder(backbone, bank.cache).get_episodic_item(working_episodes[0])
        cached = ItemEncoder(backbone, bank.cache).get_episodic_item(working_episodes[0])
        assert (computed.get_image_features() == cached.get_image_features()).all()
        assert (computed.encoded.words.key == cached.encoded.words.key).all()
        assert encode_screenshot.call_count == 1
        monkeypatch.setattr(backbone, "fingerprint", "another")
        ItemEncoder(backbone, bank.cache).get_episodic_item(working_episodes[0]).get_image_features()
    assert encode_screenshot.call_count == 2


def test_compressor_of_another_policy_is_refused(backbone, tmp_path):
    checkpoint = Checkpoint.load(COMPRESSOR, "compressor")
    replace(checkpoint, manifest=replace(checkpoint.manifest, fits="another")).save(tmp_path)
    with pytest.raises(ModelError, match="made for another policy"):
        load_compressor(tmp_path, backbone)
