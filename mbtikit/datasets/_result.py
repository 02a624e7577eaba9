"""What a loader returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, cast, overload

import numpy as np
import pandas as pd

from mbtikit._core.printing import printable
from mbtikit._core.sklearn_bases import Bunch

type Labels = np.ndarray | pd.DataFrame | None


class LoadedUsers(Bunch):
    """A Bunch of `data`, `target` and `ids`, which shows a summary in place of people's posts."""

    data: list[list[str]]
    target: Any
    ids: list[str]
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        return summary(len(self.ids), sum(map(len, self.data)), self.notes)


class _Loader[**Options](Protocol):
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, *args: Any, return_X_y: Literal[True], **kwargs: Any
    ) -> tuple[list[list[str]], Any]: ...
    @overload
    def __call__(self, *args: Options.args, **kwargs: Options.kwargs) -> LoadedUsers: ...


def loader[**Options](function: Callable[Options, Any]) -> _Loader[Options]:
    """Tell type checkers that the result depends on `return_X_y`."""
    return cast(_Loader[Options], function)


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
