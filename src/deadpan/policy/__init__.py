"""The reasoner: Sarcasm-R1's policy, its rewards and its training (section 3.1)."""
