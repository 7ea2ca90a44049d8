# Generated from deadpan's step table by `deadpan init . --refresh`. Settings belong in params.yaml.
stages:
  experiments:
    wdir: ..
    cmd: PATH="$PATH:.venv/bin" deadpan run experiments
    deps:
    - data/prepared
    - data/synthesized/dialogues.jsonl
    - reports/predictions/detector
    - reports/predictions/reasoner_start
    - reports/predictions/reasoner
    - src/deadpan/data/benchmarks.py
    - src/deadpan/data/cleaning.py
    - src/deadpan/data/splits.py
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/evaluation/arms.py
    - src/deadpan/evaluation/encoder_baseline.py
    - src/deadpan/evaluation/gathering.py
    - src/deadpan/evaluation/held_out.py
    - src/deadpan/evaluation/llm_baselines.py
    - src/deadpan/evaluation/plots.py
    - src/deadpan/evaluation/significance.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
    - src/deadpan/intervals.py
    - src/deadpan/llm/client/anthropic_api.py
    - src/deadpan/llm/client/batches.py
    - src/deadpan/llm/client/costs.py
    - src/deadpan/llm/client/jobs.py
    - src/deadpan/llm/client/ledger.py
    - src/deadpan/llm/client/line.py
    - src/deadpan/llm/client/live.py
    - src/deadpan/llm/client/local.py
    - src/deadpan/llm/client/messages.py
    - src/deadpan/llm/client/openai_api.py
    - src/deadpan/llm/decoding.py
    - src/deadpan/llm/kernels.py
    - src/deadpan/llm/loading.py
    - src/deadpan/llm/probes.py
    - src/deadpan/llm/ranks.py
    - src/deadpan/llm/served.py
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/supervised.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/llm/training.py
    - src/deadpan/metrics.py
    - src/deadpan/policy/defaults.py
    - src/deadpan/policy/encoding.py
    - src/deadpan/policy/reasoner.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/prompts/baseline.py
    - src/deadpan/prompts/reasoner.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    - src/deadpan/resuming.py
    - src/deadpan/studies.py
    params:
    - experiments
    - evaluation
    - seed
    outs:
    - reports/experiments.json:
        cache: false
    metrics:
    - reports/metrics/experiments.json:
        cache: false
    plots:
    - reports/experiments.png:
        cache: false
  ablation:
    wdir: ..
    cmd: PATH="$PATH:.venv/bin" deadpan run ablation
    deps:
    - data/prepared
    - data/policy_prompts.jsonl
    - models/reasoner_start
    - models/grm/language
    - models/grm/context
    - models/grm/emotion
    - src/deadpan/data/benchmarks.py
    - src/deadpan/data/cleaning.py
    - src/deadpan/data/splits.py
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/evaluation/arms.py
    - src/deadpan/evaluation/gathering.py
    - src/deadpan/evaluation/held_out.py
    - src/deadpan/evaluation/plots.py
    - src/deadpan/evaluation/policy_arms.py
    - src/deadpan/evaluation/significance.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/stopping.py
    - src/deadpan/grm/voting.py
    - src/deadpan/hub.py
    - src/deadpan/intervals.py
    - src/deadpan/llm/client/anthropic_api.py
    - src/deadpan/llm/client/costs.py
    - src/deadpan/llm/client/line.py
    - src/deadpan/llm/client/messages.py
    - src/deadpan/llm/client/openai_api.py
    - src/deadpan/llm/decoding.py
    - src/deadpan/llm/grpo.py
    - src/deadpan/llm/kernels.py
    - src/deadpan/llm/loading.py
    - src/deadpan/llm/probes.py
    - src/deadpan/llm/ranks.py
    - src/deadpan/llm/served.py
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/supervised.py
    - src/deadpan/llm/token_scores.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/llm/training.py
    - src/deadpan/metrics.py
    - src/deadpan/policy/encoding.py
    - src/deadpan/policy/reasoner.py
    - src/deadpan/policy/rewards.py
    - src/deadpan/policy/start.py
    - src/deadpan/policy/training.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/processes.py
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/reasoner.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    - src/deadpan/resuming.py
    - src/deadpan/studies.py
    params:
    - ablation
    - evaluation
    - seed
    - policy
    outs:
    - reports/ablation.json:
        cache: false
    metrics:
    - reports/metrics/ablation.json:
        cache: false
    plots:
    - reports/ablation.png:
        cache: false
