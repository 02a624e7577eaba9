from mbtikit._core.estimator import public
from mbtikit.text._base import TextRewriter
from mbtikit.text._masking import Mask


@public
class TypeMasker(TextRewriter):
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

    def __init__(self, *, mask: Mask = "types") -> None:
        self.mask = mask
