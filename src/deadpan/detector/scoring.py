"""A model's predictions for labelled rows, and their metrics."""

from collections.abc import Sequence
from typing import Any

from deadpan.metrics import calibration_error, evaluate
from deadpan.prediction import Model, Prediction
from deadpan.records import Example


def score_rows(
    model: Model, rows: Sequence[Example], threshold: float | None = None
) -> tuple[list[Prediction], dict[str, Any]]:
    predictions = model.predict([row.text for row in rows], [row.context for row in rows], threshold)
    result = evaluate([row.label for row in rows], [prediction.label for prediction in predictions])
    known = [(row.label, p.probability) for row, p in zip(rows, predictions, strict=True) if p.probability is not None]
    return predictions, result | {"calibration_error": calibration_error(known)}
