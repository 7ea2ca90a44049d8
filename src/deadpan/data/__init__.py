"""Benchmark readers, cleaning, splits and the leak audit."""
