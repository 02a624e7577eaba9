"""MPNet: BERT, with a learned attention logit for each range of distances."""

import math

import torch
from torch.nn import functional as F
lazy from transformers import PreTrainedConfig

from mbtikit.neural._torch.backbones.bert import BertEncoder
from mbtikit.neural._torch.backbones.fusion import KeyLayout
from mbtikit.neural._torch.backbones.packed import Block, Placing
from mbtikit.neural._torch.weights import Arrays

# transformers fixes these, whatever the configuration says.
_FIRST_POSITION = 2
_RANGES_PER_SIDE = 16
_FARTHEST = 128


class MPNetEncoder(BertEncoder):
    layer_parts = BertEncoder.layer_parts | {
        "query": "attention.attn.q",
        "key": "attention.attn.k",
        "value": "attention.attn.v",
        "output": "attention.attn.o",
        "attention_norm": "attention.LayerNorm",
    }

    @classmethod
    def _first_position(cls, config: PreTrainedConfig) -> int:
        return _FIRST_POSITION

    @classmethod
    def _embedding_arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        distances = state["encoder.relative_attention_bias.weight"]
        return super()._embedding_arrays(state, config) | {"embedding.distances": distances}

    def _placing(self, keys: KeyLayout) -> Placing:
        table = self._weights["embedding.distances"]
        logits = [
            F.embedding(_ranges(key - query[:, None]), table).permute(2, 0, 1).contiguous()[None]
            for query, key in keys.positions
        ]
        return lambda depth, blocks: map(Block.plus, blocks, logits)


def _ranges(offsets: torch.Tensor) -> torch.Tensor:
    """Give each near distance a range of its own, and far ones ranges that grow geometrically."""
    distances, near = offsets.abs(), _RANGES_PER_SIDE // 2
    far = (distances.clamp(min=near) / near).log() / math.log(_FARTHEST / near) * near
    ranges = torch.where(distances < near, distances, near + far.long())
    return ranges.clamp(max=_RANGES_PER_SIDE - 1) + _RANGES_PER_SIDE * (offsets > 0)
