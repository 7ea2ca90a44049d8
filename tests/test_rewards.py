from itertools import product

import pytest

from deadpan.config.params import profile_file, read_params
from deadpan.grm.reinforcement import outcome
from deadpan.grm.voting import Decision
from deadpan.policy.rewards import STAGES, components, stage_at
from deadpan.policy.training import StagedReward
from deadpan.prompts.judge import reply_pieces
from deadpan.prompts.reasoner import Reply, render
from deadpan.records import DIMENSIONS


def total(stage, well_formed=True, correct=False, wins=0):
    won = {name: n < wins for n, name in enumerate(DIMENSIONS)}
    return sum(components(STAGES[stage], well_formed, correct, won).values())


def test_the_payoffs_are_those_of_appendix_a():
    assert [total(1, True, True, 3), total(1, False)] == [1, 0]
    assert [total(2, wins=0), total(2, wins=2), total(2, correct=True, wins=3), total(2, False)] == [0, 1, 1.5, -1]
    assert [total(3, True, True, 3), total(3, wins=0), total(3, False, True, 3)] == [1.5, -1.5, -2.5]


def test_breaking_the_format_never_pays():
    for stage, correct, wins in product(STAGES, (True, False), range(4)):
        assert total(stage, False, True, 3) < total(stage, True, correct, wins)


def test_stage_3_shifts_stage_2s_dimension_rewards_and_ties_right_with_winning():
    assert {total(2, wins=wins) - total(3, wins=wins) for wins in range(4)} == {1.5}
    assert total(3, correct=True, wins=0) == total(3, correct=False, wins=3) == 0


@pytest.mark.parametrize(
    ("steps", "expected"), [((2, 1, 2), [1, 1, 2, 3, 3]), ((0, 2, 0), [2, 2]), ((1, 0, 1), [1, 3])]
)
def test_stages_follow_the_step(steps, expected):
    assert [stage_at(step, steps) for step in range(sum(steps))] == expected


def test_a_reward_models_reply_earns_format_and_outcome():
    first = "".join(reply_pieces("is apt", "is not", True))
    assert [outcome(first, True), outcome(first, False), outcome("First", True)] == [1, 0, -1]


class PrefersGood:
    def __init__(self):
        self.asked = []

    def decide(self, dimension, comparisons, voting, seed):
        self.asked += comparisons
        return [Decision(item.challenger == "good", 2) for item in comparisons]


def test_each_completion_gets_its_own_wins_and_the_judge_sees_no_answer(tmp_path):
    settings = read_params(profile_file("quick")).policy.grpo.model_copy(update={"stage_steps": (1, 1, 1)})
    row = {"id": "a", "text": "Nice.", "context": [], "label": 1, "default": dict.fromkeys(DIMENSIONS, "usual")}
    completions = [
        "broken",
        render(Reply({"language": "good", "context": "usual", "emotion": "bad"}, 1)),
        render(Reply(dict.fromkeys(DIMENSIONS, "good"), 0)),
    ]
    judges = PrefersGood()
    reward = StagedReward([row], judges, settings, 0, tmp_path)

    assert reward(0, [0] * 3, completions)[0] == [0, 1, 1] and not judges.asked
    assert reward(1, [0] * 3, completions)[0] == [-1, 0.5, 1.5]
    rewards, figures = reward(2, [0] * 3, completions)
    assert rewards == [-2.5, 0.5, 0]
    assert figures["win_rate/language"] == pytest.approx(2 / 3) and figures["rewards/correctness"] == 0.5
    assert {item.challenger for item in judges.asked} == {"good", "bad"}
