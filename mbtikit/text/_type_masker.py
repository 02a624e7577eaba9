from __future__ import annotations

from mbtikit._core.estimator import public
from mbtikit.text._base import TextRewriter


@public
class TypeMasker(TextRewriter):
    """Remove the words with which people name their type.

    mbtikit's estimators mask by themselves. Put this transformer before other text steps,
    such as `TfidfVectorizer`: its output is one string for each user.

    Parameters
    ----------
    mask : {"types", "jargon"} or None, default="types"
        "types" removes every word that holds one of the 16 codes, in any case, with wildcards
        or suffixes, and inside hashtags, handles and URLs. "jargon" also removes functions (Ni),
        temperaments (NT) and introvert/extravert. None removes nothing.

    Examples
    --------
    >>> from mbtikit import TypeMasker
    >>> TypeMasker().fit_transform([["xNTPs argue", "I like rain #infplife"]])
    ['argue ||| I like rain #']
    """

    def __init__(self, *, mask: str | None = "types") -> None:
        self.mask = mask
