"""A detector's verdicts, with a reasoner's three-part reasoning for the texts that it flags."""

from collections.abc import Sequence
from dataclasses import replace

from deadpan.prediction import Model, Prediction


class Explained:
    def __init__(self, detector: Model, reasoner: Model) -> None:
        self.detector, self.reasoner = detector, reasoner
        self.name, self.manifest = f"{detector.name}+{reasoner.name}", detector.manifest

    @property
    def threshold(self) -> float:
        return self.detector.threshold

    def predict(
        self, texts: Sequence[str], contexts: Sequence[Sequence[str]] | None = None, threshold: float | None = None
    ) -> list[Prediction]:
        predictions = self.detector.predict(texts, contexts, threshold)
        flagged = [index for index, prediction in enumerate(predictions) if prediction.sarcastic]
        reasoned = self.reasoner.predict([texts[n] for n in flagged], contexts and [contexts[n] for n in flagged])
        for index, opinion in zip(flagged, reasoned, strict=True):
            # The reasoner is not told the verdict, so its reasoning may argue for the other one.
            predictions[index] = replace(
                predictions[index], reasoning=opinion.reasoning, reasoner_agrees=opinion.sarcastic, model=self.name
            )
        return predictions
