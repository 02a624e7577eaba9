"""A Hugging Face tokeniser as plain data, and back."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from tokenizers import Tokenizer
lazy from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

from mbtikit.neural._backbone import Backbone

_OPTIONS = ("model_input_names", "model_max_length", "padding_side")


def describe_tokenizer(
    name: str, wrapper: PreTrainedTokenizerBase, n_embeddings: int
) -> dict[str, Any]:
    if not wrapper.is_fast:
        raise ValueError(
            f"The tokeniser of model_name={name!r} is Python code, which cannot be saved with a "
            "model. Use a model that has a tokenizer.json."
        )
    tokenizer = wrapper.backend_tokenizer
    # Given a folder without tokeniser files, transformers builds one that knows no words.
    if len(tokenizer.get_added_tokens_decoder()) >= tokenizer.get_vocab_size() - 1:
        raise ValueError(f"model_name={name!r} has no tokeniser; save it in the same folder.")
    if tokenizer.get_vocab_size(with_added_tokens=False) > n_embeddings:
        raise ValueError(f"model_name={name!r} has more tokens than embeddings.")
    tokenizer.no_padding()
    sample = tokenizer.encode("a")
    text = np.flatnonzero(np.logical_not(sample.special_tokens_mask))
    if not len(text):
        raise ValueError(f"The tokeniser of model_name={name!r} gives no tokens for plain text.")
    return {
        "tokenizer": _respell_specials(tokenizer.to_str(), lambda piece: piece + " "),
        "tokenizer_options": wrapper.special_tokens_map
        | {o: getattr(wrapper, o) for o in _OPTIONS},
        "prefix": sample.ids[: text[0]],
        "suffix": sample.ids[text[-1] + 1 :],
        "blank": wrapper.eos_token_id or 0,
    }


def rebuild_tokenizer(backbone: Backbone) -> PreTrainedTokenizerBase:
    original = _respell_specials(backbone["tokenizer"], lambda piece: piece.removesuffix(" "))
    options = backbone["tokenizer_options"]
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(original), **options)


def _respell_specials(serialized: str, respell: Callable[[str], str]) -> str:
    """Rename the special tokens that a sentencepiece vocabulary lists among its pieces.

    A post that says "</s>" would be read as that token. Text is split at spaces, so no text
    matches a piece that ends in one.
    """
    tokenizer = json.loads(serialized)
    if tokenizer["model"]["type"] != "Unigram":
        return serialized
    pieces = tokenizer["model"]["vocab"]
    for token in tokenizer["added_tokens"]:
        if token["special"] and token["id"] < len(pieces):
            token["content"] = pieces[token["id"]][0] = respell(token["content"])
    return json.dumps(tokenizer, ensure_ascii=False)
