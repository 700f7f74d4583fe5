# grmr train grmr_quac_small
data:
  train: quac:train[:570]
  dev: quac:dev[:150]
features:
  vectors: en_core_web_lg
model:
  hidden: 64
  dropout: 0.3
train:
  epochs: 6
  batch_size: 4
  shapes: 6
  halve_after: [4, 5]
  average_decay: 0.99
