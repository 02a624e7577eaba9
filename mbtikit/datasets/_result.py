"""What a loader returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from mbtikit._core.printing import printable

type Labels = np.ndarray | pd.DataFrame | None


class LoadedUsers(Bunch):
    """A Bunch of `data`, `target` and `ids`, which shows a summary in place of people's posts."""

    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        return summary(len(self.ids), sum(map(len, self.data)), self.notes)


@dataclass(frozen=True)
class Reading:
    """Users whose posts come in batches, once, so that they need not all be in memory."""

    ids: list[str]
    target: Labels
    notes: list[str]
    batches: Iterator[list[list[str]]]
    has_authors: bool = False

    def whole(self) -> LoadedUsers:
        data = [posts for batch in self.batches for posts in batch]
        users = LoadedUsers(data=data, target=self.target, ids=self.ids)
        object.__setattr__(users, "notes", self.notes)  # an attribute, not a key
        return users


def summary(n_users: int, n_posts: int, notes: Sequence[str]) -> str:
    counts = f"{n_users:,} user{'s' * (n_users != 1)}, {n_posts:,} post{'s' * (n_posts != 1)}"
    return "; ".join([counts, *(printable(note, 150) for note in notes)])
