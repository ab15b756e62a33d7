"""Image preprocessing, encoding and position ids for each model family."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torchvision.transforms.functional import pil_to_tensor
from transformers import AutoImageProcessor

from memonaut.agent.dialects.messages import Screenshot

HALF_PIXEL_RANGE = 127.5


@dataclass(frozen=True)
class ImageFeatures:
    """The image encoder's output for one image."""

    embeds: Tensor  # [tokens, width]
    deepstack: Tensor  # [tokens, layers, width], which Qwen3-VL adds after its first layers. Other models have 0 layers
    grid: Tensor | None = None  # [1, 3]: Qwen's frames, rows and columns


class TileVision:
    """The image input of SmolVLM and SmolVLM2, as one square tile."""

    deepstack_layer_count = 0

    def __init__(self, model: Any, tokenizer: Any, directory: Path) -> None:
        self._model = model
        self._max_side_pixels = model.config.vision_config.image_size
        self._token_side_pixels = model.config.vision_config.patch_size * model.config.scale_factor
        self.image_token_id = model.config.image_token_id
        self.suffix_ids = tokenizer.encode("<fake_token_around_image>", add_special_tokens=False)
        self.prefix_ids = self.suffix_ids + tokenizer.encode("<global-img>", add_special_tokens=False)

    def preprocess_screenshot(self, screenshot: Screenshot) -> dict[str, Tensor]:
        """Return the model's `pixel_values` for `screenshot`, [1, 1, 3, side, side], scaled to [-1, 1]."""
        tokens_per_side = max(1, max(screenshot.size) // self._token_side_pixels)
        side = min(self._max_side_pixels, tokens_per_side * self._token_side_pixels)
        image = Screenshot(screenshot.data, (side, side)).load_image()
        pixels = pil_to_tensor(image)[None, None] / HALF_PIXEL_RANGE - 1
        return {"pixel_values": pixels.to(self._model.device, self._model.dtype)}

    def encode_screenshot(self, screenshot: Screenshot) -> ImageFeatures:
        """Return the image encoder's features of `screenshot`."""
        outputs = self._model.model.get_image_features(**self.preprocess_screenshot(screenshot), return_dict=True)
        embeds = outputs.pooler_output[0]
        return ImageFeatures(embeds, embeds.new_zeros(len(embeds), 0, embeds.shape[-1]))

    def compute_position_ids(self, token_ids: Tensor, images: list[ImageFeatures]) -> Tensor:
        """Return consecutive positions for `token_ids`, [tokens, 1], whatever the `images`."""
        return torch.arange(len(token_ids), device=token_ids.device)[:, None]


class GridVision:
    """The image input of Qwen2.5-VL, Qwen3-VL and Qwen3.5, whose tokens have positions in time, height and width."""

    def __init__(self, model: Any, tokenizer: Any, directory: Path) -> None:
        self._model = model
        self._processor = AutoImageProcessor.from_pretrained(directory)
        self.deepstack_layer_count = len(getattr(model.model.visual, "deepstack_merger_list", ()))
        self.image_token_id = model.config.image_token_id
        self.prefix_ids: list[int] = []  # the chat template writes the tokens around an image
        self.suffix_ids: list[int] = []

    def preprocess_screenshot(self, screenshot: Screenshot) -> dict[str, Tensor]:
        """Return the model's `pixel_values` and `image_grid_thw` for `screenshot`."""
        return dict(self._processor(images=[screenshot.load_image()], return_tensors="pt").to(self._model.device))

    def encode_screenshot(self, screenshot: Screenshot) -> ImageFeatures:
        """Return the image encoder's features of `screenshot`."""
        inputs = self.preprocess_screenshot(screenshot)
        outputs = self._model.model.get_image_features(**inputs, return_dict=True)
        embeds = outputs.pooler_output[0]
        if self.deepstack_layer_count:
            deepstack = torch.stack([layer[0] for layer in outputs.deepstack_features], dim=1)
        else:
            deepstack = embeds.new_zeros(len(embeds), 0, embeds.shape[-1])
        return ImageFeatures(embeds, deepstack, inputs["image_grid_thw"])

    def compute_position_ids(self, token_ids: Tensor, images: list[ImageFeatures]) -> Tensor:
        """Return the M-RoPE positions, [tokens, 3], of `token_ids`, whose image tokens belong to `images` in order."""
        grids = [image.grid for image in images if image.grid is not None]
        token_types = (token_ids == self.image_token_id).int()
        position_ids, _ = self._model.model.get_rope_index(
            token_ids[None], token_types[None], image_grid_thw=torch.cat(grids) if grids else None
        )
        return position_ids[:, 0].T


VISION_ENCODERS: dict[str, type[TileVision | GridVision]] = {  # by transformers' `model_type`
    "idefics3": TileVision,
    "smolvlm": TileVision,
    "qwen2_5_vl": GridVision,
    "qwen3_vl": GridVision,
    "qwen3_vl_moe": GridVision,
    "qwen3_5": GridVision,
    "qwen3_5_moe": GridVision,
}
