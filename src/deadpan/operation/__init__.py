"""Running unattended: the inbox, the registry, promotion, status, pruning and the servers."""
