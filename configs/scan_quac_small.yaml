# grmr train scan_quac_small
#
# The scan reader with a six-layer RoBERTa that knows SQuAD 2.0, on about 8% of QuAC. Both are
# downloaded. On as much other data, dev F1 was about 53, in 50 minutes on one core with bfloat16
# instructions. docs/results.md has the figures.
data:
  train: quac:train[:900]
  dev: quac:dev[:150]
model:
  reader: scan
  encoder: deepset/tinyroberta-squad2
  positions: 384
  kept_tokens: 176
  router_weight: 2
  training_tokens: 128
train:
  epochs: 1
  learning_rate: 7.0e-5
