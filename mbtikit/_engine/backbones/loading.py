"""Turn a Hugging Face model into plain data, a description and named arrays, and back."""

import os
from pathlib import Path
from typing import cast

import torch
from torch import nn
lazy from transformers import AutoConfig, AutoTokenizer, PreTrainedModel

from mbtikit._engine.backbones.base import Encoder
from mbtikit._engine.backbones.bert import (
    BertEncoder,
    DistilBertEncoder,
    MPNetEncoder,
    RobertaEncoder,
)
from mbtikit._engine.backbones.hub import (
    config_from,
    describe_tokenizer,
    load_model,
    quietly,
    rebuild_model,
    rebuild_tokenizer,
    serialized,
)
from mbtikit._engine.backbones.modernbert import ModernBertEncoder
from mbtikit._engine.backbones.stock import StockEncoder
from mbtikit._engine.backbones.xlnet import XLNetEncoder
from mbtikit._engine.corpus import Backbone
from mbtikit._engine.layers import Arrays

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


def save_backbone(backbone: Backbone, arrays: Arrays, folder: Path) -> None:
    if "config" not in backbone:
        raise ValueError(
            "This model was saved by mbtikit 0.1.0, which did not keep the backbone's "
            "configuration. Fit it again to use save_pretrained."
        )
    # Given the path of a file, transformers only logs an error.
    folder.mkdir(parents=True, exist_ok=True)
    state = encoder_class(backbone).state(arrays, config_from(backbone["config"]))
    tensors = {name: torch.tensor(array) for name, array in state.items()}
    model = rebuild_model(backbone["config"], tensors)
    with quietly():
        model.save_pretrained(folder)
    rebuild_tokenizer(backbone).save_pretrained(folder)
