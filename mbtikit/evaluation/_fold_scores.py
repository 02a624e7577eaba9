"""Score several models' out-of-fold predictions, all together and fold by fold."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mbtikit._core.rules import RandomState
from mbtikit._core.scoring import (
    Answers,
    macro_f1,
    moments,
    pearson_r,
    r2,
    resampled_totals,
    with_interval,
)
from mbtikit._core.target import Target

#: The row that stands for having no model, by whether y holds scores.
BASELINES = {False: "majority", True: "mean"}
_TIMES = ["fit_time", "predict_time"]
_OWN_COLUMNS = {"model", "repeat", "fold", "row", "f1", "r2", "r", "accuracy", "difference"}


class Fold(NamedTuple):
    repeat: int
    number: int
    train: np.ndarray
    test: np.ndarray


class Run(NamedTuple):
    predicted: np.ndarray
    fit_time: float
    predict_time: float


@dataclass(frozen=True)
class FoldScores:
    """`runs` holds each model's run on each of the `folds`, model after model."""

    models: list[str]
    target: Target
    folds: list[Fold]
    runs: list[Run]

    def table(
        self, authors: np.ndarray, confidence: float, n_resamples: int, random_state: RandomState
    ) -> pd.DataFrame:
        tallies, others = self._tallies
        groups = authors[self._tested]
        by_trait = self._by_trait(resampled_totals(tallies, groups, n_resamples, random_state))
        scores = by_trait.mean(axis=2)
        gaps = scores - scores[:, [scores[0].argmax()]]
        times = np.reshape([run[1:] for run in self.runs], (len(self.models), -1, 2)).mean(axis=1)
        columns = {
            **with_interval(self._measure, scores, confidence),
            **with_interval("difference", gaps, confidence),
            **self._trait_columns(by_trait[0]),
            **others,
            **dict(zip(_TIMES, np.vstack([times, [0, 0]]).T, strict=True)),
        }
        index = pd.Index([*self.models, BASELINES[self._regress]], name="model")
        table = pd.DataFrame(columns, index)
        return table.sort_values(self._measure, ascending=False, kind="stable")

    def by_fold(self) -> pd.DataFrame:
        ends = np.cumsum([len(fold.test) for fold in self.folds])[:-1]
        totals = np.stack([part.sum(axis=0) for part in np.split(self._tallies[0], ends)], axis=1)
        by_trait = self._by_trait(totals[:-1]).reshape(len(self.runs), -1)
        times = dict(zip(_TIMES, np.transpose([run[1:] for run in self.runs]), strict=True))
        scores = {self._measure: by_trait.mean(axis=1), **self._trait_columns(by_trait)}
        return self._run_names().assign(**scores, **times)

    def predictions(self) -> pd.DataFrame:
        names = self._run_names()
        frame = names.loc[names.index.repeat([len(run.predicted) for run in self.runs])]
        frame = frame.reset_index(drop=True).assign(row=np.tile(self._tested, len(self.models)))
        if self._predicted.ndim == 1:
            return frame.assign(predicted=self._predicted)
        by_trait = dict(zip(self._trait_names, self._predicted.T, strict=True))
        return frame.assign(**by_trait).infer_objects()

    def _run_names(self) -> pd.DataFrame:
        rows = [(name, fold.repeat, fold.number) for name in self.models for fold in self.folds]
        return pd.DataFrame(rows, columns=["model", "repeat", "fold"])

    @property
    def _regress(self) -> bool:
        return self.target.kind == "scores"

    @property
    def _measure(self) -> str:
        return "r2" if self._regress else "f1"

    @property
    def _trait_names(self) -> list[str]:
        clashes = not _OWN_COLUMNS.isdisjoint(self.target.names)
        return [f"trait_{name}" if clashes else name for name in self.target.names]

    def _trait_columns(self, by_trait: np.ndarray) -> dict[str, np.ndarray]:
        names = self._trait_names
        return dict(zip(names, by_trait.T, strict=True)) if len(names) > 1 else {}

    def _by_trait(self, totals: np.ndarray) -> np.ndarray:
        return r2(totals) if self._regress else macro_f1(totals)

    @cached_property
    def _tested(self) -> np.ndarray:
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def _predicted(self) -> np.ndarray:
        return np.concatenate([run.predicted for run in self.runs])

    @cached_property
    def _tallies(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The (users, models and baseline, traits, ...) tallies, and the table's other measure."""
        return self._of_regressors() if self._regress else self._of_classifiers()

    def _of_classifiers(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        n_models, n_users = len(self.models), len(self._tested)
        truth = self.target.y[np.tile(self._tested, n_models)]
        answers = Answers.like(self.target, truth, self._predicted)
        # One answer for all folds: if each chose its own, the mix would seem to have some skill.
        majority = answers.of_majority().predicted[:n_users]
        by_model = np.stack([*np.split(answers.predicted, n_models), majority], axis=1)
        answers = answers._replace(truth=answers.truth[:n_users, None], predicted=by_model)
        right = (answers.truth == by_model).all(axis=2).mean(axis=0)
        return answers.outcomes(), {"accuracy": right}

    def _of_regressors(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        scores = self.target.matrix
        truth = scores[self._tested]
        means = [np.tile(scores[f.train].mean(axis=0), (len(f.test), 1)) for f in self.folds]
        by_model = np.stack([*self._predicted.reshape(-1, *truth.shape), np.vstack(means)], axis=1)
        tallies = moments(truth[:, None], by_model)
        return tallies, {"r": pearson_r(tallies.sum(axis=0)).mean(axis=1)}
