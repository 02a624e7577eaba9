"""The transformer layers, on packed tokens, with Transformer-MD's fusion (equations 1-5)."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch.nn import functional as F

from mbtikit.neural._torch.backbones.fusion import Fusion, KeyLayout
from mbtikit.neural._torch.backbones.loading import Backbone
from mbtikit.neural._torch.backbones.relative import RelativeGeometry
from mbtikit.neural._torch.kernels import attend, attention_weights
from mbtikit.neural._torch.packing import PackedBatch
from mbtikit.neural._torch.weights import Dropout, Weights

# Each activation, and the same in place.
_ACTIVATIONS: dict[str, list[Callable[[torch.Tensor], torch.Tensor]]] = {
    "gelu": [F.gelu, torch.ops.aten.gelu_],
    "gelu_tanh": [partial(gelu, approximate="tanh") for gelu in (F.gelu, torch.ops.aten.gelu_)],
    "relu": [F.relu, F.relu_],
}


class Encoder:
    def __init__(self, backbone: Backbone, weights: Weights, fusion: Fusion) -> None:
        self.backbone = backbone
        self.fusion = fusion
        self.first_fused = backbone["layers"] - fusion.layers
        self._weights = weights
        self._layers = [weights.under(f"layer{i}.") for i in range(backbone["layers"])]

    def embed(self, batch: PackedBatch) -> torch.Tensor:
        weights = self._weights
        states = F.embedding(batch.token_ids, weights["embedding.words"])
        if self.backbone["relative"]:
            return states
        states = states + F.embedding(batch.positions, weights["embedding.positions"])
        return self._norm(states, weights, "embedding.norm")

    def cls_rows(self, batch: PackedBatch) -> np.ndarray:
        return batch.offsets[1:] - 1 if self.backbone["relative"] else batch.offsets[:-1]

    def cls_states(self, states: torch.Tensor, batch: PackedBatch) -> torch.Tensor:
        return states.index_select(0, batch.hardware.tensor(self.cls_rows(batch)))

    def run(
        self,
        states: torch.Tensor,
        batch: PackedBatch,
        start: int,
        stop: int,
        dropout: Dropout,
        *,
        cut: np.ndarray | None = None,
        links: list[torch.Tensor] | None = None,
    ) -> torch.Tensor:
        """Take the (tokens, width) input of layer `start` to the input of layer `stop`.

        `cut` hides memory slots. Each fusion layer appends to `links`, bucket by bucket, the
        (windows, memory slots) attention.
        """
        middle = min(max(start, self.first_fused), stop)
        for layers, fusion in [
            (self._layers[start:middle], None),
            (self._layers[middle:stop], self.fusion),
        ]:
            if not layers:
                continue
            keys = KeyLayout(batch, fusion, cut)
            geometry = RelativeGeometry(keys, self.backbone) if self.backbone["relative"] else None
            for layer in layers:
                attended = self._attend(states, layer, keys, geometry, links if fusion else None)
                attended = layer.linear("output", attended)
                states = self._norm(states + dropout(attended), layer, "attention_norm")
                fed = self._feed_forward(states, layer)
                states = self._norm(states + dropout(fed), layer, "output_norm")
        return states

    def _feed_forward(self, states: torch.Tensor, layer: Weights) -> torch.Tensor:
        activate, in_place = _ACTIVATIONS[self.backbone["activation"]]
        inner = layer.linear("expand", states)
        # This is the largest matrix: the page faults of a second one cost more than the function.
        return layer.linear("contract", (activate if inner.requires_grad else in_place)(inner))

    def _norm(self, states: torch.Tensor, weights: Weights, name: str) -> torch.Tensor:
        gain, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return F.layer_norm(states, gain.shape, gain, bias, self.backbone["norm_epsilon"])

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
        states: torch.Tensor,
        layer: Weights,
        keys: KeyLayout,
        geometry: RelativeGeometry | None,
        links: list[torch.Tensor] | None,
    ) -> torch.Tensor:
        batch, heads = keys.batch, self.backbone["heads"]
        # A post's CLS is projected once, not once for each post that attends to it.
        memory = None
        if keys.memory_slots:
            memory = layer.linear("key_value", self._memory(states, batch))
        states = states.to(batch.hardware.dtype)  # once, for both projections
        query_blocks = batch.to_buckets(layer.linear("query", states).unflatten(1, (heads, -1)))
        key_blocks = keys.to_buckets(layer.linear("key_value", states), memory)
        if geometry:
            distance_keys = layer.linear("distance", geometry.sinusoids).unflatten(1, (heads, -1))
        outputs = []
        for bucket, bias in enumerate(keys.biases):
            query = query_blocks[bucket].transpose(1, 2)
            key, value = key_blocks[bucket].unflatten(2, (2, heads, -1)).transpose(1, 3).unbind(2)
            if geometry:
                relative = geometry.logits(bucket, query, distance_keys, layer)
                relative = F.pad(relative, (0, key.shape[2] - relative.shape[3]))
                bias = relative if bias is None else relative + bias
                query = query + layer["content_query"][:, None]
            if links is not None:
                links.append(keys.on_memory(bucket, attention_weights(query, key, bias)))
            outputs.append(attend(query, key, value, bias).transpose(1, 2).flatten(2))
        return batch.from_buckets(outputs)
