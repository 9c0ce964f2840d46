"""Compares anydnn with its peers, by the method in docs/benchmarks.md."""
