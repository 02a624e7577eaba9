"""ModernBERT: norms before each step, a gated feed-forward, rotary positions, local attention."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
lazy from transformers import PreTrainedConfig, PreTrainedModel

from mbtikit._engine.backbones.packed import (
    AddPositions,
    AttentionInputs,
    PackedEncoder,
    Transform,
    renamed,
)
from mbtikit._engine.layers import Arrays, Dropout, Weights
from mbtikit._engine.packing import AttentionLayout

# Finite, so that a padding slot with no token in reach still has a softmax.
_OUT_OF_REACH = -1e9


class ModernBertEncoder(PackedEncoder):
    has_normal_states = False
    activation_option = "hidden_activation"
    layer_prefix = "layers"
    layer_parts = {
        "attention_norm": "attn_norm",
        "output": "attn.Wo",
        "output_norm": "mlp_norm",
        "contract": "mlp.Wo",
    }

    @classmethod
    def supports(cls, config: PreTrainedConfig) -> bool:
        rotations = {config.rope_parameters[kind]["rope_type"] for kind in config.layer_types}
        return super().supports(config) and rotations == {"default"}

    @classmethod
    def describe(cls, model: PreTrainedModel) -> dict[str, Any]:
        config, kinds = model.config, model.config.layer_types
        return super().describe(model) | {
            "norm_epsilon": config.norm_eps,
            "rotary_bases": [config.rope_parameters[kind]["rope_theta"] for kind in kinds],
            "reaches": [config.sliding_window if "sliding" in kind else None for kind in kinds],
        }

    @classmethod
    def _embedding_arrays(cls, state: Arrays, config: PreTrainedConfig) -> Arrays:
        last = f"layer{config.num_hidden_layers - 1}"
        norms = {"embedding.norm": "embeddings.norm", f"{last}.final_norm": "final_norm"}
        words = state["embeddings.tok_embeddings.weight"]
        return {"embedding.words": words} | renamed(state, norms)

    @classmethod
    def _layer_arrays(cls, state: Arrays, source: str) -> Arrays:
        layer = super()._layer_arrays(state, source)
        joined = {"attn.Wqkv": ["query", "key", "value"], "mlp.Wi": ["expand", "gate"]}
        for name, parts in joined.items():
            for suffix, array in renamed(state, {"": f"{source}.{name}"}).items():
                pieces = zip(parts, np.split(array, len(parts)), strict=True)
                layer |= {part + suffix: piece for part, piece in pieces}
        return layer

    def _layer(
        self, states: torch.Tensor, layer: Weights, attention: Transform, dropout: Dropout
    ) -> torch.Tensor:
        states = states + dropout(attention(self._norm(states, layer, "attention_norm")))
        normal = self._norm(states, layer, "output_norm")
        fed = layer.linear("contract", self._expand(normal, layer) * layer.linear("gate", normal))
        return self._norm(states + dropout(fed), layer, "final_norm")

    def _positions(self, layout: AttentionLayout) -> AddPositions:
        def add_positions(depth: int, blocks: list[AttentionInputs]) -> Iterator[AttentionInputs]:
            base, reach = self._backbone["rotary_bases"][depth], self._backbone["reaches"][depth]
            for block, (queries_at, keys_at) in zip(blocks, layout.positions, strict=True):
                query = _rotated(block.query, queries_at, base)
                block = block._replace(query=query, key=_rotated(block.key, keys_at, base))
                if reach is not None and len(queries_at) > reach + 1:
                    is_far = (queries_at[:, None] - keys_at).abs() > reach
                    is_far[:, len(queries_at) :] = False  # every token sees the memory
                    block = block.plus(is_far[None, None] * _OUT_OF_REACH)
                yield block

        return add_positions


def _rotated(vectors: torch.Tensor, positions: torch.Tensor, base: float) -> torch.Tensor:
    size = vectors.shape[3]
    angles = positions[:, None] / base ** (torch.arange(0, size, 2, device=vectors.device) / size)
    cos, sin = angles.cos(), angles.sin()
    first, second = vectors.chunk(2, dim=3)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], 3).to(vectors.dtype)
