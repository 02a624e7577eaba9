"""Users as token ids: posts chosen and ordered, cut into windows, and grouped into bags.

A *window* is a post, or a part of a long one. A *bag* is the windows of one user that the
network reads together; a very prolific user has several, which keeps the cost linear.
"""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, TypedDict

import numpy as np
from tokenizers import Tokenizer

from mbtikit._core import rules
from mbtikit._core.ragged import offsets_of, owners_of, ranges
from mbtikit._core.users import Users

MOST_WINDOWS_PER_BAG = 128
type WindowLength = Annotated[int, rules.integer(3)]

# Takes posts; returns all their token ids, end to end, and each post's count.
Tokenize = Callable[[list[str]], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Corpus:
    """User ``u`` owns windows ``user_offsets[u]:user_offsets[u + 1]``, at least one."""

    token_ids: np.ndarray
    window_offsets: np.ndarray
    user_offsets: np.ndarray
    windows_per_post: np.ndarray

    def __len__(self) -> int:
        return len(self.user_offsets) - 1

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.window_offsets)

    def windows(self, user: int) -> np.ndarray:
        return np.arange(self.user_offsets[user], self.user_offsets[user + 1])

    def bags(self, user: int) -> list[np.ndarray]:
        windows = self.windows(user)
        return np.array_split(windows, -(-len(windows) // MOST_WINDOWS_PER_BAG))

    def sample(self, user: int, most: int | None, rng: np.random.Generator) -> np.ndarray:
        """Return one bag of at most `most` random windows, in their stored order."""
        windows = self.windows(user)
        size = min(most or MOST_WINDOWS_PER_BAG, MOST_WINDOWS_PER_BAG)
        return windows if len(windows) <= size else np.sort(rng.choice(windows, size, False))

    def distinct_tokens(self) -> np.ndarray:
        """Count each user's different tokens, so that all unknown words count as one."""
        owners = owners_of(np.diff(self.window_offsets[self.user_offsets]))
        n_ids = int(self.token_ids.max()) + 1
        return np.bincount(np.unique(owners * n_ids + self.token_ids) // n_ids)


def select_posts(users: Users, max_posts: int | None, *, keep_order: bool) -> Users:
    """Keep `max_posts` a user: the first, or else by a hash, so that order has no effect."""
    return Users.from_lists(
        [
            (posts if keep_order else sorted(posts, key=_digest))[:max_posts] or [""]
            for posts in users
        ]
    )


def _digest(post: str) -> bytes:
    return hashlib.blake2b(post.encode(), digest_size=8).digest()


def build_corpus(
    users: Users,
    tokenize: Tokenize,
    *,
    prefix: list[int],
    suffix: list[int],
    max_length: int,
    truncate: bool,
) -> Corpus:
    """Tokenise posts into windows of at most `max_length`, `prefix` and `suffix` included."""
    room = max_length - len(prefix) - len(suffix)
    ids, lengths, windows_per_post = [], [], []
    for chunk in users.chunks(1_000_000):
        tokens, counts = tokenize(chunk.posts.to_pylist())
        if truncate:
            starts, counts = offsets_of(counts)[:-1], np.minimum(counts, room)
            tokens = tokens[ranges(starts, counts)]
        parts = np.maximum(-(-counts // room), 1)
        # Even windows: a post of 70 tokens becomes 35 + 35, not 68 + 2.
        size, spare = np.divmod(counts, parts)
        part = ranges(np.zeros_like(parts), parts)
        sizes = np.repeat(size, parts) + (part < np.repeat(spare, parts))
        offsets = offsets_of(sizes + len(prefix) + len(suffix))
        framed = np.empty(offsets[-1], np.int32)
        framed[ranges(offsets[:-1] + len(prefix), sizes)] = tokens
        framed[offsets[:-1, None] + np.arange(len(prefix))] = prefix
        framed[offsets[1:, None] + np.arange(-len(suffix), 0)] = suffix
        ids.append(framed)
        lengths.append(np.diff(offsets))
        windows_per_post.append(parts)
    parts = np.concatenate(windows_per_post)
    window_offsets = offsets_of(np.concatenate(lengths))
    return Corpus(np.concatenate(ids), window_offsets, offsets_of(parts)[users.offsets], parts)


@functools.lru_cache(maxsize=4)
def subword_tokenizer(serialized: str) -> Tokenize:
    """Return the `Tokenize` of a Hugging Face tokeniser's JSON."""
    tokenizer = Tokenizer.from_str(serialized)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # A post that says "[SEP]" is text, not a separator.
    tokenizer.encode_special_tokens = True

    def tokenize(posts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        ids = [post.ids for post in tokenizer.encode_batch_fast(posts, add_special_tokens=False)]
        return np.fromiter(chain.from_iterable(ids), np.int32), np.fromiter(map(len, ids), np.int64)

    return tokenize


class Backbone(TypedDict, total=False):
    """A pretrained model and its tokeniser, but for the weights, as an estimator saves them."""

    family: str
    layers: int
    width: int
    max_length: int | None
    tokenizer: str
    #: The special tokens around every window.
    prefix: list[int]
    suffix: list[int]
    # A model from format 1 lacks these three.
    config: str
    tokenizer_options: dict[str, Any]
    #: Stands for an empty post, where the tokeniser adds no special token.
    blank: int
    # The packed families' own.
    heads: int
    activation: str
    norm_epsilon: float
    #: XLNet's limit on relative distances.
    max_distance: int | None
    #: For each of ModernBERT's layers, the base of its rotation, and any limit on how far it sees.
    rotary_bases: list[float]
    reaches: list[int | None]
    #: A stock model's module that lists its layers; None if they share weights, and count as one.
    layer_list: str | None
    is_causal: bool
    ignores_padding: bool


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
