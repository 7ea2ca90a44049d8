"""The settings in a workspace's `params.yaml`. Unknown keys are errors."""
