"""The three reward stages of Sarcasm-R1's Appendix A.

The paper leaves a malformed reply's other rewards open. Here it loses every dimension and earns no correctness;
otherwise breaking the format would pay better than reasoning badly.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from deadpan.records import Dimension, Metrics


@dataclass(frozen=True)
class Payoffs:
    well_formed: float = 0.0
    malformed: float = 0.0
    dimension_won: float = 0.0
    dimension_lost: float = 0.0
    correct: float = 0.0

    @property
    def needs_judges(self) -> bool:
        return self.dimension_won != self.dimension_lost


STAGES = {
    1: Payoffs(well_formed=1.0),
    2: Payoffs(malformed=-1.0, dimension_won=0.5),
    3: Payoffs(malformed=-1.0, dimension_lost=-0.5, correct=1.5),
}


def stage_at(step: int, stage_steps: Sequence[int]) -> int:
    """The stage of the step with this number, from 0."""
    return 1 + sum(step >= end for end in accumulate(stage_steps[:-1]))


def components(payoffs: Payoffs, well_formed: bool, correct: bool, won: Mapping[Dimension, bool]) -> Metrics:
    return {
        "format": payoffs.well_formed if well_formed else payoffs.malformed,
        **{name: payoffs.dimension_won if well_formed and win else payoffs.dimension_lost for name, win in won.items()},
        "correctness": payoffs.correct if well_formed and correct else 0.0,
    }
