"""How a text becomes the policy's prompt. These settings travel in the model folder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from deadpan.llm.probes import TEXT
from deadpan.llm.tokens import chat_frame, encode
from deadpan.prompts.reasoner import TEMPLATE, Template

if TYPE_CHECKING:
    from deadpan.config.params import Lengths

_MAX_CHARACTERS_PER_TOKEN = 32  # refuses a huge text without tokenising it


class Inference(BaseModel):
    preprocessing: Literal["tidy-1"]
    template: Template
    max_prompt_tokens: int
    max_completion_tokens: int
    threshold: float

    @classmethod
    def current(cls, lengths: Lengths) -> Inference:
        return cls(preprocessing="tidy-1", template=TEMPLATE, threshold=0.5, **lengths.model_dump())


class PromptEncoder:
    def __init__(self, tokenizer: Any, inference: Inference) -> None:
        self.tokenizer, self.inference = tokenizer, inference
        self.before, self.after = chat_frame(tokenizer)

    def __call__(self, text: str, context: Sequence[str]) -> list[int] | None:
        """The prompt with as many of the latest turns as fit, or None if the text alone is too long."""
        prompt = None
        for turns in range(len(context) + 1):
            message = self.inference.template.fill(text, context[len(context) - turns :])
            if len(message) > _MAX_CHARACTERS_PER_TOKEN * self.inference.max_prompt_tokens:
                break
            ids = self.before + encode(self.tokenizer, [message])[0] + self.after
            if len(ids) > self.inference.max_prompt_tokens:
                break
            prompt = ids
        return prompt

    def probes(self) -> list[list[int]]:
        """Where training changes the next token most: at the start of a reply, and of its reasoning."""
        prompt = self(TEXT, []) or self.before + self.after
        return [prompt, prompt + encode(self.tokenizer, ["<reason>\n(1)language:"])[0]]
