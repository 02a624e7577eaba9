from itertools import chain
from typing import Any

import numpy as np

from mbtikit._core.labels import columns_of
from mbtikit._core.ragged import owners_of
from mbtikit._core.text_or_numbers import take_rows
from mbtikit._core.users import posts_by_user


def split_posts(X: Any, y: Any) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Make each post a user of its own, for the task of predicting from one post.

    Pass `groups` to the splitter and to `fit`. Without it, a model is tested on authors that it
    trained on, and scores too well.

    Parameters
    ----------
    X : sequence of users
        The users.
    y : array-like of shape (n_users,)
        Their labels.

    Returns
    -------
    posts : list of str
        Every post that is not blank.
    labels : ndarray of shape (n_posts,)
        The label of each post's author.
    groups : ndarray of shape (n_posts,)
        The author's position in X.

    Examples
    --------
    >>> split_posts(["a|||b", ["c"]], ["INFP", "ESTJ"])
    (['a', 'b', 'c'], array(['INFP', 'INFP', 'ESTJ'], dtype='<U4'), array([0, 0, 1]))
    """
    users, columns = list(posts_by_user(X)), columns_of(y)
    labels = y if len(columns.values) > 1 else columns.values[0]
    if len(labels) != len(users):
        raise ValueError(f"X has {len(users)} users, but y has {len(labels)} labels.")
    groups = owners_of(np.fromiter(map(len, users), np.int64))
    return list(chain.from_iterable(users)), take_rows(labels, groups), groups
