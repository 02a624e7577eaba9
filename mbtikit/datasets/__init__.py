"""Read users from files, or make them up."""

from mbtikit.datasets._load_pan import load_pan
from mbtikit.datasets._load_users import fetch_kaggle_mbti, load_users
from mbtikit.datasets._make_users import make_users
from mbtikit.datasets._posts import split_posts

__all__ = ["fetch_kaggle_mbti", "load_pan", "load_users", "make_users", "split_posts"]
