# deadpan's settings. docs/settings.md in its repository explains each one.
profile: paper
seed: 42

data:
  datasets: [ghosh, sarc, iac_v2, isarcasm, semeval, redsd, starter]
  files: {}
  allow_unreachable: false
  sarc_context: true

gate:
  max_bad_share: 0.02
  max_characters: 20000

hardware:
  judges: [0, 1, 2]
  rollout: [3]
  policy: [4, 5, 6, 7]
  vllm: true

llm:
  max_cost: null
  providers:
    openai:
      api: openai
      key_variable: OPENAI_API_KEY
      prices: {gpt-6.2-sol: [2, 10]}
    anthropic:
      api: anthropic
      key_variable: ANTHROPIC_API_KEY
      prices: {claude-sonnet-5-5: [2, 10]}
    gemini:
      api: openai
      url: https://generativelanguage.googleapis.com/v1beta/openai
      key_variable: GEMINI_API_KEY
      prices: {gemini-3.8-flash: [0.75, 3.75]}
    qwen:
      api: openai
      url: https://dashscope-intl.aliyuncs.com/compatible-mode/v1
      key_variable: DASHSCOPE_API_KEY
      prices: {qwen4-max: [1.5, 4.5]}
    server: {api: openai, url: "http://127.0.0.1:8080/v1", prices: free}
    local: {api: transformers, prices: free}

synthesis:
  enabled: true
  teacher: {provider: openai, model: gpt-6.2-sol}
  panel:
    - {provider: gemini, model: gemini-3.8-flash}
    - {provider: qwen, model: qwen4-max}
    - {provider: anthropic, model: claude-sonnet-5-5}
  critic: {provider: openai, model: gpt-6.2-sol}
  reasoning:
    datasets: {ghosh: null, sarc: null, iac_v2: null, isarcasm: null, semeval: null}
    negatives: [irrelevant, omit, swap]
  counterfactuals:
    datasets: {redsd: null}
    files: {}
    duplex_passes: 2
  quality:
    samples: 50
    scorer:
      name: FacebookAI/roberta-base
      revision: null
      precision: float32
    scorer_layer: 10

detector:
  base:
    name: FacebookAI/roberta-base
    revision: null
    precision: auto
  training:
    datasets: {redsd: 1}
    layers: null
    dropout: 0.1
    passages: 0
    epochs: 8
    batch_size: 16
    learning_rate: 2.0e-5
    warmup_steps: 0
    checkpoint_steps: 500
    window_tokens: 128
    context_tokens: 125
  evaluation:
    split: test
    max_rows: null

pairs:
  starter: false
  mismatched_per_text: 1

grm:
  base:
    name: google/gemma-7b
    revision: null
    precision: auto
  lora:
    rank: 32
    alpha: 32
  shared:
    steps: 0
    batch_size: 4
    learning_rate: 2.0e-6
    warmup_steps: 10
    checkpoint_steps: 50
    mismatched_share: 0
    decision_weight: 1
    candidate_weight: 0
  supervised:
    steps: 5000
    batch_size: 4
    learning_rate: 2.0e-6
    warmup_steps: 1000
    checkpoint_steps: 250
    mismatched_share: 0
    decision_weight: 1
    candidate_weight: 0
  grpo:
    steps: 500
    prompts_per_step: 1
    group_size: 8
    learning_rate: 1.0e-6
    warmup_steps: 0
    checkpoint_steps: 100
    beta: 0.04
    temperature: 1.0
    mismatched_share: 0
    max_completion_tokens: 256
  k_scaling:
    split: test
    max_pairs: null
    voting:
      votes: 16
      temperature: 0.7
      max_judgement_tokens: 128
      batch_size: 64

policy:
  base:
    name: Qwen/Qwen2.5-7B-Instruct
    revision: null
    precision: auto
  lora: null
  lengths:
    max_prompt_tokens: 1024
    max_completion_tokens: 2048
  start:
    steps: 0
    batch_size: 6
    learning_rate: 1.0e-3
    warmup_steps: 5
    checkpoint_steps: 50
  prompts:
    datasets: [ghosh, sarc, iac_v2, isarcasm, semeval]
    count: 5000
    default_reasoning: stored
    batch_size: 64
  grpo:
    stage_steps: [50, 1500, 3450]
    prompts_per_step: 1
    group_size: 8
    learning_rate: 1.0e-6
    warmup_steps: 0
    checkpoint_steps: 100
    beta: 0.04
    temperature: 1.0
    dimensions: [language, context, emotion]
    voting:
      votes: 16
      confidence: 1
      temperature: 0.7
      max_judgement_tokens: 128
      batch_size: 64

evaluation:
  split: test
  max_rows: null
  batch_size: 64

promotion:
  significance: 0.05
  max_drop: 0.02
  reasoner_rows: null

retrain:
  cron: null
  models: [detector]

experiments:
  datasets: [ghosh, sarc, iac_v2, isarcasm, semeval]
  encoders:
    bert_base:
      base: {name: google-bert/bert-base-uncased, revision: null, precision: auto}
      training: {epochs: 8, batch_size: 16, learning_rate: 2.0e-5, max_tokens: 256, max_rows: null}
      datasets: []
      arms: [full, without_dca, without_cda, irony_only, random_subset, csc, mustard]
      seeds: [1, 2, 12, 42]
      extra_seeds: []
    bert_large:
      base: {name: google-bert/bert-large-uncased, revision: null, precision: auto}
      training: {epochs: 8, batch_size: 16, learning_rate: 2.0e-5, max_tokens: 256, max_rows: null}
      datasets: []
      arms: [full, without_dca, without_cda, irony_only, random_subset, csc, mustard]
      seeds: [1, 2, 12, 42]
      extra_seeds: []
    roberta_base:
      base: {name: FacebookAI/roberta-base, revision: null, precision: auto}
      training: {epochs: 8, batch_size: 16, learning_rate: 2.0e-5, max_tokens: 256, max_rows: null}
      datasets: [ghosh, sarc, iac_v2, isarcasm, semeval]
      arms: [full, without_dca, without_cda, irony_only, random_subset, csc, mustard]
      seeds: [1, 2, 12, 42]
      extra_seeds: [3, 4, 5, 6]
    roberta_large:
      base: {name: FacebookAI/roberta-large, revision: null, precision: auto}
      training: {epochs: 8, batch_size: 16, learning_rate: 2.0e-5, max_tokens: 256, max_rows: null}
      datasets: []
      arms: [full, without_dca, without_cda, irony_only, random_subset, csc, mustard]
      seeds: [1, 2, 12, 42]
      extra_seeds: []
  llms:
    llama_3_1_8b: {provider: local, model: meta-llama/Llama-3.1-8B-Instruct, max_tokens: 512, options: {temperature: 0}}
    qwen2_7b: {provider: local, model: Qwen/Qwen2-7B-Instruct, max_tokens: 512, options: {temperature: 0}}
    qwen2_5_7b: {provider: local, model: Qwen/Qwen2.5-7B-Instruct, max_tokens: 512, options: {temperature: 0}}
    gpt: {provider: openai, model: gpt-6.2-sol}
    claude: {provider: anthropic, model: claude-sonnet-5-5}
    gemini: {provider: gemini, model: gemini-3.8-flash}
    qwen_max: {provider: qwen, model: qwen4-max}
  fine_tuning: {steps: 8000, batch_size: 8, learning_rate: 1.0e-4}

ablation:
  arms: [full, without_language, without_context, without_emotion, correctness_only]
  seeds: [1, 2, 3, 4, 5, 6, 7, 8]
  datasets: [ghosh, isarcasm]
  stage_steps: [50, 1500, 3450]
  max_rows: null
