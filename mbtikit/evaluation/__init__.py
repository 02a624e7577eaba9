"""Compare models fairly, and find what would inflate a score."""

from mbtikit.evaluation._audit import Audit, audit
from mbtikit.evaluation._compare import compare
from mbtikit.evaluation._fold_scores import Comparison

__all__ = ["Audit", "Comparison", "audit", "compare"]
