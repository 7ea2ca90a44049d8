"""Serve a SmolLM2 model with llama.cpp's `llama-server`, which must be on PATH. Needs the `benchmarks` extra."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf

from deadpan.processes import await_server, free_port, leashed


def write_gguf(model: Any, tokenizer: Any, path: Path) -> Path:
    """A merged model's weights, in 8 bits: llama.cpp's fastest format that costs next to no accuracy."""
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    tokens = tokenizer.convert_ids_to_tokens(list(range(config.vocab_size)))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types(
        [kinds.CONTROL if n in tokenizer.added_tokens_decoder else kinds.NORMAL for n in range(len(tokens))]
    )
    writer.add_token_merges(
        [" ".join(pair) for pair in json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]]
    )
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
    names, eight_bits = (
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers),
        gguf.GGMLQuantizationType.Q8_0,
    )
    for name, parameter in model.named_parameters():
        weight = parameter.detach().float()
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbouring values, not halves
            weight = weight.view(-1, 2, config.head_dim // 2, config.hidden_size).transpose(1, 2).flatten(0, 2)
        target = str(names.get_name(name, try_suffixes=(".weight",)))
        if weight.ndim == 1:
            writer.add_tensor(target, weight.numpy())
        else:
            writer.add_tensor(target, gguf.quantize(weight.numpy(), eight_bits), raw_dtype=eight_bits)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def serving(model: Path, *options: str) -> Iterator[str]:
    """The server's address, once it is ready."""
    port = free_port()
    command = ["llama-server", "--model", str(model), "--host", "127.0.0.1", "--port", str(port), "--log-disable"]
    url = f"http://127.0.0.1:{port}"
    with leashed([*command, *options], {}) as server:
        await_server("llama.cpp", f"{url}/health", server)
        yield url
