"""Tune an SVM, and score it on users whom the search never saw: python grid_search.py [FILE]."""

import sys

from sklearn.model_selection import GridSearchCV, KFold, train_test_split

from mbtikit import MultiTraitWrapper, PostVectorizer, TfidfSVMClassifier
from mbtikit.datasets import load_users, make_users
from mbtikit.metrics import trait_report

X, y = load_users(sys.argv[1], return_X_y=True) if sys.argv[1:] else make_users(random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = MultiTraitWrapper(TfidfSVMClassifier(vectorizer=PostVectorizer(min_df=3)))
grid = {"estimator__C": [0.1, 1], "estimator__vectorizer__ngram_range": [(1, 1), (1, 2)]}
search = GridSearchCV(model, grid, cv=KFold(3)).fit(X_train, y_train)

print(search.best_params_)
print(trait_report(y_test, search.predict(X_test)).round(3).to_string())
