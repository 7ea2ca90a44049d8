"""Measured figures beside published ones: as tables, and as one page."""
