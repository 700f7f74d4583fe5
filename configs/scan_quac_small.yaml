# grmr train scan_quac_small
data:
  train: quac:train[:900]
  dev: quac:dev[:150]
model:
  reader: scan
  encoder: deepset/tinyroberta-squad2
  kept_tokens: 176
  router_weight: 2
  training_tokens: 128
train:
  epochs: 1
  learning_rate: 7.0e-5
