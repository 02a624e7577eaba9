"""A new neural method: Transformer-MD with max pooling in place of dimension attention."""

from collections.abc import Callable

import torch
from sklearn.model_selection import cross_val_score

from mbtikit import TransformerMDClassifier
from mbtikit.base import parameters
from mbtikit.datasets import make_users
from mbtikit.inspection import explain


class MaxPooling(torch.nn.Module):
    """Turns a user's (tokens, width) states into one vector. Its weights are trained and saved."""

    def __init__(self, width):
        super().__init__()
        self.project = torch.nn.Linear(width, width)

    def forward(self, states):
        return (states + self.project(states).relu()).amax(dim=0)


@parameters
class MaxPooledTransformerMD(TransformerMDClassifier):
    pooling: Callable = MaxPooling
    max_epochs: int = 1


if __name__ == "__main__":
    X, y = make_users(60, n_posts=4, signal=0.3, random_state=0)
    model = MaxPooledTransformerMD()
    print(cross_val_score(model, X, y, cv=2))
    print(explain(model.fit(X, y), X[0]))
