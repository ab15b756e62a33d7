"""Faster SmolVLM layers for a CPU in bf16, which compute the same function as transformers' layers.

oneDNN multiplies by weights in a blocked layout. torch converts to that layout on every call, which for a short input
costs more than the product. These layers convert the weights once, with the operators that torch.compile uses. The
operators also fuse an activation or a residual addition, which saves a pass over the output.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from memonaut.agent.model.attention import compute_attention, compute_causal_attention

ACTIVATION_ALGORITHMS = {"none": "", "swish": "", "gelu": "tanh"}  # oneDNN's name for each activation's variant


def _pack_weight(weight: Tensor) -> Tensor:
    """Return `weight`, [outputs, inputs], in oneDNN's blocked layout."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), None)


def _split_heads(projections: Tensor, head_width: int) -> Tensor:
    """Reshape `projections` from [batch, tokens, heads * head_width] to [batch, heads, tokens, head_width]."""
    return projections.unflatten(-1, (-1, head_width)).transpose(1, 2)


class _PackedLinear(nn.Module):
    """Linear `layers` with one input and concatenated outputs. A preceding norm's `gain` is folded into the weights."""

    def __init__(self, *layers: nn.Linear, activation: str = "none", gain: Tensor | None = None) -> None:
        super().__init__()
        weight = torch.cat([layer.weight.detach() for layer in layers])
        if gain is not None:
            weight = weight * gain.detach()
        self._weight = _pack_weight(weight)
        self._bias = None if layers[0].bias is None else torch.cat([layer.bias.detach() for layer in layers])
        self._activation = activation

    def forward(self, inputs: Tensor) -> Tensor:
        algorithm = ACTIVATION_ALGORITHMS[self._activation]
        return torch.ops.mkldnn._linear_pointwise.default(
            inputs, self._weight, self._bias, self._activation, [], algorithm
        )

    def forward_fused(self, inputs: Tensor, operation: str, operand: Tensor) -> Tensor:
        """Return the output for `inputs`, combined elementwise with `operand` by `operation`, "add" or "mul"."""
        return torch.ops.mkldnn._linear_pointwise.binary(inputs, operand, self._weight, self._bias, operation)


class _VisionLayer(nn.Module):
    """The packed equivalent of a SigLIP encoder `layer`."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        attention = layer.self_attn
        self._head_width = attention.head_dim
        self.attention_norm = layer.layer_norm1
        self.qkv_projection = _PackedLinear(attention.q_proj, attention.k_proj, attention.v_proj)
        self.output_projection = _PackedLinear(attention.out_proj)
        self.mlp_norm = layer.layer_norm2
        self.up_projection = _PackedLinear(layer.mlp.fc1, activation="gelu")
        self.down_projection = _PackedLinear(layer.mlp.fc2)

    def forward(self, states: Tensor, attention_mask: Tensor | None = None, **_: Any) -> Tensor:
        """Return the output for `states`, [batch, tokens, width]. A tile has no padding, so the mask is ignored."""
        projections = self.qkv_projection(self.attention_norm(states))
        query, key, value = _split_heads(projections, self._head_width).contiguous().chunk(3, dim=1)
        attended = compute_attention(query, key, value, None, self._head_width**-0.5).flatten(2)
        states = self.output_projection.forward_fused(attended, "add", states)
        activations = self.up_projection(self.mlp_norm(states))
        return self.down_projection.forward_fused(activations, "add", states)


class _TextLayer(nn.Module):
    """The packed equivalent of a Llama decoder `layer`."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        attention = layer.self_attn
        attention_gain = layer.input_layernorm.weight
        mlp_gain = layer.post_attention_layernorm.weight
        self._layer_index = attention.layer_idx
        self._head_width = attention.head_dim
        self._key_head_count = attention.config.num_key_value_heads
        self._epsilon = layer.input_layernorm.variance_epsilon
        self._rotation_signs = torch.tensor([-1, 1], dtype=mlp_gain.dtype).repeat_interleave(self._head_width // 2)
        self.qkv_projection = _PackedLinear(attention.q_proj, attention.k_proj, attention.v_proj, gain=attention_gain)
        self.output_projection = _PackedLinear(attention.o_proj)
        self.gate_projection = _PackedLinear(layer.mlp.gate_proj, activation="swish", gain=mlp_gain)
        self.up_projection = _PackedLinear(layer.mlp.up_proj, gain=mlp_gain)
        self.down_projection = _PackedLinear(layer.mlp.down_proj)

    def forward(
        self, states: Tensor, attention_mask: Tensor, position_embeddings: Any, cache: Any = None, **_: Any
    ) -> Tensor:
        """Return the output for `states`, [batch, tokens, width], and extend the KV `cache`."""
        heads = _split_heads(self.qkv_projection(self._normalize_states(states)), self._head_width)
        value = heads[:, -self._key_head_count :]
        query_and_key = self._apply_rotary_embedding(heads[:, : -self._key_head_count], *position_embeddings)
        query = query_and_key[:, : -self._key_head_count]
        key = query_and_key[:, -self._key_head_count :]
        if cache is not None:
            key, value = cache.update(key, value, self._layer_index)
        attended = compute_causal_attention(query, key, value, attention_mask, self._head_width**-0.5).flatten(2)
        states = self.output_projection.forward_fused(attended, "add", states)
        normalized = self._normalize_states(states)
        activations = self.up_projection.forward_fused(normalized, "mul", self.gate_projection(normalized))
        return self.down_projection.forward_fused(activations, "add", states)

    def _normalize_states(self, states: Tensor) -> Tensor:
        """Return the RMS norm of `states` without its gain, which is folded into the next projection."""
        return functional.rms_norm(states, states.shape[-1:], eps=self._epsilon)

    def _apply_rotary_embedding(self, heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        swapped_halves = heads.roll(self._head_width // 2, -1)
        signed_sin = sin * self._rotation_signs
        return torch.addcmul(heads * cos[:, None], swapped_halves, signed_sin[:, None])


class _FrozenLinearFunction(torch.autograd.Function):
    """A product with a packed, frozen weight. Its backward pass is a product with the packed transpose."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, transposed_weight: Tensor) -> Tensor:
        context.transposed_weight = transposed_weight
        return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, None, "none", [], "")

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _FrozenLinearFunction.apply(gradients[0], context.transposed_weight, None), None, None


def _forward_frozen_linear(weight: Tensor, transposed_weight: Tensor, inputs: Tensor) -> Tensor:
    return _FrozenLinearFunction.apply(inputs, weight, transposed_weight)


def pack_for_training(model: nn.Module) -> None:
    """Pack the frozen, bias-free linear layers of `model` in place. Gradients still reach their inputs."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear) and layer.bias is None and not layer.weight.requires_grad:
            weight = layer.weight.data
            forward = partial(_forward_frozen_linear, _pack_weight(weight), _pack_weight(weight.T))
            layer.forward = forward


def pack_layers(model: Any) -> None:
    """Replace the layers of `model`, a SmolVLM without its output layer, by packed ones with no backward pass."""
    vision_layers = model.vision_model.encoder.layers
    for index, layer in enumerate(vision_layers):
        vision_layers[index] = _VisionLayer(layer)
    text_layers = model.text_model.layers
    for index, layer in enumerate(text_layers):
        text_layers[index] = _TextLayer(layer)
    projection = model.connector.modality_projection
    projection.proj = _PackedLinear(projection.proj)
