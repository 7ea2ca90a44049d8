"""Prefect tasks. Generated: `deadpan init . --refresh` rewrites this file and steps.py, and leaves yours alone."""
