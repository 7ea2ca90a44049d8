"""The step table, and what runs, caches, versions and tracks a step."""
