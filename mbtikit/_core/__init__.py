"""What every estimator builds on: users, targets, splits, calibration and saving."""
