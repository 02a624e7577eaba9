"""Turn a Hugging Face model into plain data, a description and named arrays, and back."""

import os
from pathlib import Path
from typing import cast

import torch
from torch import nn
lazy from transformers import AutoConfig, AutoTokenizer, PreTrainedModel

from mbtikit._engine.backbones import bert, hub, modernbert, xlnet
from mbtikit._engine.backbones.packed import PackedEncoder
from mbtikit._engine.backbones.stock import StockEncoder
from mbtikit._engine.corpus import Backbone
from mbtikit._engine.layers import Arrays

# By transformers' model_type. Once fitted, these run without transformers.
_PACKED: dict[str, type[PackedEncoder]] = {
    "bert": bert.BertEncoder,
    "distilbert": bert.DistilBertEncoder,
    "modernbert": modernbert.ModernBertEncoder,
    "mpnet": bert.MPNetEncoder,
    "roberta": bert.RobertaEncoder,
    "xlm-roberta": bert.RobertaEncoder,
    "xlnet": xlnet.XLNetEncoder,
}


def encoder_class(family: str) -> type[PackedEncoder | StockEncoder]:
    return StockEncoder if family == "stock" else _PACKED[family]


def load_backbone(
    model_name: str | os.PathLike[str], *, for_fusion: bool = False
) -> tuple[Backbone, Arrays]:
    name = os.fspath(model_name)
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        family = config.model_type
        if family not in _PACKED or not _PACKED[family].supports(config):
            family = "stock"
        if for_fusion and family == "stock":
            fusing = ", ".join(_PACKED)
            raise ValueError(
                f"Posts cannot be fused in model_name={name!r}, a {config.model_type!r} model. Set "
                f"fusion_layers=0, or use one of these with its usual options: {fusing}."
            )
        model = hub.load_model(name, config)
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
        "config": hub.serialized(model.config),
        "max_length": _most_positions(model),
        **hub.describe_tokenizer(name, tokenizer, model.get_input_embeddings().num_embeddings),
        **encoder_class(family).describe(model),
    }
    return cast(Backbone, backbone), encoder_class(family).arrays(_state(model), model.config)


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
    state = encoder_class(backbone["family"]).state(arrays, hub.config_from(backbone["config"]))
    tensors = {name: torch.tensor(array) for name, array in state.items()}
    model = hub.rebuild_model(backbone["config"], tensors)
    with hub.quietly():
        model.save_pretrained(folder)
    hub.rebuild_tokenizer(backbone).save_pretrained(folder)
