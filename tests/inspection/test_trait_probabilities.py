import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from mbtikit import TRAITS, TYPES, MBTIClassifier, NaiveBayesClassifier, TraitRegressor, TypeMasker
from mbtikit._core.mbti import poles_of
from mbtikit.datasets import make_users
from mbtikit.inspection import trait_probabilities

X, Y = make_users(240, random_state=0)


def test_a_pipeline_in_a_search_gives_its_last_steps_probabilities():
    pipeline = make_pipeline(TypeMasker(), MBTIClassifier(alpha=1.0))
    search = GridSearchCV(pipeline, {"mbticlassifier__alpha": [1.0]}, cv=KFold(2)).fit(X, Y)
    found = trait_probabilities(search, pd.Series(X[:3], list("cab")))
    assert (found.index.tolist(), found.columns.tolist()) == (list("cab"), list(TRAITS))
    np.testing.assert_allclose(found, search.best_estimator_[-1].predict_trait_proba(X[:3]))


@pytest.mark.parametrize("as_ranks", [False, True])
def test_a_vote_sums_its_types_by_letter(as_ranks):
    y = np.resize(TYPES, len(X))
    members = [("ours", MBTIClassifier(types=TYPES)), ("bayes", NaiveBayesClassifier())]
    vote = VotingClassifier(members, voting="soft")
    vote.fit(X, np.searchsorted(TYPES, y) if as_ranks else y)
    expected = vote.predict_proba(X[:5]) @ poles_of(TYPES)
    np.testing.assert_allclose(trait_probabilities(vote, X[:5]), expected)


def test_a_tables_columns_name_the_traits():
    table = pd.DataFrame(poles_of(Y)[:, 2:], columns=["logical", "tidy"])
    found = trait_probabilities(MBTIClassifier().fit(X, table), X)
    assert ((found > 0.5) == table).mean().min() > 0.9


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (TraitRegressor(), np.arange(240.0), "no probabilities"),
        (VotingClassifier([("only", NaiveBayesClassifier())]), Y, "voting='soft'"),
        (MBTIClassifier(), ["a", "b"] * 120, "neither MBTI types"),
    ],
)
def test_refuses_a_model_without_any(model, y, message):
    with pytest.raises(ValueError, match=message):
        trait_probabilities(model.fit(X, y), X)
