"""Metrics, K-scaling curves and reports."""
