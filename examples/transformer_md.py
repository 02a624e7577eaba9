"""Train Transformer-MD and look inside it: python transformer_md.py [FILE].

A real file takes tens of minutes on a CPU.
"""

import sys

import pandas as pd
from sklearn.model_selection import train_test_split

from mbtikit import TransformerMDClassifier
from mbtikit.datasets import load_users, make_users

X, y = (
    load_users(sys.argv[1], return_X_y=True)
    if sys.argv[1:]
    else make_users(40, n_posts=4, random_state=0)
)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = TransformerMDClassifier().fit(X_train, y_train)
print(pd.DataFrame(model.history_).round(3).to_string(index=False))
print(f"Macro-F1 on unseen users: {model.score(X_test, y_test):.3f}")

print("One user's posts, and each trait's attention to them:")
print(model.post_attention(X_test[:1])[0].round(3))
