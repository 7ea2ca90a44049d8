"""The generative reward models LinGRM, ConGRM and EmoGRM (Sarcasm-R1, section 3.2)."""
