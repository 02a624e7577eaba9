"""Let several vectorizers share the work of splitting the same users into words."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from mbtikit._core.users import Users
from mbtikit.text._counting.ngrams import Counts
from mbtikit.text._counting.tokens import Tokens


class Chunk(NamedTuple):
    """Some users' words, and their counts that do not depend on the vocabulary of words."""

    words: Tokens
    extras: list[Counts]


@dataclass(frozen=True)
class TokenizedOnce(Users):
    """Masked users that consecutive vectorizers split only once, if they split alike."""

    _latest: dict[Hashable, list[Chunk]] = field(default_factory=dict)

    @classmethod
    def of(cls, users: Users) -> TokenizedOnce:
        return cls(users.posts, users.offsets)

    def tokenized(self, settings: Hashable, chunks: Iterator[Chunk]) -> list[Chunk]:
        """Return the lazy `chunks`, or those that equal `settings` gave last time."""
        if settings not in self._latest:
            self._latest.clear()
            self._latest[settings] = list(chunks)
        return self._latest[settings]
