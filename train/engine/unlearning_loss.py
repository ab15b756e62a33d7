"""The unlearning objective: a loss on the forgotten examples, plus a KL to the original model on retained ones."""

import math
import random
from collections.abc import Sequence
from statistics import fmean, median

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from memonaut.train.data.examples import Example
from memonaut.train.engine.unlearning_targets import Predictions, UnlearningTarget

NPO_BETA = 0.1
SBU_TEMPERATURE = 2.0  # as in the paper
SBU_WEIGHT = 1.5  # as in the paper
RETAIN_BATCH_SIZE = 4
DECOY_COUNT = 3  # random values that a private value's likelihood is compared with


def _compute_uniform_divergence(predictions: Predictions) -> Tensor:
    """Return SBU's loss: the KL from the uniform distribution, which is a randomly initialised model's average."""
    log_probabilities = (predictions.logits.float() / SBU_TEMPERATURE).log_softmax(-1)
    divergences = -math.log(log_probabilities.shape[-1]) - log_probabilities.mean(-1)
    return divergences.mean() * SBU_WEIGHT * SBU_TEMPERATURE**2


class UnlearningObjective(nn.Module):
    """Removes `forget_set` from `target` by `method`, "npo" or "sbu", while preserving its output on `retain_set`."""

    def __init__(
        self, target: UnlearningTarget, method: str, forget_set: list[Example], retain_set: list[Example]
    ) -> None:
        super().__init__()
        self.module = target.module.eval()
        self._target = target
        self._method = method
        self._forget_set = forget_set
        self._initial_likelihoods = self.compute_likelihoods(forget_set)
        with torch.no_grad():
            self._references = [(example, target.predict_labels([example])[0]) for example in retain_set]
        # An example without a private value is lowered to the lower quartile of the retained examples.
        likelihoods = sorted(float(reference.likelihood) for _, reference in self._references)
        self._likelihood_floor = median(likelihoods[: (len(likelihoods) + 1) // 2])

    @torch.no_grad()
    def compute_likelihoods(self, examples: Sequence[Example]) -> list[float]:
        """Return the current log-likelihood of each of `examples`."""
        return [float(self._target.predict_labels([example])[0].likelihood) for example in examples]

    def _compute_npo_loss(self, index: int, rng: random.Random) -> Tensor:
        example = self._forget_set[index]
        decoy = self._target.create_decoy(example, rng)
        predictions = self._target.predict_labels([example, decoy] if decoy else [example])
        likelihood = predictions[0].likelihood
        npo_weight = 2 * torch.sigmoid(NPO_BETA * (likelihood.detach() - self._initial_likelihoods[index]))
        if decoy is None:
            return npo_weight * F.relu(likelihood - self._likelihood_floor)
        decoy_likelihood = predictions[1].likelihood
        other_decoys = [self._target.create_decoy(example, rng) or example for _ in range(DECOY_COUNT - 1)]
        mean_decoy_likelihood = fmean([float(decoy_likelihood.detach()), *self.compute_likelihoods(other_decoys)])
        direction = (likelihood - mean_decoy_likelihood).detach().sign()
        # The decoy gets a gradient too, because lowering only the value also lowers all similar values.
        return npo_weight * direction * (likelihood - decoy_likelihood)

    def _compute_retain_loss(self, example: Example, reference: Predictions) -> Tensor:
        current = self._target.predict_labels([example])[0].logits.float().log_softmax(-1)
        original = reference.logits.float().log_softmax(-1).to(current.device)  # training may have moved the module
        return F.kl_div(current, original, reduction="sum", log_target=True)

    def forward(self, batch: tuple[list[int], random.Random]) -> Tensor:
        """Return the loss for `batch`: indexes into the forget set, and the random generator of this step."""
        indexes, rng = batch
        self.module.eval()  # dropout would add noise to the comparisons
        references = rng.choices(self._references, k=RETAIN_BATCH_SIZE)
        retain_losses = [self._compute_retain_loss(example, reference) for example, reference in references]
        if self._method == "npo":
            forget_losses = [self._compute_npo_loss(index, rng) for index in indexes]
        else:
            predictions = self._target.predict_labels([self._forget_set[index] for index in indexes])
            forget_losses = list(map(_compute_uniform_divergence, predictions))
        return torch.stack(retain_losses).mean() + torch.stack(forget_losses).mean()
