"""scikit-learn's base classes, as mypy should see them.

scikit-learn has no types, and mypy lets any attribute of an untyped class's subclass pass.
"""

# ruff: noqa: F401
from collections.abc import Callable
from typing import Any, Self

MYPY = False  # mypy takes this name to be True; other checkers read scikit-learn's source

if MYPY:

    class BaseEstimator:
        get_params: Callable[..., dict[str, Any]]
        set_fit_request: Callable[..., Self]
        set_partial_fit_request: Callable[..., Self]
        set_score_request: Callable[..., Self]

        def set_params(self, **params: Any) -> Self: ...
        def __sklearn_tags__(self) -> Any: ...

    class CallbackSupportMixin:
        get_metadata_routing: Callable[[], Any]
        set_callbacks: Callable[..., Self]

    class TransformerMixin:
        def fit_transform(self, X: Any, y: Any = None) -> Any: ...
        def set_output(self, *, transform: Any = None) -> Self: ...

    class Bunch(dict[str, Any]): ...

    class ClassifierMixin:
        def __sklearn_tags__(self) -> Any: ...

    class MetaEstimatorMixin: ...

    class RegressorMixin: ...

else:
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        MetaEstimatorMixin,
        RegressorMixin,
        TransformerMixin,
    )
    from sklearn.callback import CallbackSupportMixin
    from sklearn.utils import Bunch
