"""The locator scores indexed entries against the current state. It selects evidence, and never generates text."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from memonaut.core.errors import ModelError
from memonaut.memory.checkpoint_guard import load_checkpoint
from memonaut.memory.optical.encoding import CROP_FEATURE_COUNT, IMAGE_FEATURE_COUNT
from memonaut.memory.optical.features import TEXT_FEATURE_COUNT, LocatorInput
from memonaut.memory.retrieval.sentence_encoder import SENTENCE_EMBEDDING_SIZE

HIDDEN_SIZE = 32
CROP_EMBEDDING_SIZE = 8
MEAN_BRIGHTNESS = 0.9  # of a page's pixels
FRACTION_SCALE = 4
CROP_DROPOUT = 0.5


class Locator(nn.Module):
    """A linear scorer of text features, plus an MLP over text and image features.

    Without `uses_text`, the text features are zeroed, which gives the pixels-only control.
    The attribute names are state-dict keys.
    """

    reads: Tensor  # `uses_text`

    def __init__(self, uses_text: bool = True) -> None:
        super().__init__()
        self.register_buffer("reads", torch.tensor(uses_text))
        self.looks = nn.Linear(CROP_FEATURE_COUNT, CROP_EMBEDDING_SIZE)  # projects the crop
        self.asking = nn.Linear(SENTENCE_EMBEDDING_SIZE, CROP_EMBEDDING_SIZE)  # projects the query
        self.direct = nn.Linear(TEXT_FEATURE_COUNT, 1)
        input_size = TEXT_FEATURE_COUNT + IMAGE_FEATURE_COUNT - CROP_FEATURE_COUNT + 2 * CROP_EMBEDDING_SIZE
        self.mixed = nn.Sequential(nn.Linear(input_size, HIDDEN_SIZE), nn.ReLU(), nn.Linear(HIDDEN_SIZE, 1))

    def forward(self, features: LocatorInput) -> Tensor:
        """Return the logit that each entry of `features` is needed, [entries]."""
        text, pixels, query = (tensor.to(self.reads.device) for tensor in features)
        text = text * self.reads
        crops = self.looks(pixels[:, :CROP_FEATURE_COUNT] - MEAN_BRIGHTNESS).tanh()  # [entries, CROP_EMBEDDING_SIZE]
        crop_features = torch.cat([crops, crops * self.asking(query).tanh()], 1)
        crop_features = F.dropout(crop_features, CROP_DROPOUT, self.training)
        fractions = FRACTION_SCALE * pixels[:, CROP_FEATURE_COUNT:]
        return (self.direct(text) + self.mixed(torch.cat([text, fractions, crop_features], 1)))[:, 0]


def load_locator(directory: Path) -> Locator:
    """Return the frozen locator in the checkpoint `directory`. Raises `ModelError` if it can't be used."""
    locator = Locator()
    try:
        locator.load_state_dict(load_checkpoint(directory, "locator").weights)
    except RuntimeError as error:
        raise ModelError(f"The weights in {directory} are not this version's locator. Train it again.") from error
    return locator.eval().requires_grad_(False)
