"""Prompts and their parsers, one module for each model so that an edit retrains only that model."""
