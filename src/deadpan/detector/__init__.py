"""The detector: an encoder that gives a probability, the sarcastic words and their rhetorical devices."""
