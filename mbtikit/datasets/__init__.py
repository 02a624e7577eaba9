"""Read users from files, or make them up."""

from mbtikit.datasets._load_users import load_users
from mbtikit.datasets._make_users import make_users

__all__ = ["load_users", "make_users"]
