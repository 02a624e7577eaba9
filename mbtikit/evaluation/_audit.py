from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

from mbtikit._core import rules
from mbtikit._core.mbti import letters_of
from mbtikit._core.messages import printable
from mbtikit._core.ragged import join
from mbtikit._core.rows import require_one_each
from mbtikit._core.rules import RandomState
from mbtikit._core.scoring import are_scores
from mbtikit._core.target import Target
from mbtikit._core.users import Users, UsersLike, check_users
from mbtikit.classical._svm import TfidfSVMClassifier
from mbtikit.classical._trait_regressor import TraitRegressor
from mbtikit.evaluation._compare import compare
from mbtikit.evaluation._duplicates import neighbours, same_text, shared_posts
from mbtikit.meta._multitrait import MultiTraitWrapper
from mbtikit.text._masking import MASK, Mask, read_users, widest
from mbtikit.text._vectorizer import PostVectorizer

_MOST_TOKENS, _SHOWN_TOKENS = 50, 8
# A word with at least this `certainty` is a name for the answer, not a habit of writing.
_GIVES_AWAY = 0.5
_FALSE_ALARM_RATE = 0.05
_FEWEST_WRITERS = 5


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """What `audit` found. Print it for a summary.

    Attributes
    ----------
    n_users : int
        Number of users.
    n_naming_own_type : int or None
        Users whose text holds their own code; None if the labels are not types.
    scores : Series
        A TF-IDF SVM's cross-validated `score`, or for continuous scores `TraitRegressor`'s:
        "unmasked"; "masked"; "masked, no telltales", without the `tokens` whose `certainty` is
        at least 0.5; and "masked, grouped", which keeps `groups` together instead. A fall from
        "masked" to either of the last two is a leak that is still open.
    tokens : DataFrame
        Words that still point to an answer after masking, beyond chance, strongest first: the
        `token`, `trait`, `answer`, how many `users` write it, the `share` of those with that
        answer, the `base_rate` among all users, and the `certainty`: how much of the way from
        that rate to 1 the share has come. Continuous scores are "low" or "high" by their mean.
    skew : Series
        Share of the users with each letter or label.
    duplicates : DataFrame
        Linked pairs of rows: `first`, `second`, their `shared_posts`, and the `similarity` of
        their rare terms if that links them.
    groups : ndarray of shape (n_users,)
        The same number for linked rows. Pass it to `compare`.
    neighbour_agreement : Series
        How often a user has the label of the most similar user ("observed"), and of a random
        one ("chance"). Nearly 1 means that the rows are probably not separate people.
    """

    n_users: int
    n_naming_own_type: int | None
    scores: pd.Series
    tokens: pd.DataFrame
    skew: pd.Series
    duplicates: pd.DataFrame
    groups: np.ndarray
    neighbour_agreement: pd.Series

    def __repr__(self) -> str:
        def listed(values: pd.Series, form: str, between: str = ", ") -> str:
            return between.join(f"{name} {value:{form}}" for name, value in values.items())

        linked = (np.bincount(self.groups)[self.groups] > 1).sum()
        tokens = [
            f"{row.token} ({row.answer} in {row.share:.0%} of {row.users})"
            for row in self.tokens.head(_SHOWN_TOKENS).itertuples()
        ]
        lines = {"Users": str(self.n_users)}
        if (naming := self.n_naming_own_type) is not None:
            lines["Name their own type"] = f"{naming} ({naming / self.n_users:.0%})"
        lines |= {
            str(self.scores.name): listed(self.scores, ".3f", "; "),
            "Telltale tokens": ", ".join(tokens) or "none",
            "Class shares": listed(self.skew, ".0%"),
            "Duplicates": f"{linked} users, in {len(self.duplicates)} linked pairs",
            "Label of the nearest user": listed(self.neighbour_agreement, ".0%"),
        }
        return "\n".join(f"{name + ':':27}{printable(value)}" for name, value in lines.items())


def audit(
    X: UsersLike,
    y: ArrayLike,
    *,
    mask: Mask = "types",
    cv: int = 5,
    random_state: RandomState = 0,
) -> Audit:
    """Look for what would inflate a score: leaked labels, skew and duplicate users.

    Parameters
    ----------
    X : sequence of users
        The users.
    y : array-like of shape (n_users,) or (n_users, n_traits)
        Their types, other labels, table of two-class traits, or scores as `trait_report` has them.
    mask : {"types", "jargon"} or list of str, default="types"
        The masking to check; see `TypeMasker`.
    cv : int, default=5
        Number of folds.
    random_state : int, RandomState or None, default=0
        Seed of the folds.

    Examples
    --------
    >>> from mbtikit.datasets import make_users
    >>> X, y = make_users(60, random_state=0)
    >>> found = audit([*X, X[0]], [*y, y[0]])
    >>> found.duplicates[["first", "second"]].to_numpy().tolist()
    [[0, 60]]
    """
    MASK.check("mask", mask)
    if mask is None:
        raise ValueError("mask must name the masking to check; got None.")
    rules.integer(2).check("cv", cv)
    users, given = check_users(X), Target.read_scores(y) if are_scores(y) else Target.read(y)
    target = given.as_classes()
    target.require_two_classes()
    require_one_each("y", target.codes, len(users))
    vectorizer = PostVectorizer(ngram_range=(1, 2), weighting="count", mask=mask)
    counts = vectorizer.fit_masked(vectorizer.read(users))
    terms = vectorizer.get_feature_names_out()
    is_word = np.array([" " not in term for term in terms])
    tokens = _telltale_tokens(counts[:, is_word], terms[is_word], target)
    nearest, alike = neighbours(counts)
    alike, shared = alike.maximum(same_text(users)), shared_posts(users)
    links = alike + shared
    pairs = list(zip(*links.nonzero(), strict=True))
    n_groups, groups = connected_components(links, directed=False)

    def score(mask: Mask, groups: np.ndarray | None = None) -> float:
        model = (TraitRegressor if given.kind == "scores" else TfidfSVMClassifier)(mask=None)
        models = {"model": MultiTraitWrapper(model) if given.has_traits else model}
        read = read_users(users, mask)  # once, not in every fold
        table: pd.DataFrame = compare(
            models, read, y, cv=cv, groups=groups, random_state=random_state, verbose=0
        )
        return table.loc["model"].iloc[0]

    unmasked, masked = score(None), score(mask)
    names = tokens.token[tokens.certainty >= _GIVES_AWAY].unique().tolist()
    grouped = masked
    if n_groups < len(users):
        grouped = score(mask, groups) if n_groups >= cv else np.nan
    scores = {
        "unmasked": unmasked,
        "masked": masked,
        "masked, no telltales": score(widest(mask, names)) if names else masked,
        "masked, grouped": grouped,
    }
    agree = pd.Series((target.codes == target.codes[nearest])[nearest >= 0], dtype=float)
    chance = np.square(np.bincount(target.codes) / len(users)).sum()
    skew = {
        f"{trait} {answer}" if target.kind == "table" else answer: has_it.mean()
        for trait, answer, has_it in _answers(target)
    }
    return Audit(
        n_users=len(users),
        n_naming_own_type=_naming_own_type(users, target),
        scores=pd.Series(scores, name="R²" if given.kind == "scores" else "Macro-F1"),
        tokens=tokens.head(_MOST_TOKENS),
        skew=pd.Series(skew),
        duplicates=pd.DataFrame(
            [(*pair, shared[pair], alike[pair] or np.nan) for pair in pairs],
            columns=["first", "second", "shared_posts", "similarity"],
        ),
        groups=groups,
        neighbour_agreement=pd.Series({"observed": agree.mean(), "chance": chance}),
    )


def _answers(target: Target) -> list[tuple[str, object, np.ndarray]]:
    """Return each trait and answer, and which users have that answer."""
    return [
        (trait, answer, codes == position)
        for trait, answers, codes in zip(target.names, target.answers, target.matrix.T, strict=True)
        for position, answer in enumerate(answers.tolist())
    ]


def _naming_own_type(users: Users, target: Target) -> int | None:
    if target.kind != "types":
        return None
    # Only codes that masking removes count: the "entp" in "commitmentphobe" names no type.
    readings = read_users(users, None), read_users(users, "types")
    texts = [pc.ascii_upper(join(each.posts, each.offsets, " ")) for each in readings]
    total = 0
    for code, own in enumerate(map("".join, letters_of(target.profiles))):
        counts = (pc.count_substring(text.filter(target.codes == code), own) for text in texts)
        total += pc.greater(*counts).true_count
    return total


def _telltale_tokens(counts: sparse.csr_array, words: np.ndarray, target: Target) -> pd.DataFrame:
    """Return `Audit.tokens`, given (users, words) counts."""
    found = _answers(target)
    if target.kind == "types":
        # A nickname says far more about the whole type than about any one letter.
        found += [("type", c, target.codes == at) for at, c in enumerate(target.classes.tolist())]
    traits, answers, flags = zip(*found, strict=True)
    has_answer = np.column_stack(flags)
    writers, hits = counts.count_nonzero(axis=0), (counts > 0).T @ has_answer.astype(np.int64)
    base_rates = has_answer.mean(axis=0)
    # Fisher's exact test, of only the words with enough writers to pass it.
    word, answer = np.nonzero((hits > writers[:, None] * base_rates) & (hits >= _FEWEST_WRITERS))
    # The test is slow, and many words have the same counts.
    cases, case = np.unique(
        np.c_[hits[word, answer] - 1, has_answer.sum(axis=0)[answer], writers[word]],
        axis=0,
        return_inverse=True,
    )
    p_values = stats.hypergeom.sf(cases[:, 0], len(has_answer), cases[:, 1], cases[:, 2])
    share, base_rate = hits[word, answer] / writers[word], base_rates[answer]
    tokens = pd.DataFrame(
        {
            "token": words[word],
            "trait": np.array(traits)[answer],
            "answer": np.array(answers, object)[answer],
            "users": writers[word],
            "share": share,
            "base_rate": base_rate,
            "certainty": (share - base_rate) / (1 - base_rate),
            "p_value": p_values[case.ravel()],
        }
    )
    n_tests = (writers >= _FEWEST_WRITERS).sum() * len(answers)
    tokens = tokens[tokens.p_value * n_tests < _FALSE_ALARM_RATE]
    tokens = tokens.sort_values(["certainty", "p_value"], ascending=[False, True])
    return tokens.drop(columns="p_value").reset_index(drop=True)
