# grmr train grmr_coqa_small
data:
  train: coqa:train[:330]
  dev: coqa:dev[:50]
features:
  vectors: en_core_web_lg
model:
  hidden: 64
  dropout: 0.3
train:
  epochs: 12
  batch_size: 4
  shapes: 6
  halve_after: [8, 10]
  average_decay: 0.99
