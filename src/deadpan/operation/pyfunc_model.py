"""A model folder as an MLflow pyfunc. MLflow copies this file into each registered model, and runs it."""

from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel


class Deadpan(PythonModel):
    _skip_type_hint_validation = True  # MLflow would warn of having no hints, and enforce any

    def load_context(self, context: Any) -> None:
        import deadpan

        self.model = deadpan.load(context.artifacts["folder"])

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        """Takes texts, or records or a table with `text` and optionally `context`."""
        if hasattr(model_input, "columns"):
            model_input = model_input.to_dict("records")
        elif isinstance(model_input, str):
            model_input = [model_input]
        rows = [row if isinstance(row, dict) else {"text": row} for row in model_input]
        turns: list[Any] = [row.get("context") for row in rows]
        contexts = [[own] if isinstance(own, str) else list(own) if hasattr(own, "__iter__") else [] for own in turns]
        return [prediction.to_dict() for prediction in self.model.predict([row["text"] for row in rows], contexts)]


set_model(Deadpan())
