"""From a model's raw scores to its answers, given how much text stands behind each score."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mbtikit._core.records import record


class Scores(NamedTuple):
    """A model's raw (users, outputs) scores, and how much of each user's text it recognised."""

    values: np.ndarray
    evidence: np.ndarray


class Assessment(NamedTuple):
    """What a model makes of some users.

    Attributes
    ----------
    outputs : ndarray of shape (n_users, n_outputs)
        The log-odds of each two-class trait's second answer, or of each of more classes; or a
        regressor's scores.
    evidence : ndarray of shape (n_users,)
        How much text the model recognised, in its own unit. With 0, the outputs are the base rate.
    gains : ndarray of shape (n_users, n_outputs)
        How much the user's features count in each output, 1 being as `coef_` says.
    """

    outputs: np.ndarray
    evidence: np.ndarray
    gains: np.ndarray


@record
@dataclass(frozen=True, eq=False)
class Calibration:
    """An output is ``offset + slope * (score - center)``, bent so as to stay under a ceiling.

    `centers`, `slopes` and `ceilings` are (lengths, outputs): they were measured at each of the
    ascending amounts of `evidence`, and are interpolated between those. Without any such amounts,
    their one row holds for all text. A user with no evidence gets the base rate, if there
    is one; saved models call it `prior`. `exclusive` says that the outputs are rival classes, so
    that only their differences count.
    """

    evidence: np.ndarray
    centers: np.ndarray
    slopes: np.ndarray
    ceilings: np.ndarray
    offset: np.ndarray
    prior: np.ndarray | None
    exclusive: bool = False

    @classmethod
    def fixed(
        cls, base_rate: np.ndarray | None, slope: float = 1.0, center: float = 0.0
    ) -> Calibration:
        """Treat every amount of text alike. By default the scores stay as they are."""
        centers, slopes, ceilings = np.reshape([center, slope, np.inf], (3, 1, 1))
        return cls(np.empty(0), centers, slopes, ceilings, np.zeros(1), base_rate)

    def times(self, factors: np.ndarray) -> Calibration:
        """Return the calibration whose outputs are this one's times `factors`."""
        scaled = ("slopes", "ceilings", "offset", "prior")
        return replace(self, **{name: getattr(self, name) * factors for name in scaled})

    def apply(self, scores: Scores) -> Assessment:
        values, evidence = scores.values.astype(np.float64), scores.evidence
        centers, slopes, ceilings = self._at(evidence)
        distances = values - centers
        if self.exclusive:
            distances -= distances.mean(axis=1, keepdims=True)
        sizes = slopes * distances
        if self.exclusive:
            # One factor for the whole row keeps the classes in their order.
            sizes = sizes.max(axis=1, keepdims=True)
        gains = np.divide(slopes, np.hypot(1, sizes / ceilings), out=np.empty_like(values))
        outputs = self.offset + gains * distances
        if self.prior is not None and not evidence.all():
            outputs[evidence == 0], gains[evidence == 0] = self.prior, 0
        return Assessment(outputs, evidence, gains / np.where(self.slopes[-1], self.slopes[-1], 1))

    def _at(self, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the (users, outputs) centers, slopes and ceilings."""
        if not len(self.evidence):
            return self.centers, self.slopes, self.ceilings
        nearest = evidence.clip(self.evidence[0], self.evidence[-1])
        steps = np.arange(len(self.evidence))
        place = np.interp(np.log(nearest), np.log(self.evidence), steps)
        mix = np.maximum(1 - abs(place[:, None] - steps), 0)
        # Past the lengths measured, certainty grows as the root of the text, and levels off.
        growth = np.sqrt(3 * evidence / (evidence + 2 * nearest))
        return mix @ self.centers, mix @ self.slopes * growth[:, None], mix @ self.ceilings
