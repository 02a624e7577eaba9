"""Transformer layers on packed tokens, with Transformer-MD's fusion (equations 1-5)."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
import torch
from torch.nn import functional as F
lazy from transformers import PreTrainedConfig, PreTrainedModel

from mbtikit._core.ragged import offsets_of
from mbtikit._engine.backbones.base import Encoder, Fusion, KeyLayout
from mbtikit._engine.backbones.hub import state_shapes
from mbtikit._engine.corpus import MOST_WINDOWS_PER_BAG, Backbone
from mbtikit._engine.layers import (
    NO_DROPOUT,
    Arrays,
    Dropout,
    Weights,
    attend,
    attention_weights,
    first_rows,
    with_spare_rows,
    xavier,
    zeros,
)
from mbtikit._engine.packing import PackedBatch

Transform = Callable[[torch.Tensor], torch.Tensor]

# Our name for each of transformers' activations that we have.
_ACTIVATION_NAMES = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
}
_ACTIVATIONS: dict[str, Transform] = {
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
}
_REQUIRED_OPTIONS = {
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "attn_type": "bi",
    "bi_data": False,
}


class PackedBackbone(Backbone):
    heads: int
    activation: str
    norm_epsilon: float


class AttentionInputs(NamedTuple):
    """One attention call: (windows, heads, slots, size) tensors, and what to add to the logits."""

    query: torch.Tensor
    key: torch.Tensor
    value: torch.Tensor
    bias: torch.Tensor | None

    def plus(self, logits: torch.Tensor) -> AttentionInputs:
        return self._replace(bias=logits if self.bias is None else logits + self.bias)


#: Takes a layer's number and its blocks, and returns them with the tokens' positions worked in.
Placing = Callable[[int, list[AttentionInputs]], Iterable[AttentionInputs]]


class PackedEncoder(Encoder):
    """BERT's layers. A family says what it calls their parts, and how it differs."""

    can_fuse = True
    activation_option: ClassVar[str] = "hidden_act"
    layer_prefix: ClassVar[str]
    #: The family's name for each part of a layer.
    layer_parts: ClassVar[dict[str, str]]

    def __init__(self, backbone: Backbone, weights: Weights, fusion: Fusion) -> None:
        super().__init__(backbone, weights, fusion)
        self._backbone = cast(PackedBackbone, backbone)
        self._layers = [weights.under(f"layer{depth}.") for depth in range(self.layers)]
        self._first_fused = self.layers - fusion.layers

    @classmethod
    def supports(cls, config: PreTrainedConfig) -> bool:
        return getattr(config, cls.activation_option) in _ACTIVATION_NAMES and all(
            getattr(config, option, value) == value for option, value in _REQUIRED_OPTIONS.items()
        )

    @classmethod
    def describe(cls, model: PreTrainedModel) -> dict[str, Any]:
        config = model.config
        return {
            "layers": config.num_hidden_layers,
            "heads": config.num_attention_heads,
            "width": config.hidden_size,
            "activation": _ACTIVATION_NAMES[getattr(config, cls.activation_option)],
            "norm_epsilon": getattr(config, "layer_norm_eps", 1e-12),
        }

    @classmethod
    def arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        arrays = cls._embedding_arrays(state, config)
        for depth in range(config.num_hidden_layers):
            layer = cls._layer_arrays(state, f"{cls.layer_prefix}.{depth}")
            # Memory needs keys and values together.
            for kind in ("weight", "bias"):
                if f"key.{kind}" in layer:
                    parts = [layer.pop(f"key.{kind}"), layer.pop(f"value.{kind}")]
                    layer[f"key_value.{kind}"] = np.concatenate(parts)
            arrays |= {f"layer{depth}.{name}": np.ascontiguousarray(a) for name, a in layer.items()}
        return arrays

    @classmethod
    def state(cls, arrays: Arrays, config: PreTrainedConfig) -> Arrays:
        """`arrays` only moves numbers, so moving their addresses shows where each came from.

        What it left out stays zero, as do the segment embeddings, which it added to the positions.
        """
        shapes = state_shapes(config)
        starts = offsets_of(shape.numel() for shape in shapes.values())

        def as_state(flat: np.ndarray) -> Arrays:
            parts = zip(shapes.items(), np.split(flat, starts[1:-1]), strict=True)
            return {name: part.reshape(shape) for (name, shape), part in parts}

        addresses = as_state(np.arange(starts[-1], dtype=np.min_scalar_type(starts[-1])))
        addresses.pop("embeddings.token_type_embeddings.weight", None)
        values = np.zeros(starts[-1], np.float32)
        for name, address in cls.arrays(addresses, config).items():
            values[address] = arrays[name]
        return as_state(values)

    @classmethod
    def _embedding_arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        raise NotImplementedError

    @classmethod
    def _layer_arrays(cls, state: Arrays, source: str) -> Arrays:
        return renamed(state, {ours: f"{source}.{name}" for ours, name in cls.layer_parts.items()})

    @classmethod
    def fusion_arrays(cls, width: int, fusion: Fusion, rng: np.random.Generator) -> Arrays:
        arrays: Arrays = {}
        if fusion.layers and fusion.segment_embedding:
            arrays["memory.segment"] = zeros(width)
        if fusion.layers and not fusion.shared_position:
            arrays["memory.slots"] = xavier(rng, MOST_WINDOWS_PER_BAG, width)
        return arrays

    def frozen_names(self, frozen_layers: int) -> set[str]:
        prefixes = "embedding.", *(f"layer{depth}." for depth in range(frozen_layers))
        return {name for name in self._weights if frozen_layers and name.startswith(prefixes)}

    def cached_layers(self, frozen_layers: int) -> int:
        # A fused layer depends on which posts were sampled, so even a frozen one is rerun.
        return min(frozen_layers, self._first_fused)

    def lower(self, batch: PackedBatch, stop: int) -> torch.Tensor:
        states = F.embedding(batch.token_ids, self._weights["embedding.words"])
        if "embedding.positions" in self._weights:
            states = states + F.embedding(batch.positions, self._weights["embedding.positions"])
        states = self._norm(states, self._weights, "embedding.norm")
        return self._run(states, range(stop), KeyLayout(batch), NO_DROPOUT) if stop else states

    def upper(
        self,
        states: torch.Tensor,
        batch: PackedBatch,
        start: int,
        dropout: Dropout,
        cut: np.ndarray | None = None,
        links: list[torch.Tensor] | None = None,
    ) -> torch.Tensor:
        if alone := range(start, self._first_fused):
            states = self._run(states, alone, KeyLayout(batch), dropout)
        if fused := range(self._first_fused, self.layers):
            states = self._run(states, fused, KeyLayout(batch, self.fusion, cut), dropout, links)
        return states

    def _placing(self, keys: KeyLayout) -> Placing:
        return lambda depth, blocks: blocks

    def _run(
        self,
        states: torch.Tensor,
        depths: range,
        keys: KeyLayout,
        dropout: Dropout,
        links: list[torch.Tensor] | None = None,
    ) -> torch.Tensor:
        place, hardware = self._placing(keys), keys.batch.hardware
        if hardware.is_cpu and self.has_normal_states:
            states = states.to(hardware.dtype)  # saves a cast before and after each product
        states = with_spare_rows(states, hardware)
        for depth in depths:
            attention = partial(self._attend, depth, keys, place, links)
            states = self._layer(states, self._layers[depth], attention, dropout)
        return first_rows(states, keys.batch.n_tokens).float()

    def _layer(
        self, states: torch.Tensor, layer: Weights, attention: Transform, dropout: Dropout
    ) -> torch.Tensor:
        states = self._norm(states + dropout(attention(states)), layer, "attention_norm")
        fed = layer.linear("contract", self._expand(states, layer))
        return self._norm(states + dropout(fed), layer, "output_norm")

    def _expand(self, states: torch.Tensor, layer: Weights) -> torch.Tensor:
        return _ACTIVATIONS[self._backbone["activation"]](layer.linear("expand", states))

    def _norm(self, states: torch.Tensor, weights: Weights, name: str) -> torch.Tensor:
        """Apply the layer norm of this name, if the model has one."""
        if (gain := weights.get(f"{name}.weight")) is None:
            return states
        bias = weights.get(f"{name}.bias")
        return F.layer_norm(states, gain.shape, gain, bias, self._backbone["norm_epsilon"])

    def _memory(self, states: torch.Tensor, batch: PackedBatch) -> torch.Tensor:
        """Return each window's CLS state as the other windows see it."""
        memory = self.cls_states(states, batch)
        if "memory.segment" in self._weights:
            memory = memory + self._weights["memory.segment"]
        if "memory.slots" in self._weights:
            slots = batch.hardware.tensor(batch.slot)
            memory = memory + F.embedding(slots, self._weights["memory.slots"])
        return memory

    def _attend(
        self,
        depth: int,
        keys: KeyLayout,
        place: Placing,
        links: list[torch.Tensor] | None,
        states: torch.Tensor,
    ) -> torch.Tensor:
        batch, layer, heads = keys.batch, self._layers[depth], self._backbone["heads"]
        # A post's CLS is projected once, not once for each post that attends to it.
        memory = None
        if keys.memory_slots:
            memory = layer.linear("key_value", self._memory(states, batch))
        states = states.to(batch.hardware.dtype)  # once, for both projections
        queries = batch.to_buckets(layer.linear("query", states).unflatten(1, (heads, -1)))
        pairs = keys.to_buckets(layer.linear("key_value", states), memory)
        blocks, outputs = [], []
        for query, pair, bias in zip(queries, pairs, keys.biases, strict=True):
            key, value = pair.unflatten(2, (2, heads, -1)).unbind(2)
            query, key, value = (part.transpose(1, 2) for part in (query, key, value))
            blocks.append(AttentionInputs(query, key, value, bias))
        for bucket, (query, key, value, bias) in enumerate(place(depth, blocks)):
            if links is not None:
                links.append(keys.on_memory(bucket, attention_weights(query, key, bias)))
            outputs.append(attend(query, key, value, bias).transpose(1, 2).flatten(2))
        return layer.linear("output", batch.from_buckets(outputs))


def renamed(state: Arrays, parts: dict[str, str]) -> Arrays:
    """Return each part's weight and bias, as far as it has them, under our name for the part."""
    return {
        f"{ours}.{kind}": state[f"{theirs}.{kind}"]
        for ours, theirs in parts.items()
        for kind in ("weight", "bias")
        if f"{theirs}.{kind}" in state
    }
