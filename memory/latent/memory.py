"""Latent memory for a running episode: its candidate blocks are scored, gated and recorded at each step."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from memonaut.core.errors import ModelError
from memonaut.core.hub import FINGERPRINT_LENGTH
from memonaut.envs.observation import Observation
from memonaut.memory.checkpoint_guard import load_checkpoint
from memonaut.memory.episodes import AttendedWord, Episode, GateResult, Source
from memonaut.memory.evidence import RECENT_STEPS
from memonaut.memory.interface import Memory, Recollection
from memonaut.memory.latent.compressor import Candidates, Compressor
from memonaut.memory.latent.encoding import Encoder
from memonaut.memory.latent.gate import TRUST_THRESHOLD
from memonaut.memory.latent.items import Item, ItemEncoder
from memonaut.memory.storage.encoding_cache import ArrayCache

MAX_RECORDED_WORDS = 3  # per block
MIN_RECORDED_ATTENTION = 0.05  # the best word is recorded even below this


def load_compressor(directory: Path, encoder: Encoder, any_adapter: bool = False) -> Compressor:
    """Return the compressor in `directory` for the policy `encoder`.

    Raises `ModelError` if it can't be loaded or was trained for another policy. With `any_adapter`, one that was
    trained for another adapter of the same base model is accepted.
    """
    checkpoint = load_checkpoint(directory, "compressor")
    has_same_base = checkpoint.manifest.fits.partition("+")[0] == encoder.fingerprint.partition("+")[0]
    if checkpoint.manifest.fits != encoder.fingerprint and not (any_adapter and has_same_base):
        raise ModelError(
            f"The compressor in {directory} was made for another policy. Train one for this policy with "
            "`python -m memonaut.train.stage_b --policy P` and name it with --compressor, or use --memory text."
        )
    compressor = Compressor(encoder)
    try:
        compressor.load_state_dict(checkpoint.weights)
    except RuntimeError as error:
        raise ModelError(f"The weights in {directory} are not this version's compressor. Train it again.") from error
    compressor.name = checkpoint.manifest.sha256[:FINGERPRINT_LENGTH]
    return compressor.eval()


def _get_gate_result(candidates: Candidates, index: int, is_admitted: bool) -> GateResult:
    """Return why the block at `index` was admitted or not. The viewer shows it."""
    passed_indexes = candidates.list_admitted()
    if index in passed_indexes:
        return "passed" if is_admitted else "switched_off"
    if not candidates.is_gated:
        return "block_limit"
    if candidates.trust[index] <= TRUST_THRESHOLD:
        return "low_score"
    if not candidates.is_usable[index]:
        return "unusable"
    roles = [item.role for item in candidates.evidence.items]
    has_episodic_block = any(roles[other] == "episodic" for other in passed_indexes)
    return "other_route" if roles[index] == "episodic" and has_episodic_block else "block_limit"


def _list_attended_words(candidates: Candidates, index: int) -> tuple[AttendedWord, ...]:
    span = candidates.word_spans[index]
    words = candidates.evidence.words
    weights, order = candidates.readout.scores[span].softmax(0).sort(descending=True, stable=True)
    word_indexes = (order[:MAX_RECORDED_WORDS] + span.start).tolist()
    return tuple(
        AttendedWord(int(words.step[word]), int(words.line[word]), int(words.column[word]), round(weight, 3))
        for weight, word in zip(weights[:MAX_RECORDED_WORDS].tolist(), word_indexes, strict=True)
        if weight >= MIN_RECORDED_ATTENTION or word == candidates.peak_indexes[index]
    )


def _build_source(candidates: Candidates, index: int, is_admitted: bool) -> Source:
    item = candidates.evidence.items[index]
    return Source(
        item.episode,
        first_step=item.steps[0],
        last_step=item.steps[-1],
        role=item.role,
        score=round(candidates.trust[index], 4),
        admitted=is_admitted,
        attention=_list_attended_words(candidates, index),
        gate_result=_get_gate_result(candidates, index, is_admitted),
    )


class LatentMemory:
    """Recalls latent blocks from `compressor`, for one episode at a time. `cache` stores earlier episodes' encodings.

    Evidence is encoded once. Only the readout and the gate run at every step.
    """

    def __init__(self, compressor: Compressor, cache: ArrayCache | None = None, mode: str = "latent") -> None:
        self.mode = mode
        self.switched_off: set[tuple[str, int]] = set()  # blocks that are never admitted, by episode id and first step
        self._compressor = compressor
        self._items = ItemEncoder(compressor.encoder, cache)
        self._episode_id = ""

    def _list_items(self, episode: Episode, earlier: Sequence[Episode]) -> list[Item]:
        if episode.id != self._episode_id:
            self._items.clear_cache()
            self._episode_id = episode.id
        if not self._compressor.is_enabled("evidence"):
            return [self._items.encode_task(episode)]
        items = [self._items.get_episodic_item(other) for other in earlier if other.steps and other.id != episode.id]
        return items + self._items.list_working_items(episode.id, episode.steps)

    @torch.inference_mode()
    def recall(self, episode: Episode, observation: Observation, earlier: Sequence[Episode] = ()) -> Recollection:
        """Return the admitted blocks, and a source for every candidate. `Memory.recall` describes the parameters."""
        items = self._list_items(episode, earlier)
        if not items:
            return Recollection()
        candidates = self._compressor.score_items(
            items, self._items.encode_state(episode.task, observation, episode.steps)
        )
        keys = [(item.episode, item.steps[0]) for item in candidates.evidence.items]
        admitted = [index for index in candidates.list_admitted() if keys[index] not in self.switched_off]
        sources = tuple(_build_source(candidates, index, index in admitted) for index in range(len(keys)))
        latents = self._compressor.build_latents(candidates, admitted) if admitted else None
        return Recollection(latents=latents, sources=sources)


class ShuffledMemory:
    """A control that gives `memory` the evidence of the previous task. The recent steps stay the current task's."""

    mode = "shuffled"

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        # Each is an episode with its earlier episodes.
        self._current: tuple[Episode, Sequence[Episode]] | None = None
        self._previous: tuple[Episode, Sequence[Episode]] | None = None

    def recall(self, episode: Episode, observation: Observation, earlier: Sequence[Episode] = ()) -> Recollection:
        """Return a recollection from the previous task's evidence, or an empty one during the first task."""
        if self._current and self._current[0].id != episode.id:
            self._previous = self._current
            self._current = None
        self._current = (episode, earlier or (self._current[1] if self._current else ()))
        if self._previous is None:
            return Recollection()
        previous_episode, previous_earlier = self._previous
        recent_steps = episode.steps[-RECENT_STEPS:]
        expired_steps = previous_episode.steps[: len(episode.steps) - len(recent_steps)]
        mixed_episode = replace(previous_episode, task=episode.task, steps=[*expired_steps, *recent_steps])
        return self._memory.recall(mixed_episode, observation, previous_earlier)
