"""XLNet's relative position and segment terms, extended to the memory of other posts."""

from __future__ import annotations

import torch

from mbtikit.neural._torch.backbones.fusion import KeyLayout
from mbtikit.neural._torch.backbones.loading import Backbone
from mbtikit.neural._torch.packing import Bucket


class RelativeGeometry:
    """The distance and segment relation of every query and key of a batch."""

    def __init__(self, keys: KeyLayout, backbone: Backbone) -> None:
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
        apart = torch.nn.functional.pad(
            is_cls[:, :, None] != is_cls[:, None, :],
            (0, keys.memory_slots),
            value=keys.fusion is not None and keys.fusion.segment_embedding,
        )
        return distance[:, None], apart[:, None]

    def logits(
        self,
        bucket: int,
        queries: torch.Tensor,
        distance_keys: torch.Tensor,
        layer: dict[str, torch.Tensor],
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
