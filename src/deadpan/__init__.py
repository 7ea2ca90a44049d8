"""Explainable sarcasm detection: `deadpan.load(folder).predict(texts)`."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deadpan.prediction import Model

# The libraries read these when they are imported, so they are set before any of them is.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    # On an H100 or later, PyTorch prefers cuDNN's attention, which compiles for each new length: for us, every token.
    "TORCH_CUDNN_SDPA_DEPRIORITIZED": "1",
}.items():
    os.environ.setdefault(_name, _value)


def load(model: str | os.PathLike[str] | None = None) -> Model:
    """Open a model folder; by default, the trained model of the workspace in the current directory."""
    from deadpan.opening import open_model

    return open_model(model)
