"""Have transformers load a model: quietly, with all its weights, and with no remote code."""

import json
import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
lazy from transformers import (
    CONFIG_MAPPING,
    MODEL_FOR_TEXT_ENCODING_MAPPING,
    MODEL_MAPPING,
    PreTrainedConfig,
    PreTrainedModel,
)
lazy from transformers.utils.logging import set_tqdm_hook

# While it builds a model, transformers changes torch's defaults for every thread.
_LOADING = threading.Lock()
# Options that would have transformers fetch or run other code than its own.
_UNSAFE_OPTIONS = ("implementation", "auto_map", "quantization_config")


def load_model(name: str, config: PreTrainedConfig) -> PreTrainedModel:
    return _load(name, config, None)


def serialized(config: PreTrainedConfig) -> str:
    """Return the options as JSON, without what differs between copies of one model."""
    incidental = ("_name_or_path", "transformers_version")
    return json.dumps({k: v for k, v in config.to_dict().items() if k not in incidental})


def config_from(serialized_config: str) -> PreTrainedConfig:
    def safe(options: dict[str, object]) -> dict[str, object]:
        return {k: v for k, v in options.items() if not any(u in k for u in _UNSAFE_OPTIONS)}

    options = json.loads(serialized_config, object_hook=safe)
    return CONFIG_MAPPING[options["model_type"]].from_dict(options)


def rebuild_model(serialized_config: str, state: Mapping[str, torch.Tensor]) -> PreTrainedModel:
    """Build a model from what a fitted estimator holds, with no files and no network."""
    tensors = {name: tensor.cpu() for name, tensor in state.items()}
    return _load(None, config_from(serialized_config), tensors)


def state_shapes(config: PreTrainedConfig) -> dict[str, torch.Size]:
    with _LOADING, torch.device("meta"):
        return {name: t.shape for name, t in _model_class(config)(config).state_dict().items()}


def _load(
    name: str | None, config: PreTrainedConfig, state: dict[str, torch.Tensor] | None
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
    for classes in (MODEL_FOR_TEXT_ENCODING_MAPPING, MODEL_MAPPING):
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
