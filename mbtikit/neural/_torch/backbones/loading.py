"""Read a pretrained Hugging Face model into plain data: a description and named arrays."""

import os
from typing import cast

from torch import nn
lazy from transformers import AutoConfig, AutoTokenizer, PreTrainedModel

from mbtikit.neural._backbone import Backbone
from mbtikit.neural._torch.backbones.base import Encoder
from mbtikit.neural._torch.backbones.bert import BertEncoder, DistilBertEncoder, RobertaEncoder
from mbtikit.neural._torch.backbones.hub import load_model, serialized
from mbtikit.neural._torch.backbones.modernbert import ModernBertEncoder
from mbtikit.neural._torch.backbones.mpnet import MPNetEncoder
from mbtikit.neural._torch.backbones.stock import StockEncoder
from mbtikit.neural._torch.backbones.tokenizer import describe_tokenizer
from mbtikit.neural._torch.backbones.xlnet import XLNetEncoder
from mbtikit.neural._torch.weights import Arrays

# By transformers' model_type. All but the last run without transformers once they are fitted.
_FAMILIES: dict[str, type[Encoder]] = {
    "bert": BertEncoder,
    "distilbert": DistilBertEncoder,
    "modernbert": ModernBertEncoder,
    "mpnet": MPNetEncoder,
    "roberta": RobertaEncoder,
    "xlm-roberta": RobertaEncoder,
    "xlnet": XLNetEncoder,
    "stock": StockEncoder,
}


def encoder_class(backbone: Backbone) -> type[Encoder]:
    return _FAMILIES[backbone["family"]]


def load_backbone(
    model_name: str | os.PathLike[str], *, for_fusion: bool = False
) -> tuple[Backbone, Arrays]:
    name = os.fspath(model_name)
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        family = config.model_type
        if family not in _FAMILIES or not _FAMILIES[family].supports(config):
            family = "stock"
        if for_fusion and not _FAMILIES[family].can_fuse:
            fusing = ", ".join(kind for kind, cls in _FAMILIES.items() if cls.can_fuse)
            raise ValueError(
                f"Posts cannot be fused in model_name={name!r}, a {config.model_type!r} model. Set "
                f"fusion_layers=0, or use one of these with its usual options: {fusing}."
            )
        model = load_model(name, config)
        if model.main_input_name != "input_ids" or hasattr(model, "get_text_features"):
            raise ValueError(f"model_name={name!r} is a {config.model_type!r}, not a text model.")
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except OSError as error:
        raise OSError(
            f"model_name={name!r} could not be loaded. Give a Hugging Face model name (its first "
            f"use needs a network) or a folder written by save_pretrained. Cause: {error}"
        ) from error
    backbone = {
        "family": family,
        "config": serialized(model.config),
        "max_length": _most_positions(model),
        **describe_tokenizer(name, tokenizer, model.get_input_embeddings().num_embeddings),
        **_FAMILIES[family].describe(model),
    }
    return cast(Backbone, backbone), _FAMILIES[family].arrays(_state(model), model.config)


def _state(model: PreTrainedModel) -> Arrays:
    """Return the model's weights, with one copy of those that are tied together."""
    distinct = dict(model.named_parameters()) | dict(model.named_buffers())
    return {name: t.numpy().copy() for name, t in model.state_dict().items() if name in distinct}


def _most_positions(model: PreTrainedModel) -> int | None:
    most = getattr(model.config, "max_position_embeddings", None)
    if most is None or most < 0:
        return None
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    # RoBERTa and its kin count positions from just after their padding index.
    if isinstance(table, nn.Embedding) and table.padding_idx is not None:
        return table.num_embeddings - table.padding_idx - 1
    return most
