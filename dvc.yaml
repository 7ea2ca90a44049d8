# Generated from deadpan's step table by `deadpan init . --refresh`. Settings belong in params.yaml.
stages:
  fetch:
    cmd: PATH="$PATH:.venv/bin" deadpan step fetch
    deps:
    - data/sources.json
    - src/deadpan/data/fetch.py
    - src/deadpan/errors.py
    - src/deadpan/records.py
    params:
    - data.datasets
    - data.allow_unreachable
    outs:
    - data/raw:
        cache: false
  prepare:
    cmd: PATH="$PATH:.venv/bin" deadpan step prepare
    deps:
    - data/raw
    - data/own
    - src/deadpan/data/audit.py
    - src/deadpan/data/benchmarks.py
    - src/deadpan/data/cleaning.py
    - src/deadpan/data/example_gate.py
    - src/deadpan/data/fetch.py
    - src/deadpan/data/gate.py
    - src/deadpan/data/inbox.py
    - src/deadpan/data/leaks.py
    - src/deadpan/data/own.py
    - src/deadpan/data/prepare.py
    - src/deadpan/data/splits.py
    - src/deadpan/data/starter/everyday.jsonl
    - src/deadpan/data/starter/reasoned.jsonl
    - src/deadpan/digests.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/records.py
    - src/deadpan/tables/columns.py
    - src/deadpan/tables/delimited.py
    - src/deadpan/tables/labelled.py
    - src/deadpan/tables/reading.py
    params:
    - data.files
    - data.sarc_context
    - gate
    outs:
    - data/prepared:
        cache: false
    - data/quarantine/examples.jsonl:
        cache: false
    metrics:
    - reports/data_audit.json
  synthesize_dialogues:
    cmd: PATH="$PATH:.venv/bin" deadpan step synthesize_dialogues
    deps:
    - data/prepared
    - data/review
    - data/own
    - src/deadpan/data/cleaning.py
    - src/deadpan/data/gate.py
    - src/deadpan/data/leaks.py
    - src/deadpan/data/own.py
    - src/deadpan/data/splits.py
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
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
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/prompts/reasoner.py
    - src/deadpan/prompts/rewriting.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/prompts/teacher.py
    - src/deadpan/records.py
    - src/deadpan/synthesis/dialogues.py
    - src/deadpan/synthesis/duplex.py
    - src/deadpan/synthesis/gates.py
    - src/deadpan/synthesis/review.py
    - src/deadpan/synthesis/rewriter.py
    - src/deadpan/synthesis/sources.py
    - src/deadpan/tables/columns.py
    - src/deadpan/tables/delimited.py
    - src/deadpan/tables/labelled.py
    - src/deadpan/tables/reading.py
    params:
    - synthesis.enabled
    - synthesis.teacher
    - synthesis.critic
    - synthesis.counterfactuals
    outs:
    - data/synthesized/counterfactuals.jsonl:
        cache: false
    - data/synthesized/dialogues.jsonl:
        cache: false
    - data/quarantine/dialogues.jsonl:
        cache: false
    - reports/samples/quarantined_dialogues.html:
        cache: false
    metrics:
    - reports/synthesis/dialogues.json
  rate_counterfactuals:
    cmd: PATH="$PATH:.venv/bin" deadpan step rate_counterfactuals
    deps:
    - data/prepared
    - data/review
    - data/own
    - src/deadpan/data/cleaning.py
    - src/deadpan/data/own.py
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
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
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/prompts/reasoner.py
    - src/deadpan/prompts/rewriting.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/prompts/teacher.py
    - src/deadpan/records.py
    - src/deadpan/synthesis/bertscore.py
    - src/deadpan/synthesis/duplex.py
    - src/deadpan/synthesis/quality.py
    - src/deadpan/synthesis/review.py
    - src/deadpan/synthesis/rewriter.py
    - src/deadpan/synthesis/sources.py
    - src/deadpan/tables/columns.py
    - src/deadpan/tables/delimited.py
    - src/deadpan/tables/labelled.py
    - src/deadpan/tables/reading.py
    params:
    - synthesis.enabled
    - synthesis.teacher
    - synthesis.critic
    - synthesis.counterfactuals
    - synthesis.quality
    outs:
    - data/synthesized/quality.jsonl:
        cache: false
    metrics:
    - reports/synthesis/quality.json
  synthesize_reasoning:
    cmd: PATH="$PATH:.venv/bin" deadpan step synthesize_reasoning
    deps:
    - data/prepared
    - data/review
    - src/deadpan/data/cleaning.py
    - src/deadpan/data/gate.py
    - src/deadpan/data/leaks.py
    - src/deadpan/data/own.py
    - src/deadpan/data/splits.py
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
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
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/prompts/reasoner.py
    - src/deadpan/prompts/rewriting.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/prompts/teacher.py
    - src/deadpan/records.py
    - src/deadpan/synthesis/duplex.py
    - src/deadpan/synthesis/gates.py
    - src/deadpan/synthesis/reasoning.py
    - src/deadpan/synthesis/review.py
    - src/deadpan/synthesis/sources.py
    - src/deadpan/tables/columns.py
    - src/deadpan/tables/delimited.py
    - src/deadpan/tables/labelled.py
    - src/deadpan/tables/reading.py
    params:
    - synthesis.enabled
    - synthesis.teacher
    - synthesis.panel
    - synthesis.reasoning
    outs:
    - data/synthesized/reasoning.jsonl:
        cache: false
    - data/quarantine/reasoning.jsonl:
        cache: false
    - reports/samples/quarantined_reasoning.html:
        cache: false
    metrics:
    - reports/synthesis/reasoning.json
  detector:
    cmd: PATH="$PATH:.venv/bin" deadpan step detector
    deps:
    - data/prepared
    - reports/data_audit.json
    - data/synthesized/dialogues.jsonl
    - src/deadpan/data/benchmarks.py
    - src/deadpan/data/cleaning.py
    - src/deadpan/data/own.py
    - src/deadpan/detector/calibration.py
    - src/deadpan/detector/card.py
    - src/deadpan/detector/encoding.py
    - src/deadpan/detector/export.py
    - src/deadpan/detector/lessons.py
    - src/deadpan/detector/model.py
    - src/deadpan/detector/network.py
    - src/deadpan/detector/scoring.py
    - src/deadpan/detector/training.py
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
    - src/deadpan/intervals.py
    - src/deadpan/llm/decoding.py
    - src/deadpan/llm/kernels.py
    - src/deadpan/llm/loading.py
    - src/deadpan/llm/ranks.py
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/supervised.py
    - src/deadpan/llm/training.py
    - src/deadpan/metrics.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/records.py
    params:
    - detector.base
    - detector.training
    - seed
    outs:
    - models/detector
  evaluate_detector:
    cmd: PATH="$PATH:.venv/bin" deadpan step evaluate_detector
    deps:
    - data/prepared
    - models/detector
    - src/deadpan/detector/encoding.py
    - src/deadpan/detector/model.py
    - src/deadpan/detector/scoring.py
    - src/deadpan/digests.py
    - src/deadpan/errors.py
    - src/deadpan/evaluation/detector.py
    - src/deadpan/evaluation/held_out.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
    - src/deadpan/intervals.py
    - src/deadpan/metrics.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/records.py
    - src/deadpan/resuming.py
    params:
    - detector.evaluation
    outs:
    - reports/predictions/detector
    metrics:
    - reports/metrics/detector.json
  pairs:
    cmd: PATH="$PATH:.venv/bin" deadpan step pairs
    deps:
    - data/prepared/starter
    - data/synthesized/reasoning.jsonl
    - src/deadpan/data/cleaning.py
    - src/deadpan/data/gate.py
    - src/deadpan/errors.py
    - src/deadpan/preprocessing.py
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    - src/deadpan/synthesis/pair_gate.py
    - src/deadpan/synthesis/pairs.py
    params:
    - pairs
    - gate
    outs:
    - data/pairs:
        cache: false
    - data/quarantine/pairs.jsonl:
        cache: false
  grm_shared:
    cmd: PATH="$PATH:.venv/bin" deadpan step grm_shared
    deps:
    - data/pairs/train.jsonl
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/supervised.py
    - src/deadpan/hub.py
    - src/deadpan/llm/client/anthropic_api.py
    - src/deadpan/llm/client/costs.py
    - src/deadpan/llm/client/line.py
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
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    params:
    - grm.base
    - grm.lora
    - grm.shared
    - seed
    outs:
    - models/grm/shared
  grm_supervised_language:
    cmd: PATH="$PATH:.venv/bin" deadpan step grm_supervised_language
    deps:
    - data/pairs/train.jsonl
    - models/grm/shared
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/supervised.py
    - src/deadpan/hub.py
    - src/deadpan/llm/client/anthropic_api.py
    - src/deadpan/llm/client/costs.py
    - src/deadpan/llm/client/line.py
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
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    params:
    - grm.base
    - grm.supervised
    - seed
    outs:
    - models/grm/language_supervised
  grm_grpo_language:
    cmd: PATH="$PATH:.venv/bin" deadpan step grm_grpo_language
    deps:
    - data/pairs/train.jsonl
    - models/grm/language_supervised
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/reinforcement.py
    - src/deadpan/grm/supervised.py
    - src/deadpan/hub.py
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
    - src/deadpan/processes.py
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    params:
    - grm.base
    - grm.grpo
    - seed
    outs:
    - models/grm/language
  grm_score_language:
    cmd: PATH="$PATH:.venv/bin" deadpan step grm_score_language
    deps:
    - data/pairs
    - models/grm/language
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/scaling.py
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
    - src/deadpan/llm/kernels.py
    - src/deadpan/llm/loading.py
    - src/deadpan/llm/probes.py
    - src/deadpan/llm/served.py
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    - src/deadpan/resuming.py
    params:
    - grm.k_scaling
    - seed
    outs:
    - reports/votes/language_votes.jsonl
    metrics:
    - reports/reward_models/language.json
  grm_supervised_context:
    cmd: PATH="$PATH:.venv/bin" deadpan step grm_supervised_context
    deps:
    - data/pairs/train.jsonl
    - models/grm/shared
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/supervised.py
    - src/deadpan/hub.py
    - src/deadpan/llm/client/anthropic_api.py
    - src/deadpan/llm/client/costs.py
    - src/deadpan/llm/client/line.py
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
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    params:
    - grm.base
    - grm.supervised
    - seed
    outs:
    - models/grm/context_supervised
  grm_grpo_context:
    cmd: PATH="$PATH:.venv/bin" deadpan step grm_grpo_context
    deps:
    - data/pairs/train.jsonl
    - models/grm/context_supervised
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/reinforcement.py
    - src/deadpan/grm/supervised.py
    - src/deadpan/hub.py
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
    - src/deadpan/processes.py
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    params:
    - grm.base
    - grm.grpo
    - seed
    outs:
    - models/grm/context
  grm_score_context:
    cmd: PATH="$PATH:.venv/bin" deadpan step grm_score_context
    deps:
    - data/pairs
    - models/grm/context
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/scaling.py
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
    - src/deadpan/llm/kernels.py
    - src/deadpan/llm/loading.py
    - src/deadpan/llm/probes.py
    - src/deadpan/llm/served.py
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    - src/deadpan/resuming.py
    params:
    - grm.k_scaling
    - seed
    outs:
    - reports/votes/context_votes.jsonl
    metrics:
    - reports/reward_models/context.json
  grm_supervised_emotion:
    cmd: PATH="$PATH:.venv/bin" deadpan step grm_supervised_emotion
    deps:
    - data/pairs/train.jsonl
    - models/grm/shared
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/supervised.py
    - src/deadpan/hub.py
    - src/deadpan/llm/client/anthropic_api.py
    - src/deadpan/llm/client/costs.py
    - src/deadpan/llm/client/line.py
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
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    params:
    - grm.base
    - grm.supervised
    - seed
    outs:
    - models/grm/emotion_supervised
  grm_grpo_emotion:
    cmd: PATH="$PATH:.venv/bin" deadpan step grm_grpo_emotion
    deps:
    - data/pairs/train.jsonl
    - models/grm/emotion_supervised
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/reinforcement.py
    - src/deadpan/grm/supervised.py
    - src/deadpan/hub.py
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
    - src/deadpan/processes.py
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    params:
    - grm.base
    - grm.grpo
    - seed
    outs:
    - models/grm/emotion
  grm_score_emotion:
    cmd: PATH="$PATH:.venv/bin" deadpan step grm_score_emotion
    deps:
    - data/pairs
    - models/grm/emotion
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/scaling.py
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
    - src/deadpan/llm/kernels.py
    - src/deadpan/llm/loading.py
    - src/deadpan/llm/probes.py
    - src/deadpan/llm/served.py
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    - src/deadpan/resuming.py
    params:
    - grm.k_scaling
    - seed
    outs:
    - reports/votes/emotion_votes.jsonl
    metrics:
    - reports/reward_models/emotion.json
  k_scaling:
    cmd: PATH="$PATH:.venv/bin" deadpan step k_scaling
    deps:
    - reports/reward_models/language.json
    - reports/reward_models/context.json
    - reports/reward_models/emotion.json
    - src/deadpan/evaluation/k_scaling.py
    - src/deadpan/records.py
    metrics:
    - reports/k_scaling.json
    plots:
    - reports/k_scaling.png
  policy_start:
    cmd: PATH="$PATH:.venv/bin" deadpan step policy_start
    deps:
    - data/prepared/starter/train.jsonl
    - data/synthesized/reasoning.jsonl
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
    - src/deadpan/llm/client/anthropic_api.py
    - src/deadpan/llm/client/costs.py
    - src/deadpan/llm/client/line.py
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
    - src/deadpan/policy/encoding.py
    - src/deadpan/policy/start.py
    - src/deadpan/prompts/reasoner.py
    - src/deadpan/records.py
    params:
    - policy.base
    - policy.lora
    - policy.lengths
    - policy.start
    - seed
    outs:
    - models/reasoner_start
  policy_prompts:
    cmd: PATH="$PATH:.venv/bin" deadpan step policy_prompts
    deps:
    - data/prepared
    - data/synthesized/reasoning.jsonl
    - models/reasoner_start
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
    - src/deadpan/llm/client/anthropic_api.py
    - src/deadpan/llm/client/costs.py
    - src/deadpan/llm/client/line.py
    - src/deadpan/llm/client/messages.py
    - src/deadpan/llm/client/openai_api.py
    - src/deadpan/llm/decoding.py
    - src/deadpan/llm/kernels.py
    - src/deadpan/llm/loading.py
    - src/deadpan/llm/probes.py
    - src/deadpan/llm/served.py
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/policy/defaults.py
    - src/deadpan/policy/encoding.py
    - src/deadpan/policy/reasoner.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/prompts/reasoner.py
    - src/deadpan/records.py
    - src/deadpan/resuming.py
    params:
    - policy.prompts
    - seed
    outs:
    - data/policy_prompts.jsonl:
        cache: false
  policy_grpo:
    cmd: PATH="$PATH:.venv/bin" deadpan step policy_grpo
    deps:
    - data/policy_prompts.jsonl
    - models/reasoner_start
    - models/grm/language
    - models/grm/context
    - models/grm/emotion
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/folder.py
    - src/deadpan/grm/encoding.py
    - src/deadpan/grm/stopping.py
    - src/deadpan/grm/voting.py
    - src/deadpan/hub.py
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
    - src/deadpan/policy/encoding.py
    - src/deadpan/policy/rewards.py
    - src/deadpan/policy/start.py
    - src/deadpan/policy/training.py
    - src/deadpan/processes.py
    - src/deadpan/prompts/judge.py
    - src/deadpan/prompts/reasoner.py
    - src/deadpan/prompts/tags.py
    - src/deadpan/records.py
    params:
    - policy.base
    - policy.lora
    - policy.grpo
    - seed
    outs:
    - models/reasoner
    - reports/samples/grpo_completions.jsonl:
        cache: false
    metrics:
    - reports/policy_stages.json
  evaluate_reasoner_start:
    cmd: PATH="$PATH:.venv/bin" deadpan step evaluate_reasoner_start
    deps:
    - data/prepared
    - models/reasoner_start
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/evaluation/held_out.py
    - src/deadpan/evaluation/reasoner.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
    - src/deadpan/intervals.py
    - src/deadpan/llm/client/anthropic_api.py
    - src/deadpan/llm/client/costs.py
    - src/deadpan/llm/client/line.py
    - src/deadpan/llm/client/messages.py
    - src/deadpan/llm/client/openai_api.py
    - src/deadpan/llm/decoding.py
    - src/deadpan/llm/kernels.py
    - src/deadpan/llm/loading.py
    - src/deadpan/llm/probes.py
    - src/deadpan/llm/served.py
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/metrics.py
    - src/deadpan/policy/encoding.py
    - src/deadpan/policy/reasoner.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/prompts/reasoner.py
    - src/deadpan/records.py
    - src/deadpan/resuming.py
    params:
    - evaluation
    outs:
    - reports/predictions/reasoner_start
    - reports/samples/reasoner_start:
        cache: false
    metrics:
    - reports/metrics/reasoner_start.json
  evaluate_reasoner:
    cmd: PATH="$PATH:.venv/bin" deadpan step evaluate_reasoner
    deps:
    - data/prepared
    - models/reasoner
    - src/deadpan/digests.py
    - src/deadpan/display.py
    - src/deadpan/errors.py
    - src/deadpan/evaluation/held_out.py
    - src/deadpan/evaluation/reasoner.py
    - src/deadpan/folder.py
    - src/deadpan/hub.py
    - src/deadpan/intervals.py
    - src/deadpan/llm/client/anthropic_api.py
    - src/deadpan/llm/client/costs.py
    - src/deadpan/llm/client/line.py
    - src/deadpan/llm/client/messages.py
    - src/deadpan/llm/client/openai_api.py
    - src/deadpan/llm/decoding.py
    - src/deadpan/llm/kernels.py
    - src/deadpan/llm/loading.py
    - src/deadpan/llm/probes.py
    - src/deadpan/llm/served.py
    - src/deadpan/llm/stack.py
    - src/deadpan/llm/tokens.py
    - src/deadpan/metrics.py
    - src/deadpan/policy/encoding.py
    - src/deadpan/policy/reasoner.py
    - src/deadpan/prediction.py
    - src/deadpan/preprocessing.py
    - src/deadpan/prompts/reasoner.py
    - src/deadpan/records.py
    - src/deadpan/resuming.py
    params:
    - evaluation
    outs:
    - reports/predictions/reasoner
    - reports/samples/reasoner:
        cache: false
    metrics:
    - reports/metrics/reasoner.json
