"""The ready model's card: python -m benchmarks.ready_model FORUM REDDIT MORE_REDDIT.

Each of four folds trains as the shipped model was trained, with all of an author's posts on one
side. The tested users' posts are left as they were written.
"""

import sys
from collections import defaultdict

import numpy as np
from scipy.special import expit

from benchmarks.common import folds, header, row, trait_scores
from benchmarks.ready_training import Authors, train
from mbtikit import TRAITS, MBTIClassifier
from mbtikit._core.mbti import letters_of, poles_of

POSTS = (1, 5, 15)


def main(*paths):
    authors = Authors.load(*paths)
    sites = {"forum": np.flatnonzero(authors.on_forum), "Reddit": np.flatnonzero(~authors.on_forum)}
    splits = {
        site: [(rows[train], rows[test]) for train, test in folds(authors.types[rows])]
        for site, rows in sites.items()
    }
    found, rng = defaultdict(list), np.random.default_rng(0)
    for fold in zip(*splits.values(), strict=True):
        ready = train(authors.take(np.concatenate([training for training, _ in fold])))
        alone = [MBTIClassifier().fit(*authors.take(training)[:2]) for training, _ in fold]
        for site, (_, test), own, other in zip(sites, fold, alone, alone[::-1], strict=True):
            tested = authors.take(test)
            usual = tested.first_files()
            shuffled = [[posts[i] for i in rng.permutation(len(posts))] for posts in usual]
            trials = {("ready", n): (ready, [posts[:n] for posts in shuffled]) for n in POSTS}
            trials["ready", 50] = ready, usual
            if site == "Reddit":
                trials["ready", 100] = ready, tested.posts
            trials["this site's", 50], trials["the other site's", 50] = (own, usual), (other, usual)
            for key, (model, users) in trials.items():
                found[site, *key].append((tested.types, model.assess(users).outputs))
    report(found)


def report(found):
    names = ["mean", "first fold", "letters right", "mean confidence", "whole type right"]
    header("site", "model", "posts", *TRAITS, *names)
    for key, by_fold in found.items():
        truth, log_odds = map(np.concatenate, zip(*by_fold, strict=True))
        said = np.array(list(map("".join, letters_of(log_odds > 0))))
        first, right = len(by_fold[0][0]), poles_of(truth) == (log_odds > 0)
        shares = right.mean(), expit(abs(log_odds)).mean(), right.all(axis=1).mean()
        untuned = trait_scores(truth[:first], said[:first])[-1]
        row(*key, *trait_scores(truth, said), untuned, *(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main(*sys.argv[1:4])
