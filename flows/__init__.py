"""Prefect flows. Generated: `deadpan init . --refresh` rewrites the files that it wrote, and leaves yours alone."""
