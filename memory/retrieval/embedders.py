"""The sentence encoder and the image encoder that the bank searches with. Both are independent of the policy."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import timm
import torch
from PIL import Image
from torch.nn import functional as F

from memonaut.core.hub import locate_model
from memonaut.memory.retrieval.sentence_encoder import SENTENCE_MODEL, SentenceEncoder, get_sentence_encoder
from memonaut.memory.storage.thumbnails import resize_screenshot

IMAGE_MODEL = "timm/mobilenetv3_small_100.lamb_in1k"
IMAGE_SIZE = (224, 128)  # width and height in pixels
IMAGE_EMBEDDING_SIZE = 128


class EpisodeEmbedder:
    """Embeds a task and its first screenshot in one vector of size `width`. `name` identifies both models.

    `sentence_model` is a hub name or a directory, or None for the default. Raises `ModelError` if a model can't load.
    """

    def __init__(self, sentence_model: str | None = None) -> None:
        self._sentence_encoder = (
            get_sentence_encoder() if sentence_model in (None, SENTENCE_MODEL) else SentenceEncoder(str(sentence_model))
        )
        directory, revision = locate_model(IMAGE_MODEL, ("config.json", "*.safetensors"))
        self.name = f"{self._sentence_encoder.fingerprint}+{IMAGE_MODEL}@{revision}"
        self.width = self._sentence_encoder.width + IMAGE_EMBEDDING_SIZE
        self._image_encoder = timm.create_model(f"local-dir:{directory}", pretrained=True, num_classes=0).eval()
        config = timm.data.resolve_model_data_config(self._image_encoder)
        self._pixel_mean = torch.tensor(config["mean"])[:, None, None]
        self._pixel_std = torch.tensor(config["std"])[:, None, None]
        # Every page resembles a blank one, so these features are subtracted.
        self._blank_features = self._encode_images([Image.new("RGB", IMAGE_SIZE, "white")])

    @torch.inference_mode()
    def _encode_images(self, images: list[Image.Image]) -> torch.Tensor:
        pixels = torch.from_numpy(np.array(images)).permute(0, 3, 1, 2) / 255  # [images, 3, height, width]
        return self._image_encoder((pixels - self._pixel_mean) / self._pixel_std)

    @torch.inference_mode()
    def embed(self, tasks: Sequence[str], screenshots: Sequence[bytes]) -> np.ndarray:
        """Return [len(tasks), width]: each task's unit vector, then its screenshot's, which is 0 for an empty one."""
        image_vectors = torch.zeros(len(tasks), IMAGE_EMBEDDING_SIZE)
        indexes = [index for index, screenshot in enumerate(screenshots) if screenshot]
        if indexes:
            images = [resize_screenshot(screenshots[index], IMAGE_SIZE) for index in indexes]
            features = self._encode_images(images) - self._blank_features
            signs = 1 - 2 * (torch.arange(features.shape[1]) % 2)  # signed feature hashing preserves cosines
            image_vectors[indexes] = (features * signs).unflatten(1, (IMAGE_EMBEDDING_SIZE, -1)).sum(-1)
        return np.hstack([self._sentence_encoder.embed(tasks), F.normalize(image_vectors).numpy()])

    @staticmethod
    def compute_similarities(vectors: np.ndarray, query: np.ndarray) -> np.ndarray:
        """Return the dot product of each row of `vectors` (float16 [count, width]) with `query` ([width])."""
        return (torch.from_numpy(vectors) @ torch.from_numpy(query).half()).float().numpy()  # numpy is slow in float16


@cache
def get_episode_embedder(sentence_model: str | None = None) -> EpisodeEmbedder:
    """Return the embedder with `sentence_model`, which is loaded once per process."""
    return EpisodeEmbedder(sentence_model)
