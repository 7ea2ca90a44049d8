"""Reasoning pairs and the quality gates."""
