"""Users' files: reading them as people save them, scoring them, and writing them back."""
