"""Read a sentence-transformers model's own settings: its pooling, length and prompt."""

import json
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer
lazy import huggingface_hub as hub

from mbtikit._engine.corpus import Backbone, subword_tokenizer

POOLINGS = ("mean", "cls", "max", "last", "weighted_mean")
# For a model that has no settings of its own.
_PLAIN_LENGTH = 256
_PLAIN = {"pooling": "mean", "prompt": "", "pools_prompt": True, "lowercase": False}
# Our name for each pooling mode, by its flag in older files and by its name in newer ones.
# "mean_sqrt_len" only scales the mean, so the vector's direction is the same.
_MODES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean",
    "pooling_mode_weightedmean_tokens": "weighted_mean",
    "pooling_mode_lasttoken": "last",
    "mean_sqrt_len_tokens": "mean",
    "weightedmean": "weighted_mean",
    "lasttoken": "last",
}
# The modules and settings that we follow, or that leave a vector's direction alone.
_KNOWN = re.compile(
    r"""module=sentence_transformers\..*\.(Transformer|Pooling|Dropout)
    | (max_seq_length|do_lower_case|prompts\..*|default_prompt_name)=.*
    | (pooling_mode.*|include_prompt|(word_)?embedding_dimension)=.*
    | processing_kwargs\.(text|common)\.((max_length|padding)=.*|truncation=(True|longest_first))
    | (__version__|requirements|similarity_fn_name|unpad_inputs|query_length|document_length)\b.*
    | modality_config\.text\.(method=forward|method_output_name=last_hidden_state)
    | model_type=SentenceTransformer | transformer_task=feature-extraction
    | module_output_name=token_embeddings | truncation_side=right""",
    re.VERBOSE | re.DOTALL,
)
# Early releases named the encoder's settings after its family.
_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")


def sentence_settings(name: str, backbone: Backbone, chosen: dict[str, Any]) -> dict[str, Any]:
    """Return the model's own settings, with the user's `chosen` ones in their place."""
    plain = {"max_length": min(_PLAIN_LENGTH, backbone["max_length"] or _PLAIN_LENGTH), **_PLAIN}
    try:
        modules = _read(name, "modules.json")
        own, unknown = _own_settings(name, modules, backbone) if modules else (plain, [])
    except hub.errors.LocalEntryNotFoundError as error:
        problem = f"The settings of model_name={name!r} are not cached, and the hub did not answer."
        if not chosen.keys() >= {"pooling", "max_length", "prompt"}:
            cure = "Try again with a network, or set pooling, max_length and prompt."
            raise OSError(f"{problem} {cure}") from error
        warnings.warn(f"{problem} Only yours are used.", stacklevel=2)
        return plain | chosen
    if own["prompt"] and "prompt" not in chosen and not _stands_alone(own, backbone):
        unknown.append(f"prompt={own['prompt']!r}")
    if unknown and "pooling" not in chosen:
        raise ValueError(
            f"PostEncoder cannot give the vectors of model_name={name!r}, which has "
            f"{', '.join(unknown)}. Set pooling to one of {', '.join(POOLINGS)} to go without."
        )
    return own | chosen


def _own_settings(
    name: str, modules: list[dict[str, str]], backbone: Backbone
) -> tuple[dict[str, Any], list[str]]:
    """Return the settings that we follow, and a description of each that we do not."""
    files = (_read(name, f"sentence_{family}_config.json") for family in _FAMILIES)
    config = next(filter(None, files), {}) | _read(name, "config_sentence_transformers.json")
    for module in modules:
        if module["type"].endswith(".Pooling"):
            config |= _read(name, f"{module['path']}/config.json")
    tokenizer = _read(name, "tokenizer_config.json")
    flat = _flat(config | {"truncation_side": tokenizer.get("truncation_side")})
    # Before the pooling, Normalize would scale each token instead.
    steps = modules[:-1] if modules[-1]["type"].endswith(".Normalize") else modules
    found = [f"module={step['type']}" for step in steps] + [f"{k}={v}" for k, v in flat.items()]
    unknown = [setting for setting in found if not _KNOWN.fullmatch(setting)]

    modes = config.get("pooling_mode") or [flag for flag in _MODES if config.get(flag)] or "mean"
    pooling = "+".join(_MODES.get(m, m) for m in ([modes] if isinstance(modes, str) else modes))
    if pooling not in POOLINGS:
        unknown.append(f"pooling={pooling}")
    if backbone["family"] == "xlnet":
        unknown.append("XLNet without its segments")
    pools_prompt = config.get("include_prompt", True)
    # Their "cls" takes the first pooled token. Ours takes the real CLS, wherever it stands.
    starts_with_cls = pools_prompt and backbone["prefix"] and not backbone.get("is_causal")
    if pooling == "cls" and not starts_with_cls:
        pooling = "first"
    stated = (
        flat.get("processing_kwargs.common.max_length")
        or flat.get("processing_kwargs.text.max_length")
        or flat.get("max_seq_length")
        # A tokeniser without a limit says 1e30.
        or min(tokenizer.get("model_max_length") or 2**31, 2**31)
    )
    return {
        "max_length": min(stated, backbone["max_length"] or stated),
        "pooling": pooling,
        "prompt": flat.get(f"prompts.{flat.get('default_prompt_name')}", ""),
        "pools_prompt": pools_prompt,
        "lowercase": flat.get("do_lower_case", False),
    }, unknown


def _stands_alone(own: dict[str, Any], backbone: Backbone) -> bool:
    """Say whether tokenising the prompt apart from the text, as we do, gives the same tokens."""
    prompt, tokenizer = own["prompt"], Tokenizer.from_str(backbone["tokenizer"])
    tokenizer.no_truncation()
    head = prompt.rstrip(" ")
    ours, counts = subword_tokenizer(backbone["tokenizer"])([head, f"{prompt[len(head) :]}the"])
    joined, alone = tokenizer.encode_batch([f"{prompt}the", prompt], add_special_tokens=False)
    return ours.tolist() == joined.ids and (own["pools_prompt"] or counts[0] == len(alone))


def _flat(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the values that are set, each under its dotted path."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = value
    return flat


def _read(name: str, file: str) -> Any:
    """Return the content of one of the model's JSON files, or an empty dict if it has none."""
    if Path(name).is_dir():
        path = Path(name, file)
        return json.loads(path.read_bytes()) if path.is_file() else {}
    # A download of the whole model lists its files, so no network is needed to miss one.
    with suppress(hub.errors.CachedRepoTreeNotFoundError):
        if file not in {listed.path for listed in hub.get_cached_repo_tree(name)}:
            return {}
    try:
        # Loading the model has just brought the cache up to date. It records absent files too.
        found = hub.try_to_load_from_cache(name, file) or hub.hf_hub_download(name, file)
    except hub.errors.EntryNotFoundError as error:
        # Only a 404 means absent. A mirror's comes as the cause of a LocalEntryNotFoundError.
        response = getattr(error.__cause__, "response", None)
        if response is None or response.status_code != 404:
            raise
        return {}
    return json.loads(Path(found).read_bytes()) if isinstance(found, str) else {}
