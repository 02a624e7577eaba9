"""Show what a model learnt, and why it answers as it does: python explanations.py [FILE]."""

import sys

from mbtikit import MBTIClassifier
from mbtikit.datasets import load_users, make_users
from mbtikit.inspection import explain, top_terms

X, y = load_users(sys.argv[1], return_X_y=True) if sys.argv[1:] else make_users(random_state=0)

model = MBTIClassifier().fit(X[1:], y[1:])
print(top_terms(model, n=5).groupby("letter", sort=False).term.agg(", ".join).to_string())
print(f"\nAn unseen {y[0]} user:")
print(explain(model, X[0]))
