"""Our command lines and request bodies against vLLM's own parser and models. Needs the `vllm` extra, but no GPU."""

import argparse

import pytest
from conftest import random_adapter

from deadpan.config.params import profile_file, read_params
from deadpan.folder import save_model
from deadpan.llm.loading import load_base
from deadpan.llm.served import Served
from deadpan.llm.vllm import command_line, folder_options, rollout_options

pytest.importorskip("vllm")


@pytest.fixture(scope="module")
def parse():
    import vllm.platforms
    from vllm.platforms.cpu import CpuPlatform

    vllm.platforms.current_platform = CpuPlatform()  # the parser's defaults ask for a device
    from vllm.entrypoints.common.cli_args import make_arg_parser, validate_parsed_serve_args
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser = FlexibleArgumentParser(exit_on_error=False)
    make_arg_parser(parser.add_subparsers(dest="subparser").add_parser("serve"))

    def parsed(options):
        found = parser.parse_args(command_line(options, 8123)[1:])
        validate_parsed_serve_args(found)
        assert (found.host, found.port, found.enable_prefix_caching) == ("127.0.0.1", 8123, True)
        return found

    return parsed


def test_command_lines_parse(parse, base, tmp_path):
    folders = {name: tmp_path / name for name in ("language", "emotion")}
    for folder in folders.values():
        save_model(folder, random_adapter(base), kind="reward_model", base=base, datasets=[])
    found = parse(folder_options(folders, 3))
    assert [adapter.name for adapter in found.lora_modules] == list(folders) and found.max_model_len == -1
    assert (found.enable_lora, found.max_loras, found.max_lora_rank, found.data_parallel_size) == (True, 2, 8, 3)
    save_model(tmp_path / "full", load_base(base), kind="reasoner", base=base, datasets=[])
    assert parse(folder_options({"reasoner": tmp_path / "full"}, 1)).served_model_name == ["reasoner"]
    for profile in ("gpu", "paper"):
        policy = read_params(profile_file(profile)).policy.model_copy(update={"base": base})
        found = parse(rollout_options(policy, 2))
        assert (found.weight_transfer_config.backend, found.enable_lora or False) == ("nccl", profile == "gpu")
    with pytest.raises((SystemExit, argparse.ArgumentError)):
        parse([*folder_options(folders, 1), "--no-such-option"])


def test_requests_and_replies_fit(monkeypatch):
    from vllm.entrypoints.openai.completion import protocol

    asked = []

    def answer(self, bodies, read):
        (request,) = [protocol.CompletionRequest.model_validate({"model": self.name, **body}) for body in bodies]
        assert not request.model_extra
        asked.append(request.to_sampling_params(request.max_tokens))
        logprobs = protocol.CompletionLogProbs(top_logprobs=[{"token_id:7": -0.5}])
        choices = [protocol.CompletionResponseChoice(index=n, text="x", logprobs=logprobs) for n in range(request.n)]
        return [read(protocol.CompletionResponse(model=self.name, choices=choices, usage={}).model_dump())]

    monkeypatch.setattr(Served, "_ask", answer)
    served = Served("http://127.0.0.1:9", "emotion")
    assert served.write([[1, 2]], 8, 48, 0.7, ["\n"], seed=-3) == [["x"] * 8]
    assert served.write([[1, 2]], 1, 48, 0, [], seed=0) == [["x"]]
    assert served.next_tokens([[1, 2]]) == [{7: -0.5}]
    assert (asked[0].n, asked[0].temperature, asked[0].top_k, asked[2].logprobs) == (8, 0.7, 0, 20)
