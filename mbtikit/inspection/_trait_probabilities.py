import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

from mbtikit._core.mbti import types_hint
from mbtikit._core.target import Target, label_columns
from mbtikit._core.users import UsersLike
from mbtikit.meta._nesting import stated_types, target_of, through, unwrap


def trait_probabilities(model: BaseEstimator, X: UsersLike) -> pd.DataFrame:
    """Return each user's probability for each trait, from any fitted classifier that has some.

    Parameters
    ----------
    model : fitted classifier
        One of types or of a table of traits. It may be a Pipeline, a search, a soft vote, a stack
        or a 16-class model, whose types are summed by letter.
    X : what the model predicts from
        The users.

    Returns
    -------
    probabilities : DataFrame of shape (n_users, n_traits)
        P(E), P(S), P(T) and P(J) under "EI", "SN", "TF" and "JP"; for a table, the probability
        of each column's second sorted class. A pandas X lends its index.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from mbtikit import MBTIClassifier, TypeMasker
    >>> from mbtikit.datasets import make_users
    >>> model = make_pipeline(TypeMasker(), MBTIClassifier()).fit(*make_users(random_state=0))
    >>> trait_probabilities(model, [["quiet library"]]).columns.tolist()
    ['EI', 'SN', 'TF', 'JP']
    """
    steps, predictor = unwrap(model)
    if not (is_classifier(predictor) and hasattr(predictor, "predict_proba")):
        raise ValueError(
            f"This {type(predictor).__name__} gives no probabilities. A vote needs voting='soft', "
            "and a classifier without predict_proba needs CalibratedClassifierCV."
        )
    target = target_of(predictor)
    if not target.has_traits and target.classes.dtype.kind in "iu":
        target = Target.of_columns(label_columns(target.classes), stated_types(predictor))
    if not target.has_traits:
        raise ValueError(
            f"The model's labels, such as {target.classes[:3].tolist()}, are neither MBTI types "
            f"nor a table of traits. Use its predict_proba.{types_hint(target.classes)}"
        )
    given = through(steps, X)
    if getattr(predictor, "per_trait_", False):
        shares = predictor.predict_trait_proba(given)
    else:
        shares = (predictor.predict_proba(given) @ target.profiles).clip(0, 1)
    index = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
    return pd.DataFrame(shares, index, target.names)
