"""Have transformers load a model and its tokeniser, without remote code or progress bars."""

import json
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
lazy import transformers
lazy from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerFast
lazy from transformers.utils.logging import set_tqdm_hook

from mbtikit._engine.corpus import Backbone

# While it builds a model, transformers changes torch's defaults for every thread.
_LOADING = threading.Lock()
# Options that would have transformers fetch or run other code than its own.
_UNSAFE_OPTIONS = ("implementation", "auto_map", "quantization_config")
_TOKENIZER_OPTIONS = ("model_input_names", "model_max_length", "padding_side")


def serialized(config: PreTrainedConfig) -> str:
    """Return the options as JSON, without what differs between copies of one model."""
    incidental = ("_name_or_path", "transformers_version")
    return json.dumps({k: v for k, v in config.to_dict().items() if k not in incidental})


def config_from(serialized_config: str) -> PreTrainedConfig:
    def safe(options: dict[str, object]) -> dict[str, object]:
        return {k: v for k, v in options.items() if not any(u in k for u in _UNSAFE_OPTIONS)}

    options = json.loads(serialized_config, object_hook=safe)
    return transformers.CONFIG_MAPPING[options["model_type"]].from_dict(options)


def rebuild_model(serialized_config: str, state: Mapping[str, torch.Tensor]) -> PreTrainedModel:
    """Build a model from what a fitted estimator holds, with no files and no network."""
    tensors = {name: tensor.cpu() for name, tensor in state.items()}
    return load_model(None, config_from(serialized_config), tensors)


def state_shapes(config: PreTrainedConfig) -> dict[str, torch.Size]:
    with _LOADING, torch.device("meta"):
        return {name: t.shape for name, t in _model_class(config)(config).state_dict().items()}


def load_model(
    name: str | None, config: PreTrainedConfig, state: dict[str, torch.Tensor] | None = None
) -> PreTrainedModel:
    cls = _model_class(config)
    config.use_cache = False
    # Loading draws any weights that the checkpoint lacks from the global generator.
    with _LOADING, torch.random.fork_rng(devices=[]), quietly():
        model, report = cls.from_pretrained(
            name,
            config=config,
            state_dict=state,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # they are refused below, by name
        )
    lacking = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    # Many healthy checkpoints lack the pooler, which is never used here.
    if needed := sorted(key for key in lacking if not key.startswith("pooler")):
        raise ValueError(
            f"{'The saved model' if name is None else f'model_name={name!r}'} lacks {len(needed)} "
            f"of the weights that its configuration describes, such as {needed[0]}. Save or "
            "download the model again."
        )
    return model


def _model_class(config: PreTrainedConfig) -> type[PreTrainedModel]:
    """Choose as `AutoModel` does, which itself cannot load a state in place of a name."""
    # The first has T5 and its kin without the decoder, which many of their checkpoints lack.
    for classes in (transformers.MODEL_FOR_TEXT_ENCODING_MAPPING, transformers.MODEL_MAPPING):
        if type(config) in classes:
            found = classes[type(config)]
            return found[0] if isinstance(found, tuple) else found
    raise ValueError(f"transformers has no model for a {config.model_type!r} configuration.")


@contextmanager
def quietly() -> Iterator[None]:
    """Hide transformers' bars and its loading report, but not a download's bar."""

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


def describe_tokenizer(
    name: str, wrapper: transformers.PreTrainedTokenizerBase, n_embeddings: int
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
        | {o: getattr(wrapper, o) for o in _TOKENIZER_OPTIONS},
        "prefix": sample.ids[: text[0]],
        "suffix": sample.ids[text[-1] + 1 :],
        "blank": wrapper.eos_token_id or 0,
    }


def rebuild_tokenizer(backbone: Backbone) -> transformers.PreTrainedTokenizerBase:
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
