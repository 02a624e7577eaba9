"""Bring the state of a model saved in an earlier format up to today's."""

from __future__ import annotations

import inspect
from typing import Any

State = dict[str, Any]

_RENAMED_IN_FORMAT_2 = {
    "_fingerprint": "fingerprint_",
    "_known_words": "known_words_",
    "_table": "word_vectors_",
    "_terms": "terms_",
    "_vocabulary": "vocabulary_",
}


def upgraded(cls: type, state: State, version: int) -> State:
    """Return the state of an instance of `cls` as today's format holds it."""
    return _from_format_1(cls, state) if version == 1 else state


def _from_format_1(cls: type, old: State) -> State:
    defaults = {name: each.default for name, each in inspect.signature(cls).parameters.items()}
    return defaults | {_RENAMED_IN_FORMAT_2.get(name, name): value for name, value in old.items()}
