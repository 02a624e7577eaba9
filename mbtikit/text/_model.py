"""Base of the classifiers and regressors that read text."""

from operator import length_hint
from typing import ClassVar

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from mbtikit._core.calibration import Assessment, Calibration, Scores
from mbtikit._core.classifier import Predictor
from mbtikit._core.progress import progress_bar
from mbtikit._core.users import BYTES_PER_CHUNK, Users, UsersLike, user_chunks
from mbtikit.text._base import MasksText
from mbtikit.text._scripts import is_legible, readable


class TextModel(Predictor, MasksText):
    """Users become masked posts in the known scripts, then raw scores, then calibrated ones."""

    _bytes_per_chunk: ClassVar[int] = BYTES_PER_CHUNK
    calibration_: Calibration
    #: None in a model of format 1, which reads every script.
    scripts_: list[str] | None

    def _scores(self, users: Users) -> Scores:
        """Return the raw scores of users as `readable` gives them."""
        raise NotImplementedError

    def readable(self, X: ArrayLike | Users) -> Users:
        """Return the text that the fitted model goes by: masked, and in the scripts it knows."""
        check_is_fitted(self)
        return readable(self._as_fitted().read(X), self.scripts_)

    def assess(self, X: UsersLike) -> Assessment:
        """Return the users' log-odds or scores, and how much evidence stands behind them."""
        check_is_fitted(self)
        fitted, parts = self._as_fitted(), []
        name = "predict" if getattr(self, "verbose", 0) else None
        with progress_bar(name, length_hint(X)) as bar:
            for users in map(self.readable, user_chunks(X, self._bytes_per_chunk)):
                values, evidence = fitted._scores(users)
                parts.append(Scores(values, evidence * is_legible(users, self.scripts_)))
                bar.update(len(users))
        return self.calibration_.apply(Scores.joined(parts))
