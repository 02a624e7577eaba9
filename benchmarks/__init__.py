"""Scripts that measure mbtikit beside its peers; docs/benchmarks.md has the commands."""
