from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, TransformerTags

from mbtikit._core.estimator import Estimator, fit_method, public
from mbtikit._core.users import Users, UsersLike, check_users
from mbtikit.text._base import Container
from mbtikit.text._masking import Mask, read_users


@public
class TypeMasker(Estimator):
    """Remove the words with which people name their type.

    mbtikit's estimators mask by themselves. Put this transformer before other text steps,
    such as `TfidfVectorizer`: its output is one string for each user.

    Parameters
    ----------
    mask : {"types", "jargon"}, list of str or None, default="types"
        "types" removes every word that holds one of the 16 codes, in any case, with wildcards
        or suffixes, inside hashtags, handles and URLs, and in other scripts (인프피, ИНФП).
        "jargon" also removes functions (Ni), temperaments (NT) and introvert/extravert. A list
        removes its words as well as the types, and jargon too if "jargon" is one of them. None
        removes nothing.

    Examples
    --------
    >>> from mbtikit import TypeMasker
    >>> TypeMasker().fit_transform([["xNTPs argue", "I like rain #infplife"]])
    ['argue ||| I like rain #']
    """

    mask: Mask = "types"

    def _rewrite(self, users: Users) -> Users:
        return users

    @fit_method
    def fit(self, X: UsersLike, y: ArrayLike | None = None) -> Self:
        """Check the parameters and X; there is nothing to learn."""
        check_users(X)
        return self

    def transform(self, X: UsersLike) -> list[str]:
        """Return one string for each user, with ``|||`` between posts."""
        fitted = self._as_fitted()
        fitted._check_params()
        return fitted._rewrite(read_users(X, fitted.mask)).as_strings()

    @fit_method
    def fit_transform(self, X: UsersLike, y: ArrayLike | None = None) -> list[str]:
        """Return ``fit(X).transform(X)``."""
        return self.transform(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the name of the one output, for a Pipeline's sake."""
        return np.array(["posts"], dtype=object)

    def set_output(self, *, transform: Container = None) -> Self:
        """Do nothing: vectorizers would misread a frame, so the output is always a list."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags
