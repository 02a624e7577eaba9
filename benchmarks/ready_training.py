"""Train the ready model: python -m benchmarks.ready_training FORUM REDDIT MORE_REDDIT.

It overwrites the file that ships in the package, so run it rarely. docs/ready-model.md gives the
reasons for its rules.
"""

import re
import sys
from collections import Counter
from functools import partial
from itertools import chain
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import mbtikit
from mbtikit._core.mbti import poles_of
from mbtikit._core.saving import READY_FILE
from mbtikit._core.users import check_users
from mbtikit.classical._ridge_fit import Blocks, RidgeFeatures, fit_features
from mbtikit.datasets import load_users
from mbtikit.text._counting.vocabulary import entries_of, lexicon_of
from mbtikit.text._seen_users import hashes_of

FEWEST_AUTHORS = 20
FEWEST_AUTHORS_OF_A_NICKNAME = 5
# The forum has a third of the authors, so a term of which it has more than this is its own.
MOST_FORUM_SHARE = 0.85

_ADDRESSES = re.compile(
    r"(?i)://|www|https?\b|@\w|(?<![a-z0-9])[ur]\\?/\w|\w\.(?:com|org|net|edu|gov|gif|jpe?g|png)\b"
    r"|\w\.[a-z]{2,4}/|\]\(|\bv=|giphy|imgur|youtube|emote\|"
)
_WORD = re.compile(r"\w+")


class Authors(NamedTuple):
    """Each author's posts from every file, their type, and whether they are the forum's."""

    posts: list[list[str]]
    types: np.ndarray
    on_forum: np.ndarray
    #: How many of those posts come from the author's first file.
    n_first: np.ndarray

    @classmethod
    def load(cls, forum_path, reddit_path, more_path):
        forum, reddit, more = map(load_users, (forum_path, reddit_path, more_path))
        later = dict(zip(more.ids, more.data, strict=True))
        pairs = zip(reddit.ids, reddit.data, strict=True)
        posts = [*forum.data, *(first + later.get(author, []) for author, first in pairs)]
        return cls(
            posts,
            np.concatenate([forum.target, reddit.target]),
            np.arange(len(posts)) < len(forum.data),
            np.array(list(map(len, chain(forum.data, reddit.data)))),
        )

    def take(self, rows):
        return Authors([self.posts[row] for row in rows], *(part[rows] for part in self[1:]))

    def first_files(self):
        return [posts[:n] for posts, n in zip(self.posts, self.n_first, strict=True)]

    def later_files(self):
        return [posts[n:] for posts, n in zip(self.posts, self.n_first, strict=True)]


def without_addresses(post):
    """Remove each stretch between spaces that holds a link, an e-mail address or a handle."""
    if not _ADDRESSES.search(post):
        return post
    return " ".join(word for word in post.split() if not _ADDRESSES.search(word))


def forum_words(authors):
    """Return the words that several write on the forum, and next to no one on Reddit.

    Among them are the names by which members call each other, with no @.
    """
    on_forum, on_reddit = Counter(), Counter()
    for posts, is_member in zip(authors.posts, authors.on_forum, strict=True):
        (on_forum if is_member else on_reddit).update(set(_WORD.findall(" ".join(posts).lower())))
    return {
        word
        for word, n in on_forum.items()
        if n >= FEWEST_AUTHORS_OF_A_NICKNAME and n > MOST_FORUM_SHARE * (n + on_reddit[word])
    }


def without_words(post, words):
    if words.isdisjoint(_WORD.findall(post.lower())):
        return post
    return _WORD.sub(lambda word: " " if word[0].lower() in words else word[0], post)


def common_terms_only(authors, names, users, *options):
    """As `fit_features`, but only terms that many wrote, not on the forum alone, and no `names`."""
    vectorizers, blocks, gains = fit_features(users, *options)
    # Removing a word joins its neighbours in a pair that no one wrote.
    as_written = Blocks.of(vectorizers, vectorizers[0].read(authors.posts)).matrices
    for vectorizer, block, written in zip(vectorizers, blocks, as_written, strict=True):
        writers = np.minimum(block.count_nonzero(axis=0), written.count_nonzero(axis=0))
        is_shared = block[authors.on_forum].count_nonzero(axis=0) <= MOST_FORUM_SHARE * writers
        terms = vectorizer.get_feature_names_out()
        is_name = np.array([term.strip() in names for term in terms])
        kept = np.flatnonzero((writers >= FEWEST_AUTHORS) & is_shared & ~is_name)
        vectorizer.terms_ = lexicon_of(entries_of(vectorizer.terms_).take(kept))
        vectorizer.idf_ = vectorizer.idf_[kept]
        vectorizer.min_df = vectorizer.settings_["min_df"] = FEWEST_AUTHORS
    return RidgeFeatures(vectorizers, Blocks.of(vectorizers, users).matrices, gains)


def site_weights(authors):
    """Give both sites the same share of each letter, so that a site's style predicts nothing."""
    poles, weights = poles_of(authors.types), np.ones(len(authors.types))
    for site in (authors.on_forum, ~authors.on_forum):
        wanted, found = poles.mean(axis=0), poles[site].mean(axis=0)
        weights[site] = np.where(poles[site], wanted / found, (1 - wanted) / (1 - found)).prod(1)
    return weights


def train(authors):
    names = forum_words(authors) | {"com"}
    # These leave the text itself, so that no piece of them is learned either.
    cleaned = [
        [without_words(without_addresses(post), names) for post in posts] for posts in authors.posts
    ]
    with patch("mbtikit.classical._mbti.fit_features", partial(common_terms_only, authors, names)):
        model = mbtikit.MBTIClassifier().fit(cleaned, authors.types, site_weights(authors))
    # People will bring the posts as they are, and one Reddit file without the other.
    files = check_users([*authors.first_files(), *filter(None, authors.later_files())])
    model.user_hashes_ = np.unique(hashes_of(files), axis=0)
    # Eight bits of precision change no answer that matters, and the zeros after them compress well.
    digits, exponents = np.frexp(model.raw_coef_)
    model.raw_coef_ = np.ldexp(np.round(256 * digits) / 256, exponents)
    return model


if __name__ == "__main__":
    ready = train(Authors.load(*sys.argv[1:4]))
    mbtikit.save(ready, READY_FILE, compress=True)
    print(f"{ready.coef_.shape[1]:,} terms in {READY_FILE.stat().st_size:,} bytes")
