"""Load a causal language model and its adapters at the best precision that the machine has."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from deadpan.errors import DeadpanError
from deadpan.hub import locate
from deadpan.llm.decoding import ATTENTION
from deadpan.llm.kernels import has_cpu_bfloat16, tune_memory, use_lean_lora

if TYPE_CHECKING:
    from deadpan.config.fields import Base, Precision
    from deadpan.config.params import Lora

logging.disable_progress_bar()


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def dtype_of(precision: Precision) -> torch.dtype:
    """`auto` takes bfloat16 only where the hardware multiplies in it: emulated, it is slower than float32."""
    if precision != "auto":
        return torch.bfloat16 if precision == "bfloat16" else torch.float32
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = has_cpu_bfloat16()
    return torch.bfloat16 if native else torch.float32


def load_tokenizer(base: Base) -> Any:
    return AutoTokenizer.from_pretrained(locate(base.name, base.revision))


def load_weights(folder: Path, dtype: torch.dtype) -> Any:
    tune_memory()
    model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, attn_implementation=ATTENTION)
    layers = set(getattr(model.config, "layer_types", None) or ["full_attention"])
    unsupported = (getattr(model.config, name, None) for name in ("sliding_window", "attn_logit_softcapping"))
    if layers != {"full_attention"} or any(unsupported):
        raise DeadpanError(
            f"{model.config.model_type} models use windowed, capped or linear attention, which deadpan cannot sample "
            "from. Choose a base with full attention in every layer, such as Llama, Qwen2.5, Qwen3 or SmolLM2."
        )
    return model.to(device())


def load_base(base: Base) -> Any:
    return load_weights(locate(base.name, base.revision), dtype_of(base.precision))


def with_new_adapter(model: Any, lora: Lora, seed: int) -> Any:
    torch.manual_seed(seed)
    config = LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules="all-linear", task_type="CAUSAL_LM")
    return use_lean_lora(get_peft_model(model, config))


def with_trainable_adapter(model: Any, folder: Path) -> Any:
    return use_lean_lora(PeftModel.from_pretrained(model, folder, is_trainable=True))


def with_frozen_adapters(model: Any, folders: Mapping[str, Path]) -> Any:
    """One base under several adapters. They stay unmerged: bfloat16 would round a small update away."""
    (name, folder), *others = folders.items()
    model = PeftModel.from_pretrained(model, folder, adapter_name=name, autocast_adapter_dtype=False)
    for name, folder in others:
        model.load_adapter(folder, adapter_name=name, autocast_adapter_dtype=False)
    return use_lean_lora(model).eval()
