"""The trust gate: a HardConcrete gate (Louizos et al., 2018) per block, with a straight-through gradient."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from memonaut.memory.latent.readout import HIDDEN_SIZE

STRETCH_LOW = -0.1
STRETCH_HIGH = 1.1
TEMPERATURE = 2 / 3
TRUST_THRESHOLD = 0.2  # at inference. Chosen on development seeds and on held-out training episodes
MAX_SCORE_MAGNITUDE = 12
SCORE_SCALE = 4


def compute_trust(log_alpha: Tensor) -> Tensor:
    """Return the deterministic gate value for each of `log_alpha`: its sigmoid, stretched and clamped to [0, 1]."""
    return (log_alpha.sigmoid() * (STRETCH_HIGH - STRETCH_LOW) + STRETCH_LOW).clamp(0, 1)


def sample_mask(log_alpha: Tensor) -> Tensor:
    """Return a random 0 or 1 for each of `log_alpha`, with the gradient of the relaxed gate."""
    logistic_noise = torch.rand_like(log_alpha).logit(1e-6)
    relaxed = compute_trust((logistic_noise + log_alpha) / TEMPERATURE)
    return (relaxed > 0.5).to(relaxed) + (relaxed - relaxed.detach())


def compute_open_probability(log_alpha: Tensor) -> Tensor:
    """Return the probability that the relaxed gate is above 0 for each of `log_alpha`, which is its L0 penalty."""
    return torch.sigmoid(log_alpha - TEMPERATURE * math.log(-STRETCH_LOW / STRETCH_HIGH))


class Gate(nn.Module):
    """Scores how much each item's block should be trusted."""

    def __init__(self) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(2 * HIDDEN_SIZE + 3, HIDDEN_SIZE), nn.ReLU(), nn.Linear(HIDDEN_SIZE, 1))

    def forward(self, item_states: Tensor, peak_states: Tensor, peak_scores: Tensor, log_partition: Tensor) -> Tensor:
        """Return log alpha, [items].

        `item_states` and `peak_states` ([items, HIDDEN_SIZE]) describe each item and its best word, which has
        `peak_scores` ([items]). `log_partition` is the logsumexp of all words' scores.
        """
        scores = torch.stack([peak_scores, peak_scores - log_partition, log_partition.expand_as(peak_scores)], -1)
        scores = scores.clamp(-MAX_SCORE_MAGNITUDE, MAX_SCORE_MAGNITUDE) / SCORE_SCALE  # [items, 3]
        states = [F.layer_norm(tensor, (HIDDEN_SIZE,)) for tensor in (item_states, peak_states)]
        return self.score(torch.cat([*states, scores], -1))[:, 0] + SCORE_SCALE * scores[:, 0]
