"""Transformer layers on packed tokens, with Transformer-MD's fusion (equations 1-5)."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch.nn import functional as F
lazy from transformers import PreTrainedConfig, PreTrainedModel

from mbtikit._core.ragged import offsets_of, ranges
from mbtikit._engine.backbones.hub import state_shapes
from mbtikit._engine.corpus import Backbone
from mbtikit._engine.layers import NO_DROPOUT, Arrays, Dropout, Weights, attend, with_spare_rows
from mbtikit._engine.packing import AttentionLayout, Fusion, PackedBatch

Transform = Callable[[torch.Tensor], torch.Tensor]

# By transformers' names for them. Some saved models say "gelu_tanh".
_TANH_GELUS = ("gelu_new", "gelu_pytorch_tanh", "gelu_tanh")
_ACTIVATIONS: dict[str, Transform] = {"gelu": F.gelu, "relu": F.relu}
_ACTIVATIONS |= dict.fromkeys(_TANH_GELUS, partial(F.gelu, approximate="tanh"))
_REQUIRED_OPTIONS = {
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "attn_type": "bi",
    "bi_data": False,
}


class AttentionInputs(NamedTuple):
    """One attention call: (windows, heads, slots, size) tensors, and what to add to the logits."""

    query: torch.Tensor
    key: torch.Tensor
    value: torch.Tensor
    bias: torch.Tensor | None

    def plus(self, logits: torch.Tensor) -> AttentionInputs:
        return self._replace(bias=logits if self.bias is None else logits + self.bias)

    def logits(self) -> torch.Tensor:
        logits = (self.query @ self.key.mT).float() * self.query.shape[3] ** -0.5
        return logits if self.bias is None else logits + self.bias


#: Takes a layer's number and each bucket's inputs; returns those with relative positions added.
AddPositions = Callable[[int, list[AttentionInputs]], Iterable[AttentionInputs]]


class PackedEncoder:
    """BERT's layers. A family says what it calls their parts, and how it differs."""

    #: Whether the states that layers pass on are layer-normalised, and so fit 16 bits.
    has_normal_states = True
    cls_is_last = False
    activation_option: ClassVar[str] = "hidden_act"
    layer_prefix: ClassVar[str]
    #: The family's name for each part of a layer.
    layer_parts: ClassVar[dict[str, str]]

    def __init__(self, backbone: Backbone, weights: Weights, fusion: Fusion) -> None:
        self._backbone, self._weights, self._fusion = backbone, weights, fusion
        self._layers = [weights.under(f"layer{depth}.") for depth in range(backbone["layers"])]
        self._fused = range(backbone["layers"] - fusion.layers, backbone["layers"])

    @classmethod
    def supports(cls, config: PreTrainedConfig) -> bool:
        """Say whether this class computes just what a model with these options does."""
        return getattr(config, cls.activation_option) in _ACTIVATIONS and all(
            getattr(config, option, value) == value for option, value in _REQUIRED_OPTIONS.items()
        )

    @classmethod
    def describe(cls, model: PreTrainedModel) -> dict[str, Any]:
        config = model.config
        return {
            "layers": config.num_hidden_layers,
            "heads": config.num_attention_heads,
            "width": config.hidden_size,
            "activation": getattr(config, cls.activation_option),
            "norm_epsilon": getattr(config, "layer_norm_eps", 1e-12),
        }

    @classmethod
    def arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        """Turn a transformers model's state into the arrays that this class runs on."""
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
        """Undo `arrays`, which only moves numbers: running it on indices shows where each goes.

        What it left out stays zero, as do the segment embeddings, which it added to the positions.
        """
        shapes = state_shapes(config)
        starts = offsets_of(shape.numel() for shape in shapes.values())

        def as_state(flat: np.ndarray) -> Arrays:
            parts = zip(shapes.items(), np.split(flat, starts[1:-1]), strict=True)
            return {name: part.reshape(shape) for (name, shape), part in parts}

        indices = as_state(np.arange(starts[-1], dtype=np.min_scalar_type(starts[-1])))
        indices.pop("embeddings.token_type_embeddings.weight", None)
        values = np.zeros(starts[-1], np.float32)
        for name, index in cls.arrays(indices, config).items():
            values[index] = arrays[name]
        return as_state(values)

    @classmethod
    def _embedding_arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        raise NotImplementedError

    @classmethod
    def _layer_arrays(cls, state: Arrays, source: str) -> Arrays:
        return renamed(state, {ours: f"{source}.{name}" for ours, name in cls.layer_parts.items()})

    def frozen_names(self, frozen_layers: int) -> set[str]:
        """Name the weights of that many lower layers and, if there are any, the embeddings."""
        prefixes = "embedding.", *(f"layer{depth}." for depth in range(frozen_layers))
        return {name for name in self._weights if frozen_layers and name.startswith(prefixes)}

    def cached_layers(self, frozen_layers: int) -> int:
        """Return how many of the frozen layers can run once, and have their output kept."""
        # A fused layer depends on which posts were sampled, so even a frozen one is rerun.
        return min(frozen_layers, self._fused.start)

    def lower(self, batch: PackedBatch, stop: int) -> torch.Tensor:
        """Return the (tokens, width) states that go into layer `stop`."""
        states = F.embedding(batch.token_ids, self._weights["embedding.words"])
        if "embedding.positions" in self._weights:
            positions = batch.hardware.tensor(ranges(np.zeros_like(batch.lengths), batch.lengths))
            states = states + F.embedding(positions, self._weights["embedding.positions"])
        states = self._norm(states, self._weights, "embedding.norm")
        if stop:
            states = self._run(states, range(stop), AttentionLayout(batch), NO_DROPOUT)
        return states

    def upper(
        self, states: torch.Tensor, batch: PackedBatch, start: int, dropout: Dropout
    ) -> torch.Tensor:
        """Run the layers from `start` up."""
        if alone := range(start, self._fused.start):
            states = self._run(states, alone, AttentionLayout(batch), dropout)
        if self._fused:
            states = self._run(states, self._fused, self._fused_layout(states, batch), dropout)
        return states

    def links(self, batch: PackedBatch) -> np.ndarray:
        """Return each window's attention to each memory slot, averaged over the fusion layers."""
        states = self.lower(batch, self._fused.start)
        return self._links(states, self._fused_layout(states, batch))

    def _links(self, states: torch.Tensor, layout: AttentionLayout) -> np.ndarray:
        layout.links = []
        self._run(states, self._fused, layout, NO_DROPOUT)
        by_layer = torch.cat(layout.links).unflatten(0, (len(self._fused), -1))
        return by_layer.mean(0).cpu().numpy()

    def _fused_layout(self, states: torch.Tensor, batch: PackedBatch) -> AttentionLayout:
        """Lay out the fusion layers' keys, with only the `kept_links` strongest of each bag."""
        layout, share = AttentionLayout(batch, self._fusion), self._fusion.kept_links
        if share == 1:
            return layout
        links = self._links(states, layout)
        hidden = np.ones(links.shape, bool)
        for windows in np.split(np.argsort(batch.order), np.cumsum(batch.bag_sizes)[:-1]):
            own = links[windows, : len(windows) - 1]
            ranks = np.argsort(np.argsort(-own, axis=None, kind="stable")).reshape(own.shape)
            hidden[windows, : own.shape[1]] = ranks >= round(share * own.size)
        return AttentionLayout(batch, self._fusion, hidden)

    def _positions(self, layout: AttentionLayout) -> AddPositions:
        return lambda depth, blocks: blocks

    def _run(
        self, states: torch.Tensor, depths: range, layout: AttentionLayout, dropout: Dropout
    ) -> torch.Tensor:
        add_positions, hardware = self._positions(layout), layout.batch.hardware
        if hardware.is_cpu and self.has_normal_states:
            states = states.to(hardware.dtype)  # saves a cast before and after each product
        states = with_spare_rows(states, hardware)
        for depth in depths:
            attention = partial(self._attend, depth, layout, add_positions)
            states = self._layer(states, self._layers[depth], attention, dropout)
        return states[: layout.batch.n_tokens].float()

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
        memory = states.index_select(0, batch.hardware.tensor(batch.cls_rows(self.cls_is_last)))
        if "memory.segment" in self._weights:
            memory = memory + self._weights["memory.segment"]
        if "memory.slots" in self._weights:
            slots = batch.hardware.tensor(batch.slot)
            memory = memory + F.embedding(slots, self._weights["memory.slots"])
        return memory

    def _attend(
        self, depth: int, layout: AttentionLayout, add_positions: AddPositions, states: torch.Tensor
    ) -> torch.Tensor:
        batch, layer, heads = layout.batch, self._layers[depth], self._backbone["heads"]
        # A post's CLS is projected once, not once for each post that attends to it.
        memory = None
        if layout.memory_slots:
            memory = layer.linear("key_value", self._memory(states, batch))
        states = states.to(batch.hardware.dtype)  # once, for both projections
        queries = layout.queries(layer.linear("query", states).unflatten(1, (heads, -1)))
        pairs = layout.keys(layer.linear("key_value", states), memory)
        blocks, outputs = [], []
        for query, pair, bias in zip(queries, pairs, layout.biases, strict=True):
            key, value = pair.unflatten(2, (2, heads, -1)).unbind(2)
            query, key, value = (part.transpose(1, 2) for part in (query, key, value))
            blocks.append(AttentionInputs(query, key, value, bias))
        for bucket, block in zip(layout.buckets, add_positions(depth, blocks), strict=True):
            if layout.links is not None:
                layout.links.append(layout.on_memory(bucket, block.logits()))
            outputs.append(attend(*block).transpose(1, 2).flatten(2))
        return layer.linear("output", layout.to_rows(outputs))


def renamed(state: Arrays, parts: dict[str, str]) -> Arrays:
    """Return each part's weight and bias, as far as it has them, under our name for the part."""
    return {
        f"{ours}.{kind}": state[f"{theirs}.{kind}"]
        for ours, theirs in parts.items()
        for kind in ("weight", "bias")
        if f"{theirs}.{kind}" in state
    }
