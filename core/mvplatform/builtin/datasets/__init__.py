"""Sources of data: a user's path, the packaged sets and the named benchmarks."""
