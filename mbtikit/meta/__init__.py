"""`MultiTraitWrapper`, and how to feed, fit and read any library's estimator."""
