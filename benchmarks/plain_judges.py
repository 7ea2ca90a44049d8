"""The plain recipe for Eq. 6, on stock transformers and PEFT: `generate` K judgements, then a scoring pass."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from deadpan.config.params import EarlyVoting
from deadpan.folder import WEIGHTS, read_manifest
from deadpan.grm.voting import Comparison, Decision, Judges
from deadpan.hub import locate
from deadpan.llm.loading import device, dtype_of
from deadpan.records import Dimension


class PlainJudges(Judges):
    """Each reward model is merged into a base of its own, which is the fastest way to run it there."""

    pairs_per_batch = 1

    def __init__(self, folders: Mapping[Dimension, Path]) -> None:
        super().__init__(folders, server="unused")
        self.models = {}
        for name, folder in folders.items():
            base = read_manifest(folder).base
            weights = AutoModelForCausalLM.from_pretrained(locate(base.name, base.revision), dtype=torch.float32)
            merged = PeftModel.from_pretrained(weights, folder / WEIGHTS).merge_and_unload()
            self.models[name] = merged.to(device(), dtype_of(base.precision)).eval()

    def decide(
        self, dimension: Dimension, comparisons: Sequence[Comparison], voting: EarlyVoting, seed: int
    ) -> list[Decision]:
        torch.manual_seed(seed)
        decisions, order = [], sorted(comparisons, key=lambda item: len(str(item)))
        for start in range(0, len(comparisons), self.pairs_per_batch):
            prompts = self.prompts(dimension, order[start : start + self.pairs_per_batch])
            first_NOK = self._first_wins(dimension, prompts, voting).view(-1, 2, voting.votes // 2)
            margin_N = (first_NOK[:, 0] - first_NOK[:, 1]).sum(-1)
            decisions += [Decision(margin > 0, voting.votes) for margin in margin_N.tolist()]
        found = dict(zip(order, decisions, strict=True))
        return [found[item] for item in comparisons]

    @torch.inference_mode()
    def _first_wins(self, dimension: Dimension, prompts: list[list[int]], voting: EarlyVoting) -> torch.Tensor:
        model, count, end = self.models[dimension], voting.votes // 2, self.tokenizer.eos_token_id
        stop = {*self.line_ends, end}
        asked = self._padded(prompts)
        written = model.generate(
            **asked,
            do_sample=True,
            temperature=voting.temperature,
            top_k=0,
            num_return_sequences=count,
            max_new_tokens=voting.max_judgement_tokens,
            eos_token_id=sorted(stop),
            pad_token_id=end,
        )[:, asked["input_ids"].shape[1] :].tolist()
        scored = self._padded(
            [
                prompts[n // count] + [id_ for id_ in ids if id_ not in stop] + self.question
                for n, ids in enumerate(written)
            ]
        )
        positions = (scored["attention_mask"].cumsum(-1) - 1).clamp(min=0)
        logits: torch.Tensor = model(**scored, position_ids=positions, logits_to_keep=1, use_cache=False).logits
        return logits[:, 0, self.verdicts].float().softmax(-1)[:, 0]

    def _padded(self, rows: list[list[int]]) -> dict[str, torch.Tensor]:
        ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, -1, "left").to(device())
        return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}
