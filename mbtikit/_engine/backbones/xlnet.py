"""XLNet: relative position and segment terms, extended to the memory of other posts."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import torch
from torch.nn import functional as F
lazy from transformers import PreTrainedConfig, PreTrainedModel

from mbtikit._engine.backbones.base import Fusion, KeyLayout
from mbtikit._engine.backbones.packed import AttentionInputs, PackedBackbone, PackedEncoder, Placing
from mbtikit._engine.layers import Arrays, Weights
from mbtikit._engine.packing import Bucket


class XLNetBackbone(PackedBackbone):
    max_distance: int | None


class XLNetEncoder(PackedEncoder):
    cls_is_last = True
    activation_option = "ff_activation"
    layer_prefix = "layer"
    layer_parts = {
        "attention_norm": "rel_attn.layer_norm",
        "expand": "ff.layer_1",
        "contract": "ff.layer_2",
        "output_norm": "ff.layer_norm",
    }

    @classmethod
    def describe(cls, model: PreTrainedModel) -> dict[str, Any]:
        limit = model.config.clamp_len
        return super().describe(model) | {"max_distance": limit if limit > 0 else None}

    @classmethod
    def _embedding_arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        return {"embedding.words": state["word_embedding.weight"]}

    @classmethod
    def _layer_arrays(cls, state: Arrays, source: str) -> Arrays:
        layer, source = super()._layer_arrays(state, source), f"{source}.rel_attn"
        width = len(state[f"{source}.o"])
        for part, name in {"query": "q", "key": "k", "value": "v", "distance": "r"}.items():
            layer[f"{part}.weight"] = state[f"{source}.{name}"].reshape(width, -1).T
        layer["output.weight"] = state[f"{source}.o"].reshape(width, -1)
        for part, name in {"content": "w", "distance": "r", "segment": "s"}.items():
            layer[f"{part}_query"] = state[f"{source}.r_{name}_bias"]
        return layer | {"segments": state[f"{source}.seg_embed"]}

    @classmethod
    def fusion_arrays(cls, width: int, fusion: Fusion, rng: np.random.Generator) -> Arrays:
        return {}  # it has relative positions and segments of its own

    def _placing(self, keys: KeyLayout) -> Placing:
        geometry = RelativeGeometry(keys, cast(XLNetBackbone, self._backbone))
        return lambda depth, blocks: geometry.place(self._layers[depth], blocks)


class RelativeGeometry:
    """The distance and segment relation of every query and key of a batch."""

    def __init__(self, keys: KeyLayout, backbone: XLNetBackbone) -> None:
        self.keys = keys
        self.longest = keys.batch.buckets[-1].length
        self.shared = keys.fusion is None or keys.fusion.shared_position
        self.reach = 1 if self.shared else keys.memory_slots
        device, width = keys.batch.hardware.device, backbone["width"]
        distances = torch.arange(1 - self.longest, self.longest + self.reach, device=device)
        if limit := backbone["max_distance"]:
            distances = distances.clamp(-limit, limit)
        angles = distances[:, None] / 10000 ** (torch.arange(0, width, 2, device=device) / width)
        #: The sinusoid of each distance, from ``1 - longest`` up.
        self.sinusoids = torch.cat([angles.sin(), angles.cos()], dim=1)
        self._relations = [self._relate(bucket) for bucket in keys.batch.buckets]

    def _relate(self, bucket: Bucket) -> tuple[torch.Tensor, torch.Tensor]:
        keys, hardware = self.keys, self.keys.batch.hardware
        steps = torch.arange(bucket.length, device=hardware.device)
        slots = torch.arange(keys.memory_slots, device=hardware.device)
        # Memory stands just before the post: all at -1, or in order as in Transformer-XL.
        if self.shared:
            memory = torch.full_like(slots, -1)[None]
        else:
            sizes = hardware.tensor(keys.memory_sizes[bucket.windows, None])
            memory = (slots - sizes).clamp(max=-1)
        positions = torch.cat([steps.expand(len(memory), -1), memory], dim=1)
        distance = steps[:, None] - positions[:, None, :] + bucket.length - 1
        # XLNet was pretrained with CLS in a segment of its own.
        is_cls = steps == hardware.tensor(keys.batch.lengths[bucket.windows, None] - 1)
        apart = F.pad(
            is_cls[:, :, None] != is_cls[:, None, :],
            (0, keys.memory_slots),
            value=keys.fusion is not None and keys.fusion.segment_embedding,
        )
        return distance[:, None], apart[:, None]

    def place(self, layer: Weights, blocks: list[AttentionInputs]) -> Iterator[AttentionInputs]:
        heads = len(layer["content_query"])
        distance_keys = layer.linear("distance", self.sinusoids).unflatten(1, (heads, -1))
        for bucket, block in enumerate(blocks):
            logits = self._logits(bucket, block.query, distance_keys, layer)
            block = block.plus(F.pad(logits, (0, block.key.shape[2] - logits.shape[3])))
            yield block._replace(query=block.query + layer["content_query"][:, None])

    def _logits(
        self,
        bucket: int,
        queries: torch.Tensor,
        distance_keys: torch.Tensor,
        layer: Weights,
    ) -> torch.Tensor:
        """Return the scaled terms for (windows, heads, length, size) queries."""
        distance, apart = self._relations[bucket]
        length, scale = queries.shape[2], queries.shape[3] ** -0.5
        in_reach = distance_keys[self.longest - length : self.longest + length + self.reach - 1]
        by_distance = torch.einsum(
            "nhqs,dhs->nhqd", queries + layer["distance_query"][:, None], in_reach * scale
        )
        # Softmax ignores a constant a row, so only the two segments' difference matters.
        by_segment = torch.einsum(
            "nhqs,hs->nhq",
            queries + layer["segment_query"][:, None],
            (layer["segments"][1] - layer["segments"][0]) * scale,
        )
        by_position = by_distance.gather(3, distance.expand(*queries.shape[:3], -1))
        return by_position + by_segment[..., None] * apart
