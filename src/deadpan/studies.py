"""The names that the planning of experiments, their steps and their report share."""

from collections.abc import Mapping
from typing import Any

STUDIES = ("experiments", "ablation")
TABLE_2 = ("ghosh", "sarc", "iac_v2", "isarcasm", "semeval")
TABLE_8 = ("full", "without_dca", "without_cda", "irony_only", "random_subset")
CROSS_DATASETS = ("redsd", "csc", "mustard")
LEAKY = ("ghosh", "semeval")
DISTRIBUTED = "_distributed"  # after a dataset's name: its text with the hashtags and duplicates left in


def is_redsd_duplex(annotations: Mapping[str, Any]) -> bool:
    return (annotations["dataset"], annotations["origin"]) == ("redsd", "duplex")


def dataset_of(arm: str) -> str:
    return "redsd" if arm in TABLE_8 else arm.removesuffix(DISTRIBUTED)
