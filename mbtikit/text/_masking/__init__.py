"""Read users in plain typography, with the words that give a label away removed."""

from mbtikit.text._masking.setting import MASK, Mask, widest

__all__ = ["MASK", "Mask", "widest"]
