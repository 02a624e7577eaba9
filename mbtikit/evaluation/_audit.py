from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

from mbtikit._core import rules
from mbtikit._core.printing import printable
from mbtikit._core.ragged import join
from mbtikit._core.rows import require_one_each
from mbtikit._core.users import Users, check_users
from mbtikit.classical._svm import TfidfSVMClassifier
from mbtikit.evaluation._compare import compare
from mbtikit.evaluation._duplicates import neighbours, same_text, shared_posts
from mbtikit.evaluation._questions import Questions
from mbtikit.meta._multitrait import MultiTraitWrapper
from mbtikit.text._masking.reading import read_users
from mbtikit.text._vectorizer import PostVectorizer

if TYPE_CHECKING:
    import pandas as pd

_MOST_TOKENS, _SHOWN_TOKENS = 50, 8
_FALSE_ALARM_RATE = 0.05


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
        A TF-IDF SVM's cross-validated `score`: "unmasked", "masked", and "masked, grouped",
        which also keeps `groups` together. The last is the one to believe.
    tokens : DataFrame
        Words that still point to an answer after masking, beyond chance, strongest first: the
        `token`, `trait`, `answer`, how many `users` write it, the `share` of those with that
        answer, and the `base_rate` among all users.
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
        def listed(values: pd.Series, form: str) -> str:
            return ", ".join(f"{name} {value:{form}}" for name, value in values.items())

        linked = (np.bincount(self.groups)[self.groups] > 1).sum()
        tokens = [
            f"{row.token} ({row.answer} in {row.share:.0%} of {row.users})"
            for row in self.tokens.head(_SHOWN_TOKENS).itertuples()
        ]
        lines = {"Users": str(self.n_users)}
        if (naming := self.n_naming_own_type) is not None:
            lines["Name their own type"] = f"{naming} ({naming / self.n_users:.0%})"
        lines |= {
            "Macro-F1": "; ".join(f"{name} {f1:.3f}" for name, f1 in self.scores.items()),
            "Telltale tokens": ", ".join(tokens) or "none",
            "Class shares": listed(self.skew, ".0%"),
            "Duplicates": f"{linked} users, in {len(self.duplicates)} linked pairs",
            "Label of the nearest user": listed(self.neighbour_agreement, ".0%"),
        }
        return "\n".join(f"{name + ':':27}{printable(value)}" for name, value in lines.items())


def audit(
    X: Any,
    y: Any,
    *,
    mask: str = "types",
    cv: int = 5,
    random_state: int | np.random.RandomState | None = 0,
) -> Audit:
    """Look for what would inflate a score: leaked labels, skew and duplicate users.

    Parameters
    ----------
    X : sequence of users
        The users.
    y : array-like of shape (n_users,)
        Their types, or any other labels.
    mask : {"types", "jargon"}, default="types"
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
    import pandas as pd

    rules.one_of("types", "jargon").check("mask", mask)
    rules.integer(2).check("cv", cv)
    users, questions = check_users(X), Questions.read(y)
    codes = questions.target.codes
    require_one_each("y", codes, len(users))
    vectorizer = PostVectorizer(ngram_range=(1, 2), weighting="count", mask=mask)
    counts = vectorizer.set_output(transform="default").fit_transform(users)
    terms = vectorizer.get_feature_names_out()
    is_word = np.array([" " not in term for term in terms])
    nearest, alike = neighbours(counts)
    alike, shared = alike.maximum(same_text(users)), shared_posts(users)
    links = alike + shared
    first, second = links.nonzero()
    n_groups, groups = connected_components(links, directed=False)

    def score(mask: str | None, groups: np.ndarray | None = None) -> float:
        svm = TfidfSVMClassifier(mask=mask)
        model = {"svm": MultiTraitWrapper(svm) if questions.are_traits else svm}
        options = {"cv": cv, "n_resamples": 1, "random_state": random_state, "verbose": 0}
        return compare(model, users, y, groups=groups, **options).f1["svm"]  # type: ignore[arg-type]

    scores = {"unmasked": score(None), "masked": score(mask)}
    if n_groups == len(users):
        scores["masked, grouped"] = scores["masked"]
    else:
        scores["masked, grouped"] = score(mask, groups) if n_groups >= cv else np.nan
    agree = pd.Series((codes == codes[nearest])[nearest >= 0], dtype=float)
    chance = np.square(np.bincount(codes) / len(codes)).sum()
    return Audit(
        n_users=len(users),
        n_naming_own_type=_naming_own_type(users, questions),
        scores=pd.Series(scores),
        tokens=_telltale_tokens(counts[:, is_word], terms[is_word], questions),
        skew=pd.Series(questions.shares(slice(None)).ravel(), questions.answers.ravel()),
        duplicates=pd.DataFrame(
            {
                "first": first,
                "second": second,
                "shared_posts": [shared[pair] for pair in zip(first, second, strict=True)],
                "similarity": [alike[pair] or np.nan for pair in zip(first, second, strict=True)],
            }
        ),
        groups=groups,
        neighbour_agreement=pd.Series({"observed": agree.mean(), "chance": chance}),
    )


def _naming_own_type(users: Users, questions: Questions) -> int | None:
    if (class_types := questions.target.class_types) is None:
        return None
    # What masking leaves, as in "commitmentphobe", names no type.
    texts = [
        pc.ascii_upper(join(u.posts, u.offsets, " ")) for u in (users, read_users(users, "types"))
    ]
    total = 0
    for code, own in enumerate(class_types.tolist()):
        counts = (pc.count_substring(t.filter(questions.target.codes == code), own) for t in texts)
        total += pc.greater(*counts).true_count
    return total


def _telltale_tokens(
    counts: sparse.csr_matrix, words: np.ndarray, questions: Questions
) -> pd.DataFrame:
    import pandas as pd

    has_answer = questions.truth[..., None] == np.arange(questions.n_answers)
    has_answer = has_answer.reshape(len(has_answer), -1).astype(np.int64)
    writers, hits = counts.getnnz(0), (counts > 0).T @ has_answer
    word, answer = np.nonzero(hits > writers[:, None] * has_answer.mean(axis=0))
    # Fisher's exact test, of only the words with enough writers to pass it.
    enough = hits[word, answer] >= 5
    word, answer = word[enough], answer[enough]
    cases, case = np.unique(
        np.c_[hits[word, answer] - 1, has_answer.sum(axis=0)[answer], writers[word]],
        axis=0,
        return_inverse=True,
    )
    p_values = stats.hypergeom.sf(cases[:, 0], len(has_answer), cases[:, 1], cases[:, 2])[
        case.ravel()
    ]
    tests = (writers >= 5).sum() * has_answer.shape[1]
    kept = np.flatnonzero(p_values * tests < _FALSE_ALARM_RATE)
    base_rate = has_answer.mean(axis=0)[answer]
    certainty = (hits[word, answer] / writers[word] - base_rate) / (1 - base_rate)
    kept = kept[np.lexsort((p_values[kept], -certainty[kept]))[:_MOST_TOKENS]]
    word, answer = word[kept], answer[kept]
    return pd.DataFrame(
        {
            "token": words[word],
            "trait": np.repeat(questions.names, questions.n_answers)[answer],
            "answer": questions.answers.ravel()[answer],
            "users": writers[word],
            "share": hits[word, answer] / writers[word],
            "base_rate": base_rate[kept],
        }
    )
