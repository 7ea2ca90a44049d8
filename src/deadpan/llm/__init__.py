"""Loading, sampling and training of causal language models."""
