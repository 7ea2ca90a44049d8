from collections import Counter

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from deadpan.config.params import Lora, Voting, profile_file, read_params
from deadpan.folder import save_model
from deadpan.grm.encoding import joined, pair_pieces
from deadpan.grm.scaling import ballot_sizes, share_won, text_blind_wins
from deadpan.grm.supervised import lesson, mix
from deadpan.grm.voting import Comparison, Judges
from deadpan.llm.loading import load_base, load_tokenizer, with_new_adapter
from deadpan.prompts import judge
from deadpan.synthesis.pairs import mismatched_pairs, synthesized_pairs


def test_mismatched_pairs_take_half_their_partners_from_the_other_label(reasoned):
    rows = reasoned[:200]
    author = {text: row for row in rows for text in row.annotations["reason"].values()}
    pairs = mismatched_pairs(rows, 1, seed=0)
    assert len(pairs) == 600
    assert all(author[pair.better].id == pair.source != author[pair.worse].id for pair in pairs)
    cells = Counter((author[pair.better].label, author[pair.worse].label) for pair in pairs)
    assert len(cells) == 4 and all(abs(count - 150) <= 15 for count in cells.values())


def test_only_mismatched_pairs_defeat_a_text_blind_judge(reasoned):
    def blind(make):
        known, scored = (
            [pair for pair in make(rows) if pair.dimension == "emotion"] for rows in (reasoned[300:], reasoned[:300])
        )
        return text_blind_wins(known, scored).mean()

    assert blind(synthesized_pairs) > 0.85
    assert 0.42 < blind(lambda rows: mismatched_pairs(rows, 1, 0)) < 0.58


def test_the_mix_has_the_asked_share(reasoned):
    pairs = synthesized_pairs(reasoned[:20]) + mismatched_pairs(reasoned[:20], 1, 0)
    assert Counter(pair.kind for pair in mix(pairs, 100, 0.7, 0)) == {"mismatched": 70, "synthesized": 30}


@pytest.mark.parametrize("better_first", [True, False])
def test_the_paper_profile_trains_on_the_target_alone(base, reasoned, better_first):
    tokenizer, (pair, *_) = load_tokenizer(base), synthesized_pairs(reasoned[:1])
    taught = lesson(tokenizer, pair, better_first, read_params(profile_file("paper")).grm.supervised)
    counted = [target for target, weight in zip(taught.targets, taught.weights, strict=True) if weight]
    assert set(taught.weights) == {0, 1}
    assert tokenizer.decode(counted) == "".join(judge.reply_pieces(pair.strength, pair.flaw, better_first)) + "<|end|>"


def test_extra_weight_falls_on_the_deciding_tokens_and_on_the_reasonings(base, reasoned):
    tokenizer, (pair, *_) = load_tokenizer(base), synthesized_pairs(reasoned[:1])
    settings = read_params(profile_file("cpu")).grm.supervised
    taught = lesson(tokenizer, pair, False, settings)
    prompt = len(joined(pair_pieces(tokenizer, pair, False))) - 1
    weighted = [
        (tokenizer.decode(target), weight) for target, weight in zip(taught.targets, taught.weights, strict=True)
    ]
    assert [word for word, weight in weighted[prompt:] if weight > 1] == [" weak", "Second"]
    assert list(dict.fromkeys(word for word, weight in weighted[:prompt] if weight)) == [" weak", " sound"]
    assert sum(taught.weights[:prompt]) == pytest.approx(2 * settings.candidate_weight)


def test_votes_are_those_of_generating_and_then_scoring_with_each_adapter(base, reasoned, tmp_path):
    folders = {"language": tmp_path / "language", "emotion": tmp_path / "emotion"}
    for seed, folder in enumerate(folders.values()):
        model = with_new_adapter(load_base(base), Lora(rank=4, alpha=8), seed)
        for name, weight in model.named_parameters():
            if "lora_B" in name:
                torch.nn.init.normal_(weight, std=0.05)
        save_model(folder, model, kind="reward_model", base=base, datasets=["starter"])
    judges = Judges(folders)
    voting = Voting(votes=4, temperature=1e-4, max_judgement_tokens=30, batch_size=8)

    for dimension, folder in folders.items():
        (pair,) = [pair for pair in synthesized_pairs(reasoned[:1]) if pair.dimension == dimension]
        votes = judges.vote(dimension, [Comparison(pair.text, pair.context, pair.better, pair.worse)], voting, 0)
        assert votes.shape == (1, 2, 2)
        plain = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base.name), folder / "weights")
        for order in (0, 1):
            prompt = torch.tensor([joined(pair_pieces(judges.tokenizer, pair, better_first=order == 0))])
            judged = plain.generate(prompt, max_new_tokens=30, eos_token_id=judges.line_ends, pad_token_id=0)[0]
            assert judged[-1] in judges.line_ends
            logits = plain(torch.tensor([judged[:-1].tolist() + judges.question])).logits[0, -1, judges.verdicts]
            assert votes[0, order].logit().tolist() == pytest.approx(
                [(logits[order] - logits[1 - order]).item()] * 2, abs=0.02
            )


def test_a_judge_that_always_says_first_gains_nothing():
    always_first = torch.tensor([[[1.0] * 8, [0.0] * 8]])
    assert [float(share_won(always_first, k)) for k in ballot_sizes(16)] == [0.5, 0, 0, 0, 0]


def test_more_votes_help_a_noisy_judge():
    votes = (torch.rand(2000, 2, 8, generator=torch.Generator().manual_seed(0)) + 0.15).clamp(max=1)
    curve = [float(share_won(votes, k).mean()) for k in ballot_sizes(16)]
    assert curve == sorted(curve) and curve[0] == pytest.approx(0.65, abs=0.01) and curve[-1] > 0.95
