"""BERT, RoBERTa, DistilBERT and MPNet, which differ in names, embeddings and positions."""

import math

import torch
from torch.nn import functional as F
lazy from transformers import PreTrainedConfig

from mbtikit._engine.backbones.packed import AddPositions, AttentionInputs, PackedEncoder, renamed
from mbtikit._engine.layers import Arrays
from mbtikit._engine.packing import AttentionLayout

# MPNet's relative positions. transformers fixes these, whatever the configuration says.
_RANGES_PER_SIDE = 16
_FARTHEST = 128


class BertEncoder(PackedEncoder):
    layer_prefix = "encoder.layer"
    layer_parts = {
        "query": "attention.self.query",
        "key": "attention.self.key",
        "value": "attention.self.value",
        "output": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "expand": "intermediate.dense",
        "contract": "output.dense",
        "output_norm": "output.LayerNorm",
    }

    @classmethod
    def _first_position(cls, config: PreTrainedConfig) -> int:
        return 0

    @classmethod
    def _embedding_arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        positions = state["embeddings.position_embeddings.weight"][cls._first_position(config) :]
        if (segments := state.get("embeddings.token_type_embeddings.weight")) is not None:
            positions = positions + segments[0]
        return {
            "embedding.words": state["embeddings.word_embeddings.weight"],
            "embedding.positions": positions,
            **renamed(state, {"embedding.norm": "embeddings.LayerNorm"}),
        }


class RobertaEncoder(BertEncoder):
    @classmethod
    def _first_position(cls, config: PreTrainedConfig) -> int:
        return config.pad_token_id + 1


class DistilBertEncoder(BertEncoder):
    activation_option = "activation"
    layer_prefix = "transformer.layer"
    layer_parts = {
        "query": "attention.q_lin",
        "key": "attention.k_lin",
        "value": "attention.v_lin",
        "output": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "expand": "ffn.lin1",
        "contract": "ffn.lin2",
        "output_norm": "output_layer_norm",
    }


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
        return 2  # whatever the configuration's padding token

    @classmethod
    def _embedding_arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        distances = state["encoder.relative_attention_bias.weight"]
        return super()._embedding_arrays(state, config) | {"embedding.distances": distances}

    def _positions(self, layout: AttentionLayout) -> AddPositions:
        table = self._weights["embedding.distances"]
        logits = [
            F.embedding(_ranges(key - query[:, None]), table).permute(2, 0, 1).contiguous()[None]
            for query, key in layout.positions
        ]
        return lambda depth, blocks: map(AttentionInputs.plus, blocks, logits)


def _ranges(offsets: torch.Tensor) -> torch.Tensor:
    """Give each near distance a range of its own, and far ones ranges that grow geometrically."""
    distances, near = offsets.abs(), _RANGES_PER_SIDE // 2
    far = (distances.clamp(min=near) / near).log() / math.log(_FARTHEST / near) * near
    ranges = torch.where(distances < near, distances, near + far.long())
    return ranges.clamp(max=_RANGES_PER_SIDE - 1) + _RANGES_PER_SIDE * (offsets > 0)
