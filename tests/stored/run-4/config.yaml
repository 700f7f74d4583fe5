data:
  train:
  - demo:train[:4]
  dev:
  - demo:dev[:2]
  test: []
features:
  spacy: blank:en
  vectors: random:4
model:
  reader: grmr
  encoder: null
  precision: float32
  hidden: 2
  cell: lstm
  pos_width: 12
  ner_width: 8
  dropout: 0.1
  memory: gated
  memory_settings: {}
  feedback: none
  tuning_rate: 0.0
  self_attention: raw
  pointer_query: question
  gate_rate: 0.02
  remat: turn
  unroll: 1
answers:
  max_tokens: null
  unknown_threshold: null
train:
  epochs: 4
  max_steps: 1
  init_from: null
  seed: 0
  batch_size: 2
  accumulate: 1
  shard_state: false
  shapes: 1
  optimizer: adamax
  learning_rate: 0.003
  warmup: 0.0
  schedule: halving
  halve_after:
  - 3
  weight_decay: 0.0
  clip_norm: 10.0
  average_decay: 0.0
  dialog_act_weight: 1.0
  log_every: 20
  save_every: 500
  save_minutes: 15.0
  profile_step: null
