"""Compare models fairly, and find what would inflate a score."""

from mbtikit.evaluation._audit import Audit, audit
from mbtikit.evaluation._compare import compare

__all__ = ["Audit", "audit", "compare"]
