"""Neural estimators. Their files import torch only when they fit or predict."""
