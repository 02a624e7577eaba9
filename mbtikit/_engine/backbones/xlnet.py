"""XLNet: relative position and segment terms, extended to the memory of other posts."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional as F
lazy from transformers import PreTrainedConfig, PreTrainedModel

from mbtikit._engine.backbones.packed import AddPositions, AttentionInputs, PackedEncoder
from mbtikit._engine.corpus import Backbone
from mbtikit._engine.layers import Arrays, Weights
from mbtikit._engine.packing import AttentionLayout, Bucket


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

    def _positions(self, layout: AttentionLayout) -> AddPositions:
        geometry = RelativeGeometry(layout, self._backbone)
        return lambda depth, blocks: geometry.add_to(blocks, self._layers[depth])


class RelativeGeometry:
    """The distance and segment relation of every query and key of a batch."""

    def __init__(self, layout: AttentionLayout, backbone: Backbone) -> None:
        self.layout = layout
        self.longest = layout.buckets[-1].length
        self.shared = layout.fusion.shared_position
        self.reach = 1 if self.shared else layout.memory_slots
        device, width = layout.batch.hardware.device, backbone["width"]
        distances = torch.arange(1 - self.longest, self.longest + self.reach, device=device)
        if limit := backbone["max_distance"]:
            distances = distances.clamp(-limit, limit)
        angles = distances[:, None] / 10000 ** (torch.arange(0, width, 2, device=device) / width)
        #: The sinusoid of each distance, from ``1 - longest`` up.
        self.sinusoids = torch.cat([angles.sin(), angles.cos()], dim=1)
        self._relations = [self._relate(bucket) for bucket in layout.buckets]

    def _relate(self, bucket: Bucket) -> tuple[torch.Tensor, torch.Tensor]:
        layout, hardware = self.layout, self.layout.batch.hardware
        steps = torch.arange(bucket.length, device=hardware.device)
        slots = torch.arange(layout.memory_slots, device=hardware.device)
        # Memory stands just before the post: all at -1, or in order as in Transformer-XL.
        if self.shared:
            memory = torch.full_like(slots, -1)[None]
        else:
            sizes = hardware.tensor(layout.memory_sizes[bucket.windows, None])
            memory = (slots - sizes).clamp(max=-1)
        positions = torch.cat([steps.expand(len(memory), -1), memory], dim=1)
        distance = steps[:, None] - positions[:, None, :] + bucket.length - 1
        # XLNet was pretrained with CLS in a segment of its own.
        is_cls = steps == hardware.tensor(layout.batch.lengths[bucket.windows, None] - 1)
        apart = is_cls[:, :, None] != is_cls[:, None, :]
        apart = F.pad(apart, (0, layout.memory_slots), value=layout.fusion.segment_embedding)
        return distance[:, None], apart[:, None]

    def add_to(self, blocks: list[AttentionInputs], layer: Weights) -> Iterator[AttentionInputs]:
        heads, size = layer["content_query"].shape
        distance_keys = layer.linear("distance", self.sinusoids).unflatten(1, (heads, size))
        scale = size**-0.5
        for block, (distance, apart) in zip(blocks, self._relations, strict=True):
            query, length = block.query, block.query.shape[2]
            in_reach = distance_keys[self.longest - length : self.longest + length + self.reach - 1]
            distance_query = query + layer["distance_query"][:, None]
            by_distance = torch.einsum("nhqs,dhs->nhqd", distance_query, in_reach * scale)
            # Softmax ignores a constant in a row, so only the two segments' difference matters.
            segment = (layer["segments"][1] - layer["segments"][0]) * scale
            segment_query = query + layer["segment_query"][:, None]
            by_segment = torch.einsum("nhqs,hs->nhq", segment_query, segment)
            by_position = by_distance.gather(3, distance.expand(*query.shape[:3], -1))
            logits = by_position + by_segment[..., None] * apart
            block = block.plus(F.pad(logits, (0, block.key.shape[2] - logits.shape[3])))
            yield block._replace(query=query + layer["content_query"][:, None])
