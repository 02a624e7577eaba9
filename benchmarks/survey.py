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
from mbtikit._core.mbti import poles_of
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


def compare(methods, train, test, **overrides):
    posts, labels, groups = train
    for mask in ("types", None):
        for recipe in methods:
            model = recipe(mask=mask, **overrides).fit(posts, labels, groups=groups)
            row(recipe.__name__, mask, *accuracies(test[1], model.predict(test[0])))


def classical(train, test, args):
    for name, dummy in {
        "type": DummyClassifier(),
        "letters": MultiTraitWrapper(DummyClassifier()),
    }.items():
        row(f"majority {name}", "", *accuracies(test[1], dummy.fit(*train[:2]).predict(test[0])))
    compare([recipes.softmax, recipes.naive_bayes, recipes.regularized_svm], train, test)


def neural(recipe, train, test, args):
    sizes = {"embedding_size": args.size, "hidden_size": args.size, "n_layers": args.layers}
    schedule = {"max_epochs": args.epochs, "learning_rate": args.rate}
    compare([recipe], train, test, **sizes, **schedule, verbose=0)


def ablation(train, test, args):
    header("E/I SVM", "mask", "accuracy", "balanced accuracy")
    letters, test_letters = train[1].astype("U1"), test[1].astype("U1")
    for mask in ("types", None):
        model = recipes.regularized_svm(mask=mask).estimator
        for name, change in ABLATION.items():
            model = clone(model).set_params(**change).fit(train[0], letters, groups=train[2])
            right = model.predict(test[0]) == test_letters
            balanced = np.mean([right[test_letters == letter].mean() for letter in "EI"])
            row(name, mask, f"{100 * right.mean():.1f}", f"{100 * balanced:.1f}")


def main():
    published = recipes.lstm_16()
    lstms = {r.__name__: functools.partial(neural, r) for r in (recipes.lstm_16, recipes.lstm)}
    parts = {"classical": classical, **lstms, "ablation": ablation}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--size", type=int, default=published.hidden_size)
    parser.add_argument("--layers", type=int, default=published.n_layers)
    parser.add_argument("--epochs", type=int, default=published.max_epochs)
    parser.add_argument("--rate", type=float, default=published.learning_rate)
    args = parser.parse_args()
    X, y = load_users(args.file, return_X_y=True)
    train, test = (split_posts(take(X, rows), y[rows]) for rows in folds(y)[0])
    cache_tags()
    header("method", "mask", "type", *TRAITS)
    for name in args.only:
        parts[name](train, test, args)


if __name__ == "__main__":
    main()
