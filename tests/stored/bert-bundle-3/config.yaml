data:
  train: []
  dev: []
  test: []
features:
  spacy: en_core_web_sm
  vectors: glove.840B.300d.zip
model:
  reader: bert
  encoder: bert
  precision: float32
  dropout: 0.1
  attention_dropout: 0.1
  window: 64
  stride: 20
  question_tokens: 24
  other_windows: 1.0
  history:
  - impfeat
  - markers
  - pha
  - poshae
  history_turns: null
  history_rate: 25.0
  turn_tokens: 64
  attention_width: 128
  attention_inputs: normalised
  history_padding: attended
  turn_ages: false
  selection: top
  selected_turns: 3
answers:
  max_tokens: null
  unknown_threshold: 5.0
train:
  epochs: null
  max_steps: 1
  init_from: null
  seed: 0
  batch_size: 2
  accumulate: 1
  shard_state: false
  shapes: 1
  optimizer: adamw
  learning_rate: 3e-05
  warmup: 0.1
  schedule: linear
  halve_after:
  - 10
  weight_decay: 0.01
  clip_norm: 1.0
  average_decay: 0.0
  dialog_act_weight: 0.0
  log_every: 20
  save_every: 500
  save_minutes: 15.0
  profile_step: null
