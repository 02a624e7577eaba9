"""How a sentence-transformers model says that it should read a text."""

import json
import os
from pathlib import Path
from typing import Any, TypedDict

lazy from huggingface_hub import hf_hub_download, try_to_load_from_cache
lazy from huggingface_hub.errors import EntryNotFoundError

# Our name for each pooling mode, by its flag in older files and by its name in newer ones.
# Dividing by the root of the length points the same way as the mean.
_POOLINGS = {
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


class SentenceSettings(TypedDict):
    max_length: int
    #: Several are joined by "+".
    pooling: str
    prompt: str
    pools_prompt: bool
    lowercase: bool


# For a model that has no settings of its own.
_PLAIN = SentenceSettings(
    max_length=256, pooling="mean", prompt="", pools_prompt=True, lowercase=False
)


def sentence_settings(model_name: str | os.PathLike[str], longest: int | None) -> SentenceSettings:
    """Read the settings of a model that takes at most `longest` tokens."""
    name = os.fspath(model_name)
    modules = _read(name, "modules.json")
    if not modules:
        return _PLAIN | {"max_length": min(_PLAIN["max_length"], longest or _PLAIN["max_length"])}
    folders = [module["path"] for module in modules if module["type"].endswith(".Pooling")]
    pooling = _read(name, f"{folders[0]}/config.json") if folders else {}
    reading = _read(name, "sentence_bert_config.json")
    prompts = _read(name, "config_sentence_transformers.json")
    stated = reading.get("max_seq_length")
    stated = stated or _read(name, "tokenizer_config.json").get("model_max_length")
    return SentenceSettings(
        max_length=min(filter(None, [stated, longest]), default=_PLAIN["max_length"]),
        pooling=_pooling(pooling),
        prompt=prompts.get("prompts", {}).get(prompts.get("default_prompt_name")) or "",
        pools_prompt=pooling.get("include_prompt", True),
        lowercase=reading.get("do_lower_case", False),
    )


def _pooling(config: dict[str, Any]) -> str:
    modes = config.get("pooling_mode") or [flag for flag in _POOLINGS if config.get(flag)] or "mean"
    return "+".join(_POOLINGS.get(m, m) for m in ([modes] if isinstance(modes, str) else modes))


def _read(name: str, file: str) -> Any:
    """Return the content of one of the model's JSON files, or an empty dict if it has none."""
    if Path(name).is_dir():
        path = Path(name, file)
        return json.loads(path.read_bytes()) if path.is_file() else {}
    try:
        # Loading the model has just brought the cache up to date. It records absent files too.
        found = try_to_load_from_cache(name, file) or hf_hub_download(name, file)
    except EntryNotFoundError:
        return {}
    return json.loads(Path(found).read_bytes()) if isinstance(found, str) else {}
