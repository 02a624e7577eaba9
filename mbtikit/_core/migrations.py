"""Bring the state of a model saved in an earlier format up to today's."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from mbtikit._core.calibration import Calibration
from mbtikit._core.mbti import TYPES
from mbtikit._core.records import settings_of
from mbtikit._core.target import Target

State = dict[str, Any]

_RENAMED_IN_FORMAT_2 = {
    "_class_totals": "class_totals_",
    "_feature_mean": "feature_mean_",
    "_fingerprint": "fingerprint_",
    "_known_words": "known_words_",
    "_reads_text": "reads_text_",
    "_rows_seen": "rows_seen_",
    "_table": "word_vectors_",
    "_terms": "terms_",
    "_vocabulary": "vocabulary_",
    "coef_": "raw_coef_",
    "intercept_": "raw_intercept_",
}
_NO_HASHES = np.zeros((0, 4), np.uint64)


def upgraded(cls: type, state: State, version: int) -> State:
    """Return the state of an instance of `cls` as today's format holds it."""
    return _from_format_1(cls, state) if version == 1 else state


def _from_format_1(cls: type, old: State) -> State:
    defaults = {name: each.default for name, each in inspect.signature(cls).parameters.items()}
    state = defaults | {_RENAMED_IN_FORMAT_2.get(name, name): value for name, value in old.items()}
    is_fitted = any(name.endswith("_") for name in old)
    if "word_vectors_" in state:
        state["tries_lower_case_"] = False
    if is_fitted and state.get("precision") == "auto" and state["device"] in ("auto", "cpu"):
        state["precision"] = "float32"  # what "auto" meant on a CPU
    if "word_features" in state:
        state["word_features"] = False
    if is_fitted and "prior" in defaults:
        state["prior_model_"], state["user_hashes_"] = None, _NO_HASHES
    if "weights_" in old:
        _upgrade_network(state)
    if is_fitted:
        state["settings_"] = settings_of({name: state[name] for name in defaults})
    if "classes_" in old:
        _add_target(state)
        _add_calibration(state)
    return state


def _upgrade_network(state: State) -> None:
    if "backbone_" in state:
        backbone = state["backbone_"] = dict(state["backbone_"])
        backbone["family"] = "xlnet" if backbone.pop("relative") else "bert"
    if "history_" in state:
        state["first_heads_"], state["user_hashes_"] = {}, _NO_HASHES
    if "fingerprint_" in state:
        own = {name: state[name] for name in ("max_length", "pooling")}
        state["reading_"] = own | {"prompt": "", "pools_prompt": True, "lowercase": False}
    # These copies held the settings of the fit, whatever set_params did afterwards.
    state |= {
        name: state.pop(f"_{name}") for name in ("pooling", "post_vector") if f"_{name}" in state
    }
    if fusion := dict(state.pop("_fusion", {})):
        state["kept_links_"] = fusion.pop("kept_links", 1.0)
        state["words_"], state["word_share_"] = None, 0.0
        state["fusion_layers"] = fusion.pop("layers")
        state |= fusion


def _add_target(state: State) -> None:
    classes, class_types = state["classes_"], state.pop("_class_types")
    present = state.pop("_head_classes")
    if state.pop("_types_guessed"):
        target = Target.read(np.arange(len(TYPES)), guess=True)
    elif class_types is None:
        target = Target.of_labels(classes, present)
    else:
        target = replace(Target.read(class_types), types=state.get("types"))
    state["target_"] = replace(target, classes=classes, codes=present)
    state["per_trait_"] = state.pop("_has_trait_heads", False)
    if state.pop("_constant_poles", None) is not None and not state["per_trait_"]:
        _drop_weightless_outputs(state, present)


def _drop_weightless_outputs(state: State, present: np.ndarray) -> None:
    """`MBTIClassifier` and the networks had an output even for a class that weighed nothing."""
    if len(present) == len(state["classes_"]):
        return
    if "weights_" in state:
        heads = {name: state["weights_"][name][:, present] for name in ("head.weight", "head.bias")}
        state["weights_"] = state["weights_"] | heads
        return
    for name in ("raw_coef_", "raw_intercept_", "_prior"):
        rows = state[name][present]
        state[name] = np.diff(rows, axis=0) if len(present) == 2 else rows


def _add_calibration(state: State) -> None:
    """Give the same answers as before: for any script, and for users without text too."""
    state["scripts_"] = None
    if "estimators_" in state:
        state["prior_"] = None
        return
    scale, cutoff = state.pop("_adjustment", (1.0, 0.0))
    calibration = Calibration.fixed(None, scale, cutoff)
    if "_typical_size" in state:
        prior, typical = state.pop("_prior"), np.array([state.pop("_typical_size")])
        calibration = replace(calibration, evidence=typical, offset=prior, prior=prior)
        state["raw_intercept_"] = state["raw_intercept_"] - prior
        state["evidence_unit_"] = "characters"
    elif "raw_coef_" in state:
        state["raw_coef_"] = state["raw_coef_"] / scale
        state["raw_intercept_"] = state["raw_intercept_"] / scale + cutoff
    state["calibration_"] = calibration
