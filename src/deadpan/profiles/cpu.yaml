# deadpan's settings. docs/settings.md in its repository explains each one.
profile: cpu
seed: 42

data:
  datasets: [ghosh, sarc, iac_v2, isarcasm, semeval, redsd, mustard, csc, starter]
  files: {}
  allow_unreachable: false
  sarc_context: true

gate:
  max_bad_share: 0.02
  max_characters: 20000

hardware:
  judges: []
  rollout: []
  policy: []
  vllm: false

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
  enabled: false
  teacher: {provider: openai, model: gpt-6.2-sol}
  panel:
    - {provider: gemini, model: gemini-3.8-flash}
    - {provider: qwen, model: qwen4-max}
    - {provider: anthropic, model: claude-sonnet-5-5}
  critic: {provider: openai, model: gpt-6.2-sol}
  reasoning:
    datasets: {ghosh: 100, sarc: 100, iac_v2: 100, isarcasm: 100, redsd: 100}
    negatives: [irrelevant, omit, swap, flipped]
  counterfactuals:
    datasets: {redsd: null, sarc: 200}
    files: {}
    duplex_passes: 1
  quality:
    samples: 50
    scorer:
      name: FacebookAI/roberta-base
      revision: null
      precision: float32
    scorer_layer: 10

detector:
  base:
    name: intfloat/e5-small-v2
    revision: ffb93f3bd4047442299a41ebb6fa998a38507c52
    precision: auto
  training:
    datasets: {ghosh: 0.6, sarc: 0.8, iac_v2: 0.9, isarcasm: 1.3, redsd: 2, mustard: 0.7, csc: 0.3, starter: 0.7, inbox: 2}
    layers: 6
    dropout: 0.1
    passages: 600
    epochs: 2
    batch_size: 32
    learning_rate: 1.2e-4
    warmup_steps: 150
    checkpoint_steps: 500
    window_tokens: 160
    context_tokens: 64
  evaluation:
    split: test
    max_rows: null

pairs:
  starter: true
  mismatched_per_text: 4

grm:
  base:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    precision: auto
  lora:
    rank: 16
    alpha: 32
  shared:
    steps: 450
    batch_size: 4
    learning_rate: 1.0e-3
    warmup_steps: 10
    checkpoint_steps: 50
    mismatched_share: 0.6
    decision_weight: 10
    candidate_weight: 30
  supervised:
    steps: 150
    batch_size: 4
    learning_rate: 5.0e-4
    warmup_steps: 10
    checkpoint_steps: 50
    mismatched_share: 0.6
    decision_weight: 10
    candidate_weight: 30
  grpo:
    steps: 8
    prompts_per_step: 2
    group_size: 8
    learning_rate: 1.0e-5
    warmup_steps: 0
    checkpoint_steps: 4
    beta: 0.04
    temperature: 1.0
    mismatched_share: 0.5
    max_completion_tokens: 80
  k_scaling:
    split: test
    max_pairs: null
    voting:
      votes: 16
      temperature: 0.7
      max_judgement_tokens: 48
      batch_size: 128

policy:
  base:
    name: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    precision: auto
  lora:
    rank: 16
    alpha: 32
  lengths:
    max_prompt_tokens: 1024
    max_completion_tokens: 192
  start:
    steps: 170
    batch_size: 6
    learning_rate: 1.0e-3
    warmup_steps: 5
    checkpoint_steps: 50
  prompts:
    datasets: [ghosh, sarc, iac_v2, isarcasm, redsd, starter, inbox]
    count: 64
    default_reasoning: stored
    batch_size: 64
  grpo:
    stage_steps: [10, 14, 40]
    prompts_per_step: 1
    group_size: 8
    learning_rate: 5.0e-5
    warmup_steps: 0
    checkpoint_steps: 4
    beta: 0.04
    temperature: 1.0
    dimensions: [language, context, emotion]
    voting:
      votes: 4
      confidence: 0.9
      temperature: 0.7
      max_judgement_tokens: 48
      batch_size: 128

evaluation:
  split: test
  max_rows: 100
  batch_size: 64

promotion:
  significance: 0.05
  max_drop: 0.02
  reasoner_rows: 100

retrain:
  cron: "0 3 * * *"
  models: [detector]

experiments:
  datasets: [ghosh, sarc, iac_v2, isarcasm, semeval]
  encoders:
    minilm:
      base: {name: sentence-transformers/all-MiniLM-L6-v2, revision: null, precision: auto}
      training: {epochs: 4, batch_size: 16, learning_rate: 1.0e-4, max_tokens: 256, max_rows: 4000}
      datasets: [ghosh, sarc, iac_v2, isarcasm, semeval]
      arms: [full, without_dca, without_cda, irony_only, random_subset, csc, mustard]
      seeds: [1, 2, 12, 42]
      extra_seeds: [3, 4, 5, 6]
    roberta_base:
      base: {name: FacebookAI/roberta-base, revision: null, precision: auto}
      training: {epochs: 8, batch_size: 16, learning_rate: 2.0e-5, max_tokens: 256, max_rows: null}
      datasets: []
      arms: [without_dca]
      seeds: [42]
      extra_seeds: []
  llms:
    smollm2: {provider: local, model: HuggingFaceTB/SmolLM2-135M-Instruct, max_tokens: 96, options: {temperature: 0}}
  fine_tuning: {steps: 150, batch_size: 8, learning_rate: 1.0e-3}

ablation:
  arms: [full, without_language, without_context, without_emotion, correctness_only]
  seeds: [1, 2, 3, 4, 5, 6, 7, 8]
  datasets: [ghosh, isarcasm]
  stage_steps: [2, 2, 5]
  max_rows: 100
