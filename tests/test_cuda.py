"""What only a real GPU can show. The other tests use one too, where there is one."""

import pytest
import torch
from conftest import random_adapter
from transformers import AutoModelForCausalLM
from workspaces import call, configure, make_tiny, runs

from deadpan.llm.decoding import Sampling, sample
from deadpan.llm.grpo import _tree_logits
from deadpan.llm.loading import load_base

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

PROMPTS = [[1, 50, 60, *range(70, 70 + length), 0, 2] for length in (1, 14, 37)]


@pytest.fixture
def halved(base):
    return base.model_copy(update={"precision": "bfloat16"})


def test_sampling_in_bfloat16_gives_the_logits_of_float32_on_a_cpu(halved):
    plain = AutoModelForCausalLM.from_pretrained(halved.name)
    how = Sampling(count=4, max_tokens=20, temperature=2, stop=range(150), batch_size=12, watch=range(1000))
    groups = sample(load_base(halved), PROMPTS, how)
    assert len({len(own.tokens) for group in groups for own in group}) > 1
    for prompt, group in zip(PROMPTS, groups, strict=True):
        for own in group:
            expected = plain(torch.tensor([prompt + own.tokens])).logits[0, len(prompt) - 1 : -1, :1000]
            assert (own.watched_TW - expected).norm() / expected.norm() < 0.05


def test_a_shared_prompt_in_bfloat16_gives_the_gradient_of_separate_rows(halved):
    model, prompt = random_adapter(halved).train(), torch.tensor(PROMPTS[2]).cuda()
    completions = [torch.arange(200 + 30 * n, 207 + 35 * n).cuda() for n in range(4)]

    def gradient(logits):
        loss = torch.nn.functional.cross_entropy(logits.float(), torch.cat(completions))
        parts = torch.autograd.grad(loss, [weight for weight in model.parameters() if weight.requires_grad])
        return torch.cat([part.flatten() for part in parts])

    with torch.autocast("cuda", torch.bfloat16):
        shared = _tree_logits(model, prompt, completions)
        rows = [model(input_ids=torch.cat([prompt, own])[None]).logits[0, len(prompt) - 1 : -1] for own in completions]
    found, expected = gradient(shared), gradient(torch.cat(rows))
    assert (found - expected).norm() / expected.norm() < 0.05


def test_a_pinned_step_trains_on_its_gpu_and_mlflow_knows(tmp_path, halved, encoder):
    make_tiny(root := tmp_path / "workspace", halved, encoder)
    configure(root, {"hardware.judges": [0], "hardware.policy": [0]})
    for step in ("fetch", "prepare", "synthesize_reasoning", "policy_start"):
        call(root, "deadpan", "step", step)
    (run,) = runs(root, "tags.`deadpan.step` = 'policy_start'")
    assert torch.cuda.get_device_name(0) in run.data.tags["deadpan.devices"]
    assert all(run.data.metrics[name] > 0 for name in ("peak_gpu_memory_gb", "gpu_hours", "total_weight_change"))
