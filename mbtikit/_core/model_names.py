"""What a model's name says about it. The command line needs this before any heavy import."""

READY_MODEL = "english"
JOBLIB_SUFFIXES = (".joblib", ".pkl")
