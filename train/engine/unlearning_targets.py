"""One interface over the kinds of checkpoint that can be unlearned: how likely each finds an example's labels."""

import random
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from memonaut.agent.listing import FREE_TEXT, list_page, list_recent
from memonaut.agent.model.backbone import Backbone
from memonaut.agent.model.lora import get_dialect, get_lora_weights, load_backbone, restore_lora
from memonaut.agent.model.onednn import pack_for_training
from memonaut.agent.model.prompt import assemble_prompt
from memonaut.core.checkpoint import Checkpoint
from memonaut.core.errors import ModelError
from memonaut.memory.episodes import Episode
from memonaut.memory.latent.compressor import Compressor
from memonaut.memory.optical.locator import Locator
from memonaut.memory.retrieval.sentence_encoder import get_sentence_encoder
from memonaut.train.data.cases import Cases
from memonaut.train.data.examples import Example
from memonaut.train.data.locator_examples import LocatorSample, convert_decision, encode_example
from memonaut.train.data.samples import prepare_example, tokenize_example
from memonaut.train.engine.action_loss import ActionSample, compute_action_logits

CHARACTER_CLASSES = (string.digits, string.ascii_lowercase, string.ascii_uppercase)


class Predictions(NamedTuple):
    """A model's categorical predictions for one example, and their labels."""

    logits: Tensor  # [predictions, classes]
    labels: Tensor  # [predictions, correct classes]

    @property
    def likelihood(self) -> Tensor:
        """The log-probability that every prediction is correct."""
        return self.logits.float().log_softmax(-1).gather(-1, self.labels).logsumexp(-1).sum()

    @property
    def is_reproduced(self) -> bool:
        """Whether the likeliest class of every prediction is a correct one."""
        return bool((self.logits.argmax(-1, keepdim=True) == self.labels).any(-1).all())


class UnlearningTarget(ABC):
    """A loaded checkpoint. `module` has the weights to change, by default at `learning_rate`."""

    module: nn.Module
    learning_rate = 1e-3

    @abstractmethod
    def can_learn_from(self, example: Example) -> bool:
        """Return whether training this kind of model uses `example`. Only such an example may be predicted."""

    @abstractmethod
    def predict_labels(self, examples: Sequence[Example]) -> list[Predictions]:
        """Return the model's predictions for each of `examples`, with gradients."""

    def get_weights(self) -> dict[str, Tensor]:
        """Return the state dict to save."""
        return self.module.state_dict()

    def create_decoy(self, example: Example, rng: random.Random) -> Example | None:
        """Return `example` with its private values randomized by `rng`, or None if the model can't emit one."""
        return None


def _randomize_character(character: str, rng: random.Random) -> str:
    alphabet = next((letters for letters in CHARACTER_CLASSES if character in letters), string.ascii_lowercase)
    return rng.choice(alphabet)


class _PolicyTarget(UnlearningTarget):
    learning_rate = 1e-4

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._backbone = Backbone(checkpoint.manifest.base_model)
        self._backbone.dialect = get_dialect(checkpoint.manifest)
        self._lora = restore_lora(self._backbone, checkpoint)
        self.module = self._backbone.text_model
        if self._backbone.uses_cpu_kernels:
            pack_for_training(self.module)

    def can_learn_from(self, example: Example) -> bool:
        element_id = example.step.action.element
        return element_id is None or example.step.observation.element(element_id) is not None

    def predict_labels(self, examples: Sequence[Example]) -> list[Predictions]:
        return list(map(self._predict_action, examples))

    def _predict_action(self, example: Example) -> Predictions:
        backbone = self._backbone
        tokenized = tokenize_example(backbone, prepare_example(example, backbone.native_dialect))
        sample = ActionSample(assemble_prompt(backbone, tokenized.pieces).span, tokenized.reply)
        with torch.autocast(backbone.device.type, torch.bfloat16, enabled=backbone.dtype == torch.bfloat16):
            logits = compute_action_logits(backbone, [sample])
        return Predictions(logits, torch.tensor(sample.action, device=logits.device)[:, None])

    def get_weights(self) -> dict[str, Tensor]:
        return get_lora_weights(self._lora)

    def create_decoy(self, example: Example, rng: random.Random) -> Example | None:
        """A word of the action is private if it is not in the prompt, since only the weights can supply it."""
        action = example.step.action
        if action.kind not in FREE_TEXT or action.value == "done":
            return None
        task = example.task
        observation = example.step.observation
        prompt = f"{task} {list_page(observation, task).text} {list_recent(example.history, observation, task)}".lower()

        def randomize_word(match: re.Match[str]) -> str:
            if match[0].lower() in prompt:
                return match[0]
            return "".join(_randomize_character(character, rng) for character in match[0])

        value = re.sub(r"[^\W_]{2,}", randomize_word, action.value or "")
        if value == (action.value or ""):
            return None
        return replace(example, step=replace(example.step, action=replace(action, value=value)))


class _CompressorTarget(UnlearningTarget):
    def __init__(self, checkpoint: Checkpoint, episodes: Sequence[Episode]) -> None:
        # The compressor uses only the policy's embeddings and image features, which no adapter changes.
        backbone = load_backbone(checkpoint.manifest.base_model, bits=checkpoint.manifest.settings.get("bits"))
        self._compressor = Compressor(backbone)
        self._compressor.load_state_dict(checkpoint.weights)
        self._cases = Cases(backbone, episodes, cached=True)
        self.module = self._compressor

    def can_learn_from(self, example: Example) -> bool:
        return bool(self._cases.clean(example).items)

    def predict_labels(self, examples: Sequence[Example]) -> list[Predictions]:
        cases = list(map(self._cases.clean, examples))
        batch = self._compressor.score_batch([case.items for case in cases], [case.state for case in cases])
        predictions = []
        for case, candidates in zip(cases, batch, strict=True):
            is_needed = torch.from_numpy(case.right(candidates.evidence)).to(candidates.log_alpha.device)
            is_correct = torch.cat([is_needed, ~is_needed.any()[None]])  # the last class is "read nothing"
            predictions.append(Predictions(F.pad(candidates.readout.scores, (0, 1))[None], is_correct.nonzero().T))
        return predictions


class _LocatorTarget(UnlearningTarget):
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.module = Locator()
        self.module.load_state_dict(checkpoint.weights)
        self._samples: dict[int, LocatorSample] = {}  # by the id of an example

    def can_learn_from(self, example: Example) -> bool:
        sample = encode_example(convert_decision(example), get_sentence_encoder()) if example.history else None
        if sample is not None:
            self._samples[id(example)] = sample
        return sample is not None

    def predict_labels(self, examples: Sequence[Example]) -> list[Predictions]:
        predictions = []
        for example in examples:
            sample = self._samples[id(example)]
            logits = F.pad(self.module(sample.features)[:, None], (1, 0))  # [entries, 2]: not needed, needed
            predictions.append(Predictions(logits, sample.labels.long().to(logits.device)[:, None]))
        return predictions


def load_unlearning_target(directory: Path, episodes: Sequence[Episode]) -> UnlearningTarget:
    """Load the checkpoint in `directory`, even if it is blocked. `episodes` are the ones that it must retain.

    Raises `ModelError` if it can't be read, or is not a policy, a compressor or a locator.
    """
    checkpoint = Checkpoint.load(directory, None)
    match checkpoint.manifest.kind:
        case "policy":
            return _PolicyTarget(checkpoint)
        case "compressor":
            return _CompressorTarget(checkpoint, episodes)
        case "locator":
            return _LocatorTarget(checkpoint)
        case kind:
            raise ModelError(f"{directory} holds a {kind}, which can't be unlearned. Train it again.")
