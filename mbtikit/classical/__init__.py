"""Features from `mbtikit.text` under a scikit-learn or xgboost head."""
