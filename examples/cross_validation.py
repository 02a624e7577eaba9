"""Audit a data set, then compare models on it: python cross_validation.py [FILE]."""

import sys

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from mbtikit import MBTIClassifier, MultiTraitWrapper
from mbtikit.datasets import load_users, make_users
from mbtikit.evaluation import audit, compare

X, y = load_users(sys.argv[1], return_X_y=True) if sys.argv[1:] else make_users(random_state=0)

found = audit(X, y)
print(found)

models = {
    "recommended": MBTIClassifier(),
    "your own": MultiTraitWrapper(make_pipeline(TfidfVectorizer(), LinearSVC())),
}
table = compare(models, X, y, groups=found.groups)
print(table[["f1", "f1_low", "f1_high", "difference_low", "difference_high"]].round(3))
