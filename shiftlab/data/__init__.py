"""Benchmark graphs, generators, splits and statistics."""
