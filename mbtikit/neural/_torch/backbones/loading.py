"""Read a pretrained Hugging Face encoder into plain data: a description and named arrays.

Only `fit` needs transformers. A fitted model runs on these arrays alone.
"""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypedDict

import numpy as np
import torch

from mbtikit.neural._torch.weights import Arrays


class Backbone(TypedDict):
    relative: bool  # XLNet: relative positions and segments, CLS last
    layers: int
    heads: int
    width: int
    activation: str
    norm_epsilon: float
    max_length: int | None
    max_distance: int | None
    tokenizer: str
    prefix: list[int]
    suffix: list[int]


_SUPPORTED = ("bert", "distilbert", "roberta", "xlm-roberta", "xlnet")
_ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
}
# Our name for each part of a layer: its name in BERT, in DistilBERT and in XLNet.
_LAYER_PARTS = {
    "query": ("attention.self.query", "attention.q_lin", None),
    "key": ("attention.self.key", "attention.k_lin", None),
    "value": ("attention.self.value", "attention.v_lin", None),
    "output": ("attention.output.dense", "attention.out_lin", None),
    "attention_norm": ("attention.output.LayerNorm", "sa_layer_norm", "rel_attn.layer_norm"),
    "expand": ("intermediate.dense", "ffn.lin1", "ff.layer_1"),
    "contract": ("output.dense", "ffn.lin2", "ff.layer_2"),
    "output_norm": ("output.LayerNorm", "output_layer_norm", "ff.layer_norm"),
}


def load_backbone(model_name: str | os.PathLike[str]) -> tuple[Backbone, Arrays]:
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    name = os.fspath(model_name)
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        _check_config(name, config)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False).backend_tokenizer
        # Loading draws any weights that the checkpoint lacks from the global generator.
        with torch.random.fork_rng(devices=[]), _quietly():
            model, report = AutoModel.from_pretrained(
                name,
                dtype=torch.float32,
                trust_remote_code=False,
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # they are refused below, by name
            )
    except OSError as error:
        raise OSError(
            f"model_name={name!r} could not be loaded. Give a Hugging Face model name (its first "
            f"use needs a network) or a folder written by save_pretrained. Cause: {error}"
        ) from error
    _require_weights(name, report)
    state = {key: value.numpy().copy() for key, value in model.state_dict().items()}
    relative = config.model_type == "xlnet"
    arrays = _xlnet_arrays(state, config) if relative else _bert_arrays(state, config)
    prefix, suffix = _special_tokens(name, tokenizer, len(arrays["embedding.words"]))
    backbone = Backbone(
        relative=relative,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        width=config.hidden_size,
        activation=_ACTIVATIONS[_activation(config)],
        norm_epsilon=getattr(config, "layer_norm_eps", 1e-12),
        max_length=None if relative else len(arrays["embedding.positions"]),
        max_distance=config.clamp_len if relative and config.clamp_len > 0 else None,
        tokenizer=_with_unspellable_specials(tokenizer.to_str()),
        prefix=prefix,
        suffix=suffix,
    )
    return backbone, arrays


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the bar and the report that every fit would print, but not a download's bar."""
    from transformers.utils.logging import set_tqdm_hook

    def is_not_report(record: logging.LogRecord) -> bool:
        return "LOAD REPORT" not in record.getMessage()

    logger = logging.getLogger("transformers.modeling_utils")
    logger.addFilter(is_not_report)
    earlier = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(earlier)
        logger.removeFilter(is_not_report)


def _require_weights(name: str, report: dict[str, Any]) -> None:
    """Refuse a model that transformers has filled up with random weights."""
    lacking = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    # Many healthy checkpoints lack the pooler, which is never used here.
    if needed := sorted(key for key in lacking if not key.startswith("pooler.")):
        raise ValueError(
            f"model_name={name!r} lacks {len(needed)} of the weights that its configuration "
            f"describes, such as {needed[0]}. Save or download the model again."
        )


def _with_unspellable_specials(serialized: str) -> str:
    """Keep a post that says "</s>" from being read as that token.

    A sentencepiece vocabulary lists the special tokens among its pieces. Text is split at
    spaces, so no text matches a piece that ends in one.
    """
    tokenizer = json.loads(serialized)
    if tokenizer["model"]["type"] != "Unigram":
        return serialized
    pieces = tokenizer["model"]["vocab"]
    for token in tokenizer["added_tokens"]:
        if token["special"] and token["id"] < len(pieces):
            token["content"] = pieces[token["id"]][0] = token["content"] + " "
    return json.dumps(tokenizer, ensure_ascii=False)


def _activation(config: Any) -> str:
    names = {"xlnet": "ff_activation", "distilbert": "activation"}
    return getattr(config, names.get(config.model_type, "hidden_act"))


def _check_config(name: str, config: Any) -> None:
    if config.model_type not in _SUPPORTED:
        raise ValueError(
            f"model_name={name!r} is a {config.model_type!r} model, which is not supported. "
            f"Use one of these architectures: {', '.join(_SUPPORTED)} (MiniLM is a bert)."
        )
    if _activation(config) not in _ACTIVATIONS:
        raise ValueError(
            f"model_name={name!r} has an unsupported activation, {_activation(config)}."
        )
    required = {
        "position_embedding_type": "absolute",
        "is_decoder": False,
        "attn_type": "bi",
        "bi_data": False,
    }
    for option, value in required.items():
        if (found := getattr(config, option, value)) != value:
            raise ValueError(f"model_name={name!r} has {option}={found!r}; it must be {value!r}.")


def _special_tokens(name: str, tokenizer: Any, vocabulary_size: int) -> tuple[list[int], list[int]]:
    # Given a folder without tokeniser files, transformers builds one that knows no words.
    if not len(tokenizer.get_added_tokens_decoder()) < tokenizer.get_vocab_size():
        raise ValueError(f"model_name={name!r} has no tokeniser; save it in the same folder.")
    if tokenizer.get_vocab_size(with_added_tokens=False) > vocabulary_size:
        raise ValueError(f"model_name={name!r} has more tokens than embeddings.")
    tokenizer.no_padding()
    sample = tokenizer.encode("a")
    text = np.flatnonzero(np.logical_not(sample.special_tokens_mask))
    if len(text) in (0, len(sample.ids)):
        raise ValueError(f"The tokeniser of model_name={name!r} does not add a CLS token to text.")
    return sample.ids[: text[0]], sample.ids[text[-1] + 1 :]


def _layer_arrays(state: Arrays, source: str, family: int) -> Arrays:
    return {
        f"{part}.{kind}": state[f"{source}.{names[family]}.{kind}"]
        for part, names in _LAYER_PARTS.items()
        for kind in ("weight", "bias")
        if names[family]
    }


def _named(index: int, layer: Arrays) -> Arrays:
    """Join keys with values, which memory needs together, and prefix the layer's number."""
    for kind in ("weight", "bias"):
        if f"key.{kind}" in layer:
            parts = [layer.pop(f"key.{kind}"), layer.pop(f"value.{kind}")]
            layer[f"key_value.{kind}"] = np.concatenate(parts)
    return {f"layer{index}.{name}": np.ascontiguousarray(array) for name, array in layer.items()}


def _bert_arrays(state: Arrays, config: Any) -> Arrays:
    distilled = config.model_type == "distilbert"
    positions = state["embeddings.position_embeddings.weight"]
    if "roberta" in config.model_type:
        positions = positions[config.pad_token_id + 1 :]
    if not distilled:
        positions = positions + state["embeddings.token_type_embeddings.weight"][0]
    arrays = {
        "embedding.words": state["embeddings.word_embeddings.weight"],
        "embedding.positions": positions,
        "embedding.norm.weight": state["embeddings.LayerNorm.weight"],
        "embedding.norm.bias": state["embeddings.LayerNorm.bias"],
    }
    stack = "transformer" if distilled else "encoder"
    for index in range(config.num_hidden_layers):
        arrays |= _named(index, _layer_arrays(state, f"{stack}.layer.{index}", int(distilled)))
    return arrays


def _xlnet_arrays(state: Arrays, config: Any) -> Arrays:
    arrays = {"embedding.words": state["word_embedding.weight"]}
    width = config.hidden_size
    for index in range(config.num_hidden_layers):
        layer = _layer_arrays(state, f"layer.{index}", 2)
        source = f"layer.{index}.rel_attn"
        for part, name in {"query": "q", "key": "k", "value": "v", "distance": "r"}.items():
            layer[f"{part}.weight"] = state[f"{source}.{name}"].reshape(width, -1).T
        layer["output.weight"] = state[f"{source}.o"].reshape(width, -1)
        for part, name in {"content": "w", "distance": "r", "segment": "s"}.items():
            layer[f"{part}_query"] = state[f"{source}.r_{name}_bias"]
        layer["segments"] = state[f"{source}.seg_embed"]
        arrays |= _named(index, layer)
    return arrays
