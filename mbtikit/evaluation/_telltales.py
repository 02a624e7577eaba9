"""Find the words that point to an answer beyond chance."""

import numpy as np
import pandas as pd
from scipy import sparse, stats

from mbtikit._core.target import Target

_FALSE_ALARM_RATE = 0.05
_FEWEST_WRITERS = 5


def telltale_tokens(counts: sparse.csr_array, words: np.ndarray, target: Target) -> pd.DataFrame:
    """Return `Audit.tokens`, given (users, words) counts."""
    traits, answers, has_answer = _answers(target)
    writers, hits = counts.count_nonzero(axis=0), (counts > 0).T @ has_answer.astype(np.int64)
    base_rates = has_answer.mean(axis=0)
    # Fisher's exact test, of only the words with enough writers to pass it.
    word, answer = np.nonzero((hits > writers[:, None] * base_rates) & (hits >= _FEWEST_WRITERS))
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
            "trait": traits[answer],
            "answer": answers[answer],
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


def _answers(target: Target) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return every answer's trait, the answer, and the (users, answers) flags of who has it."""
    questions = list(zip(target.names, target.answers, target.matrix.T, strict=True))
    if target.kind == "types":
        # A nickname says far more about the whole type than about any one letter.
        questions.append(("type", target.classes, target.codes))
    traits = [name for name, answers, _ in questions for _ in answers]
    answers = [answer for _, answers, _ in questions for answer in answers.tolist()]
    flags = [codes[:, None] == np.arange(len(answers)) for _, answers, codes in questions]
    return np.array(traits), np.array(answers, object), np.hstack(flags)
