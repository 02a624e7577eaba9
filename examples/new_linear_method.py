"""A new linear method: each class's centroid, as in Rocchio's classifier."""

import numpy as np

from mbtikit import MultiTraitWrapper, PostVectorizer
from mbtikit.base import LinearClassifier, LinearHead, parameters
from mbtikit.datasets import make_users
from mbtikit.evaluation import compare
from mbtikit.inspection import explain


@parameters
class CentroidClassifier(LinearClassifier):
    """Masking, class weights, inner folds, calibration and saving come from the base."""

    vectorizer: PostVectorizer | None = None
    unit_length: bool = True

    def solve(self, features, labels, weights, rng):
        members = (labels[:, None] == np.unique(labels)) * weights[:, None]
        centroids = (features.T @ (members / members.sum(axis=0))).T
        if self.unit_length:
            centroids /= np.linalg.norm(centroids, axis=1, keepdims=True).clip(1e-12)
        # Two classes share one row, which is positive for the second.
        coef = np.diff(centroids, axis=0) if len(centroids) == 2 else centroids
        return LinearHead(coef, np.zeros(len(coef)))


if __name__ == "__main__":
    X, y = make_users(random_state=0)
    model = MultiTraitWrapper(CentroidClassifier())
    print(compare({"centroids": model}, X, y))
    print(explain(model.fit(X, y), X[0]))
