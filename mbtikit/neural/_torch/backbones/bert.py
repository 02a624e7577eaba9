"""BERT, RoBERTa and DistilBERT, which differ only in names and embeddings."""

lazy from transformers import PreTrainedConfig

from mbtikit.neural._torch.backbones.packed import PackedEncoder, renamed
from mbtikit.neural._torch.weights import Arrays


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
