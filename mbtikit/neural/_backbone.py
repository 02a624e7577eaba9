"""A pretrained model as plain data, which is saved beside its arrays."""

from typing import Any, NotRequired, TypedDict

import numpy as np

from mbtikit._core import rules
from mbtikit._core.ragged import offsets_of
from mbtikit._core.users import Users
from mbtikit.neural._corpus import Corpus, build_corpus, subword_tokenizer


class Backbone(TypedDict):
    """What every kind of encoder records. Each kind adds the keys that it alone reads."""

    family: str
    layers: int
    width: int
    max_length: int | None
    tokenizer: str
    #: The special tokens around every window.
    prefix: list[int]
    suffix: list[int]
    # A model from format 1 lacks the rest.
    config: NotRequired[str]
    tokenizer_options: NotRequired[dict[str, Any]]
    #: Stands for an empty post, where the tokeniser adds no special token.
    blank: NotRequired[int]


def require_at_most(name: str, value: int, most: int | None) -> None:
    if most is not None and value > most:
        raise ValueError(f"{name} can be at most {most} with this model_name; got {value}.")


def subword_corpus(users: Users, backbone: Backbone, max_length: int, truncate: bool) -> Corpus:
    require_at_most("max_length", max_length, backbone["max_length"])
    framing = len(backbone["prefix"]) + len(backbone["suffix"])
    rules.integer(framing + 1).check("max_length", max_length)

    def tokenize(posts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        ids, counts = subword_tokenizer(backbone["tokenizer"])(posts)
        if framing:
            return ids, counts
        empty = offsets_of(counts)[:-1][counts == 0]
        return np.insert(ids, empty, backbone["blank"]), np.maximum(counts, 1)

    return build_corpus(
        users,
        tokenize,
        prefix=backbone["prefix"],
        suffix=backbone["suffix"],
        max_length=max_length,
        truncate=truncate,
    )
