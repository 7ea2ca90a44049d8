"""Turn text into token ids such that a user's text can never become a control token."""

from collections.abc import Sequence
from typing import Any

from deadpan.errors import DeadpanError

_SLOT = "DEADPAN-MESSAGE"


def encode(tokenizer: Any, pieces: Sequence[str]) -> list[list[int]]:
    if not pieces:
        return []
    ids: list[list[int]] = tokenizer(list(pieces), add_special_tokens=False, split_special_tokens=True, verbose=False)[
        "input_ids"
    ]
    return ids


def chat_frame(tokenizer: Any) -> tuple[list[int], list[int]]:
    """The ids that the model's chat template puts before and after one user message."""
    if not tokenizer.chat_template:
        raise DeadpanError(
            "The policy's base has no chat template. Set policy.base.name to an instruction-tuned model."
        )
    rendered = tokenizer.apply_chat_template(
        [{"role": "user", "content": _SLOT}], tokenize=False, add_generation_prompt=True
    )
    before, after = tokenizer(rendered.split(_SLOT), add_special_tokens=False)["input_ids"]
    return before, after


def distinct_first_tokens(tokenizer: Any, words: Sequence[str]) -> list[int]:
    firsts = [ids[0] for ids in encode(tokenizer, words)]
    if len(set(firsts)) < len(firsts):
        raise DeadpanError(
            f"This tokenizer starts {' and '.join(words)} with the same token. Choose another base model."
        )
    return firsts


def end_tokens(model: Any, tokenizer: Any) -> list[int]:
    """The tokens that end a reply. Chat models often have more than the tokenizer's own."""
    configured = model.generation_config.eos_token_id
    return sorted({tokenizer.eos_token_id, *(configured if isinstance(configured, list) else [configured])} - {None})
