"""The survey's comparison and ablation: accuracy on single posts, with users kept apart.

    python -m benchmarks.survey forum.csv.gz

It needs nltk's data.
"""

import argparse
import functools

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from benchmarks.common import folds, header, row, take
from mbtikit import TRAITS, MultiTraitWrapper, PostVectorizer, recipes
from mbtikit._labels import poles_of
from mbtikit.datasets import load_users, split_posts

NO_PREPROCESSING = PostVectorizer(
    token_pattern=r"\S+", lowercase=False, max_words=50_000, weighting="count", mask=None
)
# As in the survey, each row also lacks what the rows above it lack.
ABLATION = {
    "full system": {},
    "no tuned rate or lambda": {"schedule": "constant", "alpha": 0.0},
    "no limit B on words": {"vectorizer__max_words": None},
    "no equalised classes": {"equalize": False},
    "no preprocessing": {"vectorizer": NO_PREPROCESSING, "vectorizer__max_words": None},
}


def cache_tags():
    """Tagging dominates the run, and gives the same answer for a post in every row."""
    from mbtikit.text import _vectorizer

    tag = functools.cache(lambda post, tag=_vectorizer.part_of_speech_tags: tag(list(post)))
    _vectorizer.part_of_speech_tags = lambda words: tag(tuple(words))


def accuracies(labels, predicted):
    right = poles_of(labels) == poles_of(predicted)
    return [f"{100 * share:.1f}" for share in (right.all(axis=1).mean(), *right.mean(axis=0))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    X, y = load_users(parser.parse_args().file, return_X_y=True)
    (posts, labels, groups), (test_posts, test_labels, _) = (
        split_posts(take(X, rows), y[rows]) for rows in folds(y)[0]
    )
    cache_tags()
    header("method", "mask", "type", *TRAITS)
    for name, dummy in {
        "type": DummyClassifier(),
        "letters": MultiTraitWrapper(DummyClassifier()),
    }.items():
        predicted = dummy.fit(posts, labels).predict(test_posts)
        row(f"majority {name}", "", *accuracies(test_labels, predicted))
    for mask in ("types", None):
        for recipe in (recipes.softmax, recipes.naive_bayes, recipes.regularized_svm):
            predicted = recipe(mask=mask).fit(posts, labels, groups=groups).predict(test_posts)
            row(recipe.__name__, mask, *accuracies(test_labels, predicted))

    header("E/I SVM", "mask", "accuracy", "balanced accuracy")
    letters, test_letters = labels.astype("U1"), test_labels.astype("U1")
    for mask in ("types", None):
        model = recipes.regularized_svm(mask=mask).estimator
        for name, change in ABLATION.items():
            model = clone(model).set_params(**change)
            right = model.fit(posts, letters, groups=groups).predict(test_posts) == test_letters
            balanced = np.mean([right[test_letters == letter].mean() for letter in "EI"])
            row(name, mask, f"{100 * right.mean():.1f}", f"{100 * balanced:.1f}")


if __name__ == "__main__":
    main()
