"""Prefect flows. Generated: `deadpan init . --refresh` rewrites this file and train.py, and leaves yours alone."""
