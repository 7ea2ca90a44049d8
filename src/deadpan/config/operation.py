"""The settings of unattended running. None of them is in a step's fingerprint."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field, PositiveInt, field_validator

from deadpan.config.fields import Section, Share

INBOX = "inbox"  # the dataset of all files taken from the inbox, and their folder in data/own


class Promotion(Section):
    significance: Annotated[float, Field(gt=0, le=0.5)]
    max_drop: Share
    reasoner_rows: PositiveInt | None


class Retrain(Section):
    cron: str | None
    models: Annotated[list[Literal["detector", "reasoner"]], Field(min_length=1)]

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str | None) -> str | None:
        from cronsim import CronSim, CronSimError

        try:
            if cron is not None:
                CronSim(cron, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"retrain.cron is not a cron expression such as '0 3 * * *' ({error})") from None
        return cron
