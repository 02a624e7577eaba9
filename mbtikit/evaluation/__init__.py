"""Compare models fairly, and find what would inflate a score."""

from mbtikit.evaluation._audit import Audit, audit
from mbtikit.evaluation._compare import Comparison, compare

__all__ = ["Audit", "Comparison", "audit", "compare"]
