"""Prediction with a trained policy: three reasonings, then a verdict."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from deadpan.folder import WEIGHTS, Manifest, read_manifest
from deadpan.llm.decoding import Continuation, Sampling, sample
from deadpan.llm.loading import dtype_of, load_base, load_tokenizer, load_weights, with_frozen_adapters
from deadpan.llm.served import Served
from deadpan.llm.tokens import encode, end_tokens
from deadpan.policy.encoding import Inference, PromptEncoder
from deadpan.prediction import Prediction, tidy_inputs
from deadpan.prompts.reasoner import ANSWERS, Reply, parse

_ANSWER_ONWARDS = re.compile(r" ?(yes|no)\s*</answer>\s*$", re.IGNORECASE)


class Reasoner:
    def __init__(
        self, folder: Path, batch_size: int = 64, manifest: Manifest | None = None, server: str | None = None
    ) -> None:
        """With the address of a `server` that has this model as `reasoner`, no weights are loaded here."""
        self.manifest = manifest or read_manifest(folder)
        self.name = f"reasoner-{self.manifest.version}"
        self.inference = Inference.model_validate(self.manifest.inference)
        self.batch_size = batch_size
        self.tokenizer = load_tokenizer(self.manifest.base)
        self.served = Served(server, "reasoner", batch_size) if server else None
        self.model = None if server else _load(folder, self.manifest)
        self.encode = PromptEncoder(self.tokenizer, self.inference)
        # Every one-token spelling of each answer, since the parser takes any case and spacing.
        self.answer_of: dict[int, int] = {}
        for label, answer in enumerate(ANSWERS):
            spellings = [space + word for space in ("", " ") for word in (answer, answer.title(), answer.upper())]
            self.answer_of |= {ids[0]: label for ids in encode(self.tokenizer, spellings) if len(ids) == 1}

    @property
    def threshold(self) -> float:
        return self.inference.threshold

    def predict(
        self, texts: Sequence[str], contexts: Sequence[Sequence[str]] | None = None, threshold: float | None = None
    ) -> list[Prediction]:
        """One prediction for each text. `contexts` holds each text's earlier turns, oldest first."""
        cut = self.threshold if threshold is None else threshold
        predictions: dict[int, Prediction] = {}
        prompts: dict[int, list[int]] = {}
        for index, (text, context) in enumerate(tidy_inputs(texts, contexts, cut)):
            if text and (prompt := self.encode(text, context)):
                prompts[index] = prompt
            else:
                predictions[index] = Prediction("too_long" if text else "empty", model=self.name)
        asked = list(prompts.values())
        answers = (
            self._ask(self.served, asked)
            if self.served
            else [(self.read(own), self._probability(own)) for (own,) in self.complete(asked)]
        )
        for index, (reply, probability) in zip(prompts, answers, strict=True):
            if reply is None or probability is None:
                predictions[index] = Prediction("unparsed", model=self.name)
            else:
                predictions[index] = Prediction(
                    "ok", probability > cut, probability, reasoning=reply.reasoning, model=self.name
                )
        return [predictions[index] for index in range(len(predictions))]

    def complete(
        self, prompts: Sequence[list[int]], count: int = 1, temperature: float = 0, seed: int = 0
    ) -> list[list[Continuation]]:
        stop = end_tokens(self.model, self.tokenizer)
        how = Sampling(
            count, self.inference.max_completion_tokens, temperature, stop, self.batch_size, [*self.answer_of]
        )
        return sample(self.model, prompts, how, seed)

    def read(self, continuation: Continuation) -> Reply | None:
        return parse(self.tokenizer.decode(continuation.tokens, skip_special_tokens=True))

    def _probability(self, continuation: Continuation) -> float | None:
        """The share of `yes` among the two answers, at the token where the model wrote its answer."""
        position = max((n for n, token in enumerate(continuation.tokens) if token in self.answer_of), default=None)
        if position is None or "<answer>" not in self.tokenizer.decode(continuation.tokens[:position]).lower():
            return None
        return self._share_of_yes(continuation.watched_TW[position])

    def _ask(self, served: Served, prompts: list[list[int]]) -> list[tuple[Reply | None, float | None]]:
        texts = [text for (text,) in served.write(prompts, 1, self.inference.max_completion_tokens, 0, [], seed=0)]
        replies = [parse(text) for text in texts]
        parsed = [n for n, reply in enumerate(replies) if reply]
        openings = encode(self.tokenizer, [_ANSWER_ONWARDS.sub("", texts[n]) for n in parsed])
        probabilities = {}
        for n, found in zip(
            parsed, served.next_tokens([prompts[n] + ids for n, ids in zip(parsed, openings, strict=True)]), strict=True
        ):
            if found.keys() & self.answer_of.keys():
                probabilities[n] = self._share_of_yes(
                    torch.tensor([found.get(token, -torch.inf) for token in self.answer_of])
                )
        return [(reply, probabilities.get(n)) for n, reply in enumerate(replies)]

    def _share_of_yes(self, logits_W: Tensor) -> float:
        shares = logits_W.softmax(-1).tolist()
        return min(1.0, float(sum(share * label for share, label in zip(shares, self.answer_of.values(), strict=True))))


def _load(folder: Path, manifest: Manifest) -> Any:
    if manifest.weights == "full":
        return load_weights(folder / WEIGHTS, dtype_of(manifest.base.precision)).requires_grad_(False)
    model = load_base(manifest.base)
    return with_frozen_adapters(model, {"default": folder / WEIGHTS}) if manifest.weights == "adapter" else model
